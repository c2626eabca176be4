//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// Each case loses the only Pod of a webhook that fails closed on one request in its own namespace.
// The Pod's program is no webhook, so the cure is that a new Pod becomes an endpoint of the Service.
func TestAWebhookThatBlocksItsOwnRestart(t *testing.T) {
	r := newRelease(t, testenv.Helm4, "deadlocks")
	const failedCall = "failed calling webhook"
	tests := []struct {
		request  string
		severity string
		// event is how the namespace's events show that the new Pod has got as far as that request.
		event string
	}{
		{request: "CREATE pods", severity: "error", event: "FailedCreate .*" + failedCall},
		{request: "UPDATE resourcequotas/status", severity: "warning", event: "FailedCreate .*" + failedCall},
		{request: "CREATE pods/binding", severity: "error", event: "FailedScheduling .*" + failedCall},
		{request: "CREATE serviceaccounts/token", severity: "error", event: "FailedMount .*" + failedCall},
		{request: "UPDATE pods/status", severity: "error", event: "Started "},
		{request: "UPDATE endpointslices", severity: "error", event: "FailedToUpdateEndpointSlices .*" + failedCall},
	}
	for _, test := range tests {
		t.Run(test.request, func(t *testing.T) {
			t.Parallel()
			n := newNamespace(t, r.Cluster, nil)
			hasNewEndpoint := n.loseWebhookServer(test.request)
			n.eventually(func(t *assert.CollectT) { assert.Regexp(t, test.event, n.kubectl("get", "events").Stdout) })
			require.Never(t, hasNewEndpoint, 10*time.Second, time.Second)

			deadlocks := n.selfDeadlocks()
			require.Len(t, deadlocks, 1)
			assert.Equal(t, test.severity, deadlocks[0].Severity)
			assert.Contains(t, deadlocks[0].Message, "("+test.request+")")

			r.in(t).shell(deadlocks[0].Command)
			n.eventually(func(t *assert.CollectT) {
				// The EndpointSlice controller may have backed off for minutes. A change to the Service makes it retry now.
				retry := fmt.Sprint("retry=", time.Now().UnixNano())
				require.NoError(t, n.kubectl("annotate", "service", "server", "--overwrite", retry).Err)
				assert.True(t, hasNewEndpoint())
			})
			assert.Empty(t, n.selfDeadlocks())
		})
	}

	t.Run("requests that a restart does not need", func(t *testing.T) {
		t.Parallel()
		n := newNamespace(t, r.Cluster, nil)
		hasNewEndpoint := n.loseWebhookServer("CREATE bindings", "UPDATE pods", "UPDATE endpoints",
			"UPDATE replicasets/status", "UPDATE deployments/status")

		require.Eventually(t, hasNewEndpoint, podStartTimeout, time.Second)
		assert.Empty(t, n.selfDeadlocks().With("error"))
	})
}

// loseWebhookServer starts a server, registers it for the requests, and deletes its Pod.
// The function that it returns reports whether another Pod is a ready endpoint.
func (n *namespace) loseWebhookServer(requests ...string) (hasNewEndpoint func() bool) {
	n.t.Helper()
	server := workload{name: "server", args: []string{"agent"}, port: appPort}
	n.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: pods}, spec: {hard: {pods: 9}}}\n" + server.manifest())
	oldPod := n.await(server).pod

	n.registerWebhook(server, requests)
	require.NoError(n.t, n.kubectl("delete", "events", "--all").Err)
	require.NoError(n.t, n.kubectl("delete", "pod", oldPod.Name, "--wait=false", "--grace-period=1").Err)

	isNewAndReady := func(endpoint discoveryv1.Endpoint) bool {
		return endpoint.TargetRef.UID != oldPod.UID && *endpoint.Conditions.Ready
	}
	return func() bool {
		list, err := n.cluster.DiscoveryV1().EndpointSlices(n.name).List(n.t.Context(), metav1.ListOptions{})
		return err == nil && slices.ContainsFunc(list.Items, func(slice discoveryv1.EndpointSlice) bool {
			return slices.ContainsFunc(slice.Endpoints, isNewAndReady)
		})
	}
}

// registerWebhook returns once the API server calls the webhook. A rule for ConfigMaps serves to find that out.
func (n *namespace) registerWebhook(server workload, requests []string) {
	n.t.Helper()
	var rules string
	for _, request := range append(requests, "CREATE configmaps") {
		operation, resource, _ := strings.Cut(request, " ")
		rules += fmt.Sprintf(`{apiGroups: ["*"], apiVersions: ["*"], operations: [%s], resources: [%s]},`, operation, resource)
	}
	n.apply(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
  metadata: {name: %[1]s}, webhooks: [{name: server.example.com, sideEffects: None, admissionReviewVersions: [v1],
    timeoutSeconds: 1, clientConfig: {service: {namespace: %[1]s, name: %[2]s, port: %[3]d}},
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}, rules: [%[4]s]}]}`,
		n.name, server.name, server.port, rules))
	n.t.Cleanup(func() {
		configurations := n.cluster.AdmissionregistrationV1().ValidatingWebhookConfigurations()
		assert.NoError(n.t, configurations.Delete(context.Background(), n.name, metav1.DeleteOptions{}))
	})
	n.eventually(func(t *assert.CollectT) {
		assert.ErrorContains(t, n.kubectl("create", "configmap", "try", "--dry-run=server").Err, "server.example.com")
	})
}

// selfDeadlocks returns the audit's findings of that code for this namespace's webhook.
func (n *namespace) selfDeadlocks() testenv.Findings {
	n.t.Helper()
	findings, _, err := n.cluster.RunPlugin(n.t.Context(), testenv.Helm4, "audit")
	require.NoError(n.t, err)
	return slices.DeleteFunc(findings.With("self-deadlock"), func(f testenv.Finding) bool { return f.Name != n.name })
}
