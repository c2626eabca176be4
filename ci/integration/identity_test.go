package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Only a Pod that uses SPIRE is moved to a ServiceAccount of its own.
const valuesCreatingServiceAccounts = `
identity: {createServiceAccounts: true}
defaults: {profile: proxy-sidecar, auth: {mtls: permissive}}
`

// serviceAccountNames lists the ServiceAccounts of the agents' namespace, with spaces between them.
func (r *release) serviceAccountNames() string {
	return r.kubectl("get", "serviceaccounts", "-o", "jsonpath={.items[*].metadata.name}")
}

// serviceAccountCalls counts the server's requests for ServiceAccounts, apart from its cluster-wide watch.
func (r *release) serviceAccountCalls(t require.TestingT) int {
	count := 0
	for _, call := range r.serverCalls(t) {
		if call.ObjectRef.Resource == "serviceaccounts" && call.ObjectRef.Namespace != "" {
			count++
		}
	}
	return count
}

func TestAWorkloadGetsItsOwnServiceAccount(t *testing.T) {
	r := install(t, valuesCreatingServiceAccounts)
	assert.Equal(t, ptr.To(registrationv1.SideEffectClassNoneOnDryRun), r.storedWebhook(t).SideEffects)

	r.kubectl("patch", "serviceaccount", "default",
		"--patch", `{"automountServiceAccountToken": false, "imagePullSecrets": [{"name": "registry"}]}`)
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) {
		assert.NotEmpty(t, pod.Spec.ImagePullSecrets)
	})

	// The Pod gets a ServiceAccount with its workload's name, and keeps what "default" gave it.
	r.apply(deployment("weather", ""))
	pod := r.pods("app=weather", 1)[0]
	assert.Equal(t, "weather", pod.Spec.ServiceAccountName)
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "registry"}}, pod.Spec.ImagePullSecrets)
	assert.Empty(t, pod.Spec.Containers[0].VolumeMounts, "no token, as under the default account")
	assert.Empty(t, statusOf(t, &pod).Warnings)

	// Once the server's watch has brought the ServiceAccount, another Pod costs no API call.
	sibling := agentPod()
	sibling.OwnerReferences = pod.OwnerReferences
	eventually(t, func(t *assert.CollectT) {
		callsBefore := r.serviceAccountCalls(t)
		admitted := r.admit(sibling)
		assert.Equal(t, "weather", admitted.Spec.ServiceAccountName, "a dry run may use an account that exists")
		assert.Equal(t, callsBefore, r.serviceAccountCalls(t))
	})

	// A deleted ServiceAccount is created again for the next Pod.
	r.kubectl("delete", "serviceaccount", "weather")
	r.kubectl("scale", "deployment/weather", "--replicas=2")
	r.pods("app=weather", 2)
	require.Equal(t, "default weather", r.serviceAccountNames())

	// It is garbage-collected with its workload.
	r.kubectl("delete", "deployment", "weather")
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, "default", r.serviceAccountNames())
	})
}

func TestPodsThatKeepTheirServiceAccount(t *testing.T) {
	r := install(t, valuesCreatingServiceAccounts)
	r.kubectl("create", "serviceaccount", "theirs")
	r.apply(deployment("twin", ""))
	r.pods("app=twin", 1)

	assertNameIsTaken := func(t *testing.T, app string) {
		pod := r.pods("app="+app, 1)[0]
		assert.Equal(t, "default", pod.Spec.ServiceAccountName)
		assert.ElementsMatch(t, []string{"service-account-taken", "default-service-account"}, warningsOf(t, &pod))
	}
	r.subtest("a user has taken the name", func(t *testing.T) {
		r.apply(deployment("theirs", ""))
		assertNameIsTaken(t, "theirs")
	})
	r.subtest("a workload of another kind has taken the name", func(t *testing.T) {
		r.apply(appsWorkload("StatefulSet", "twin", "other-twin", ""))
		assertNameIsTaken(t, "other-twin")
	})
	r.subtest("the Pod names its own", func(t *testing.T) {
		r.apply(deployment("chosen", "serviceAccountName: theirs"))
		pod := r.pods("app=chosen", 1)[0]
		assert.Equal(t, "theirs", pod.Spec.ServiceAccountName)
	})
	r.subtest("the Pod has no owner", func(t *testing.T) {
		pod := r.createPod(agentPod())
		assert.Contains(t, warningsOf(t, pod), "default-service-account")
	})
	r.subtest("a dry run for a new workload", func(t *testing.T) {
		pod := agentPod()
		pod.Name = "dry"
		pod.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: "apps/v1",
			Kind:       "StatefulSet",
			Name:       "new",
			UID:        "1",
			Controller: ptr.To(true),
		}}
		assert.Equal(t, "default", r.admit(pod).Spec.ServiceAccountName)
	})
	r.subtest("the Pod is refused", func(t *testing.T) {
		r.apply(deployment("refused", "hostNetwork: true"))
		eventually(t, func(t *assert.CollectT) {
			assert.Positive(t, r.metric(t, "admissions_total", "code=host-network"))
		})
	})

	// None of those Pods made a ServiceAccount, or changed the user's.
	assert.Equal(t, "default theirs twin", r.serviceAccountNames())
	ownersAndLabels := r.kubectl("get", "serviceaccount", "theirs",
		"-o", "jsonpath={.metadata.ownerReferences}{.metadata.labels}")
	assert.Empty(t, ownersAndLabels)
}
