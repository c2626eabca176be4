package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// clusterWideValidator returns a validating webhook for all namespaces, which calls the Service "one".
func clusterWideValidator(webhookRules string) string {
	return thirdPartyWebhook{name: "a", service: "one", rules: webhookRules}.validating()
}

// podWebhookFor describes a webhook that calls a Service for the Pods of one namespace.
func podWebhookFor(name, service, namespace string) thirdPartyWebhook {
	return thirdPartyWebhook{name: name, service: service, onlyNamespace: namespace, rules: rulesForPods}
}

// twoPodInjectors returns a-injector, for the namespace "default", and b-injector.
func twoPodInjectors(namespaceOfSecond string) string {
	first := podWebhookFor("a-injector", "one", "default")
	second := podWebhookFor("b-injector", "two", namespaceOfSecond)
	return first.mutating() + second.mutating()
}

func TestAuditFindsEachFaultAndItsFixWorks(t *testing.T) {
	t.Parallel()
	// The chart is not installed, so each fault's webhooks are the only ones.
	r := newRelease(t, ownPlane(t))
	r.apply(webhookServer("one", 2) + readyEndpoints("one", 2))
	r.apply(webhookServer("two", 2) + readyEndpoints("two", 2))
	harmless := clusterWideValidator(rulesForWidgets)

	faults := []fault{
		{
			code:      "self-deadlock",
			severity:  "error",
			introduce: r.applying(podWebhookFor("a", "one", "one").validating()),
		},
		{
			code:     "mutual-deadlock",
			severity: "error",
			introduce: func() {
				r.apply(podWebhookFor("a", "one", "two").validating())
				r.apply(podWebhookFor("b", "two", "one").mutating())
			},
		},
		{
			code:      "intercepts-system-namespace",
			severity:  "error",
			introduce: r.applying(podWebhookFor("a", "one", "kube-system").validating()),
		},
		{
			code:      "intercepts-leases",
			severity:  "error",
			introduce: r.applying(clusterWideValidator(rules("coordination.k8s.io", "leases"))),
			fix:       r.applying(harmless),
		},
		{
			code:      "intercepts-nodes",
			severity:  "error",
			introduce: r.applying(clusterWideValidator(rules("", "nodes/status"))),
			fix:       r.applying(harmless),
		},
		{
			code:      "intercepts-token-reviews",
			severity:  "error",
			introduce: r.applying(clusterWideValidator(rules("authentication.k8s.io", "tokenreviews"))),
			fix:       r.applying(harmless),
		},
		{
			code:      "wildcard-rules",
			severity:  "warning",
			introduce: r.applying(clusterWideValidator(rules("*", "*"))),
			fix:       r.applying(clusterWideValidator(rules("example.com", "*"))),
		},
		{
			name:      "service-missing when failing closed",
			code:      "service-missing",
			severity:  "error",
			introduce: r.applying(thirdPartyWebhook{name: "a", service: "gone", rules: rulesForWidgets}.validating()),
		},
		{
			name:     "service-missing when failing open",
			code:     "service-missing",
			severity: "warning",
			introduce: r.applying(thirdPartyWebhook{
				name:        "a",
				service:     "gone",
				rules:       rulesForWidgets,
				extraFields: []string{"failurePolicy: Ignore"},
			}.validating()),
		},
		{
			code:     "service-port-mismatch",
			severity: "error",
			introduce: r.applying(thirdPartyWebhook{
				name:         "a",
				clientConfig: "clientConfig: {service: {name: one, namespace: one, port: 8443}}",
				rules:        rulesForWidgets,
			}.validating()),
		},
		{
			code:     "no-ready-endpoints",
			severity: "error",
			introduce: func() {
				r.apply(webhookServer("idle", 1))
				r.apply(thirdPartyWebhook{name: "a", service: "idle", rules: rulesForWidgets}.validating())
			},
			fix: r.applying(readyEndpoints("idle", 1)),
		},
		{
			code:     "single-replica",
			severity: "warning",
			mentions: "--replicas=2",
			introduce: func() {
				r.apply(webhookServer("single", 1) + readyEndpoints("single", 1))
				r.apply(podWebhookFor("a", "single", "default").validating())
			},
			fix: r.applying(readyEndpoints("single", 2)),
		},
		{
			code:     "mutates-workloads",
			severity: "warning",
			introduce: r.applying(thirdPartyWebhook{
				name:          "a",
				service:       "one",
				onlyNamespace: "default",
				rules:         rules("apps", "deployments"),
			}.mutating()),
			fix: r.applying(podWebhookFor("a", "one", "default").mutating()),
		},
		{
			code:      "reinvocation-never",
			severity:  "warning",
			mentions:  "b-injector",
			introduce: r.applying(twoPodInjectors("default")),
		},
		{
			code:      "overlapping-injectors",
			severity:  "warning",
			introduce: r.applying(twoPodInjectors("default")),
			fix:       r.applying(twoPodInjectors(r.name)),
		},
		{
			code:     "never-matches",
			severity: "warning",
			introduce: r.applying(thirdPartyWebhook{
				name:    "a",
				service: "one",
				rules:   rulesForWidgets,
				extraFields: []string{
					"objectSelector: {matchLabels: {a: b}, matchExpressions: [{key: a, operator: DoesNotExist}]}",
				},
			}.validating()),
			fix: r.applying(harmless),
		},
		{
			code:     "long-timeout",
			severity: "warning",
			introduce: r.applying(thirdPartyWebhook{
				name:          "a",
				service:       "one",
				onlyNamespace: "default",
				rules:         rulesForPods,
				extraFields:   []string{"timeoutSeconds: 30"},
			}.validating()),
		},
		{
			code:      "review-versions",
			severity:  "warning",
			introduce: r.applying(strings.Replace(harmless, "ReviewVersions: [v1]", "ReviewVersions: [v1beta1]", 1)),
		},
	}
	for i := range faults {
		faults[i].restore = r.deleteWebhookConfigurations
	}
	r.testFaults("audit", faults)
}

// harmlessMutatingPolicy matches every new Pod, and changes nothing.
const harmlessMutatingPolicy = `
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: first
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: "[JSONPatch{op: 'test', path: '/kind', value: 'Pod'}]"
`

func TestAuditListsPoliciesWhereTheClusterServesThem(t *testing.T) {
	t.Parallel()
	_, output := kagenti(t, shared.Cluster, "audit")
	assert.NotContains(t, output.Stdout, `"policies"`)

	plane := ownPlane(t,
		"--feature-gates=MutatingAdmissionPolicy=true",
		"--runtime-config=admissionregistration.k8s.io/v1beta1=true",
	)
	_, err := plane.Apply(t.Context(), "", harmlessMutatingPolicy)
	require.NoError(t, err)

	output = plane.Run(t.Context(), testenv.Helm4, "kagenti", "audit")
	assert.Regexp(t, `1\. first .*\n +rule +CREATE pods`, output.Stdout)
}
