//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestHelmTestDoctorAndUninstall(t *testing.T) {
	r := newRelease(t, testenv.Helm3, defaultName)
	r.install("networkPolicy: {enabled: true}")
	const restricted = "pod-security.kubernetes.io/enforce=restricted"
	r.shell("kubectl label namespace " + r.namespace + " " + restricted + " --overwrite")

	helmTest := "helm test --logs " + r.name + " -n " + r.namespace
	r.shell(helmTest)
	// From here on, Helm 4 works on the release that Helm 3 installed.
	r.helm = testenv.Helm4
	r.shell(helmTest)
	// The Pod stays for its log, and helm uninstall does not remove a hook.
	r.kubectl("delete pod " + r.name + "-test")

	r.assertServersHavePriority()
	r.eventually(func(t *assert.CollectT) {
		assert.Empty(t, r.doctor(t))
	})
	for _, pod := range r.awaitReplicas() {
		assert.Contains(t, r.shell("helm kagenti certs"), "handshake with Pod "+pod)
	}

	// The server makes a deleted Secret again, and the uninstall must remove that one too.
	r.kubectl("delete secret " + r.caSecretName())
	r.eventually(func(t *assert.CollectT) {
		assert.Len(t, r.caSerials(t), 2)
	})

	r.shell("helm uninstall " + r.name + " -n " + r.namespace)
	r.eventually(func(t *assert.CollectT) {
		inNamespace := r.tryShell(r.kubectlPrefix() + "get all,secrets,roles,rolebindings,pdb,networkpolicies -o name")
		assert.Empty(t, inNamespace.Stdout)

		// Kubernetes has objects of these kinds too, so only ours must be gone.
		const kinds = "configmaps,serviceaccounts,clusterroles,clusterrolebindings,priorityclasses," +
			"mutatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings"
		inCluster := r.tryShell("kubectl get " + kinds + " -A -o name")
		require.NoError(t, inCluster.Err)
		assert.NotContains(t, inCluster.Stdout, r.name)
	})
	// The CRD stays, or every AgentRuntime would go with it.
	r.shell("kubectl get crd agentruntimes.agent.kagenti.dev")
}

// assertServersHavePriority checks that an agent with no PriorityClass could not preempt a replica.
func (r *release) assertServersHavePriority() {
	r.t.Helper()
	for _, name := range r.awaitReplicas() {
		pod, err := r.CoreV1().Pods(r.namespace).Get(r.t.Context(), name, metav1.GetOptions{})
		require.NoError(r.t, err)
		assert.Equal(r.t, r.name+"-server", pod.Spec.PriorityClassName)
		assert.Positive(r.t, *pod.Spec.Priority)
	}
}

func TestUpgrades(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name         string
		helm         testenv.Tool
		replaceFlags []string
	}{
		{name: "Helm 3", helm: testenv.Helm3, replaceFlags: []string{"--force"}},
		// Helm 4 replaces only what it does not apply server-side.
		{name: "Helm 4", helm: testenv.Helm4, replaceFlags: []string{"--force-replace", "--server-side=false"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := newParallelRelease(t, test.helm, defaultName)
			r.install("")

			r.assertNoDowntime("Upgrade and rollback, "+test.name, func() {
				r.upgrade("defaults: {spiffe: {trustDomain: upgraded}}")
				assert.Equal(t, "upgraded", r.injectedTrustDomain())
				r.awaitReplicas()

				r.shell("helm rollback " + r.name + " --wait -n " + r.namespace)
				assert.Empty(t, r.injectedTrustDomain())
				r.awaitReplicas()
			})

			r.assertCABundleRepaired("Upgrade that replaces the objects, "+test.name, func() {
				r.upgrade("{}", test.replaceFlags...)
			})
		})
	}
	t.Run("failed upgrade", testFailedUpgrade)
}

// testFailedUpgrade leaves an invalid configuration in the ConfigMap, from which the old ReplicaSet must start again.
func testFailedUpgrade(t *testing.T) {
	r := newParallelRelease(t, testenv.Helm4, defaultName)
	r.install("defaults: {spiffe: {trustDomain: working}}")

	r.assertNoDowntime("Upgrade that fails, with a sidecar's request above its limit", func() {
		// With --wait, Helm would report the failure only when its time is up.
		r.upgrade("defaults: {resources: {authbridgeProxy: {requests: {memory: 1Gi}}}}", "--wait=hookOnly")
		r.eventually(func(t *assert.CollectT) {
			assert.Contains(t, r.serverContainerStatuses("lastState.terminated.message"), "authbridgeProxy")
		})
	})

	r.assertFailsClosed("Every replica deleted after that upgrade", func() {
		// This returns once the old replicas are gone, so only new ones can answer from then on.
		r.kubectl("delete pods -l " + serverSelector)
		r.kubectl("wait --for=jsonpath={.status.readyReplicas}=2 --timeout=2m deployment/" + r.name)
	})
	assert.Equal(t, "working", r.injectedTrustDomain(), "the new replicas have the configuration from before the upgrade")
}

// injectedTrustDomain returns the trust domain that a new agent Pod gets.
// It joins the values of all of the app's variables, since there must be no other.
func (r *release) injectedTrustDomain() string {
	pod, err := r.admitPod(agentLabels)
	require.NoError(r.t, err)
	values := ""
	for _, variable := range pod.Spec.Containers[0].Env {
		values += variable.Value
	}
	return values
}

func TestRenderedOutputWithoutHelm(t *testing.T) {
	r := newRelease(t, testenv.Helm4, defaultName)
	flags := r.chartFlags("crds: {install: false}")
	rendered := r.shell(fmt.Sprintf("helm template %s %s --skip-tests %s", r.name, testenv.Path("chart"), flags))
	manifestFile := r.writeTempFile(rendered)
	t.Cleanup(func() {
		r.shell("kubectl delete --ignore-not-found -f " + manifestFile)
	})

	r.shell("kubectl apply -f " + manifestFile)
	r.kubectl("rollout status deployment/" + r.name)

	r.assertNoDowntime("kubectl apply of helm template, again", func() {
		r.shell("kubectl apply -f " + manifestFile)
		assert.Empty(t, r.shell("kubectl diff -f "+manifestFile))
	})
	r.assertCABundleRepaired("Objects replaced, as by Argo CD's Replace", func() {
		r.shell("kubectl replace -f " + manifestFile)
	})
}
