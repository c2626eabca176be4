package inject_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

const (
	tokenVolume = "kube-api-access-x7k2p"
	tokenPath   = "/var/run/secrets/kubernetes.io/serviceaccount"
	tokenMount  = "volumeMounts: [{name: " + tokenVolume + ", readOnly: true, mountPath: " + tokenPath + "}]"
	// automounted is a spec as the API server sends it.
	automounted = "volumes: [{name: " + tokenVolume + ", projected: {}}], containers: [{name: app, " + tokenMount + "}]"
)

// The API server mounts the token into each new container that has nothing at its path.
func TestAProxyThatThePodBringsKeepsItsOwnTokenMount(t *testing.T) {
	got := scenario{}.resubmit(t, func(pod *corev1.Pod) { containerIn(pod, "authbridge-proxy").VolumeMounts = nil })
	assert.Empty(t, got.container(t, "authbridge-proxy").VolumeMounts, "preview would differ from the API server")
}

func TestTheSidecarsAreKeptFromTheToken(t *testing.T) {
	scenario{spec: automounted}.run(t, func(t *testing.T, given scenario) {
		got := given.admit(t)
		placeholder := corev1.VolumeMount{Name: names.NoTokenVolume, ReadOnly: true, MountPath: tokenPath}
		for _, name := range names.Containers {
			assert.Contains(t, got.container(t, name).VolumeMounts, placeholder, name)
		}
	})
}

func deploymentNamed(name string) owner.Workload {
	return owner.Workload{
		Chain:      []owner.Link{{Group: "apps", Kind: "Deployment", Name: name}},
		Controller: &metav1.OwnerReference{APIVersion: "apps/v1", Kind: "Deployment", Name: name, UID: "1"},
	}
}
