package inject_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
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

func TestAnAddonGetsTheTokenAndTheSidecarsDoNot(t *testing.T) {
	got := scenario{
		spec:        automounted,
		annotations: operatorSecret,
		config:      addon("sidecars: [{name: collector, image: collector}]"),
	}.admit(t)

	want := corev1.VolumeMount{Name: tokenVolume, ReadOnly: true, MountPath: tokenPath}
	assert.Equal(t, []corev1.VolumeMount{want}, got.container(t, "collector").VolumeMounts)
	for _, name := range names.Containers {
		assert.NotContains(t, got.container(t, name).VolumeMounts, want, name)
	}
}

func TestTheTokenIsNotMountedOnAGuess(t *testing.T) {
	tests := map[string]scenario{
		"the Pod opts out":       {spec: automounted + ", automountServiceAccountToken: false"},
		"a volume named by hand": {spec: strings.ReplaceAll(automounted, tokenVolume, "kube-api-access-token")},
		"a container without it": {spec: automounted + ", initContainers: [{name: migrate}]"},
		"mounted elsewhere":      {spec: strings.ReplaceAll(automounted, tokenPath, "/token")},
		"a move to another account": {
			config: "identity: {createServiceAccounts: true}",
			auth:   "mtls: permissive",
			spec:   automounted + ", serviceAccountName: default",
		},
	}
	for name, given := range tests {
		t.Run(name, func(t *testing.T) {
			given.config = addon("sidecars: [{name: collector, image: collector}]") + ", " + given.config
			request := given.request(t, given.podJSON(t))
			request.Workload = deploymentNamed("weather")
			got := given.injector(t).Inject(request)
			require.Equal(t, inject.Injected, got.Outcome, got.Reasons)
			assert.NotContains(t, string(got.Patch), "kube-api-access")
		})
	}
}

func deploymentNamed(name string) owner.Workload {
	return owner.Workload{
		Chain:      []owner.Link{{Group: "apps", Kind: "Deployment", Name: name}},
		Controller: &metav1.OwnerReference{APIVersion: "apps/v1", Kind: "Deployment", Name: name, UID: "1"},
	}
}
