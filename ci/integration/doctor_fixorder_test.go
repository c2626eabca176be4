package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const (
	// sameNamespaceOnly and otherProgram are for the namespace of webhookServer("one", ...).
	sameNamespaceOnly = `---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: own, namespace: one},
  spec: {podSelector: {}, ingress: [{from: [{podSelector: {}}]}]}}
`
	otherProgram = `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: other, namespace: one}, spec: {replicas: 0,
  selector: {matchLabels: {role: other}},
  template: {metadata: {labels: {app: one, role: other}}, spec: {containers: [{name: other, image: other}]}}}}
`
	serverWithPort = `spec: {template: {metadata: {labels: {role: webhook}},
  spec: {containers: [{name: server, ports: [{containerPort: 443}]}]}}}`
)

// fixOrders rearrange the commands of one run. Between them, each pair of commands is run in both orders.
var fixOrders = map[string]func([]string){
	"as printed": func([]string) {},
	"in reverse": slices.Reverse[[]string],
}

// runEveryFix waits for findings with those codes, and then runs all the commands that were printed with them.
func (r *release) runEveryFix(command string, codes []string, arrange func([]string)) {
	r.t.Helper()
	var findings testenv.Findings
	eventually(r.t, func(t *assert.CollectT) {
		findings, _ = kagenti(t, r.Cluster, command)
		assert.ElementsMatch(t, codes, severitiesAndCodes(findings))
	})

	var commands []string
	for _, finding := range findings {
		if finding.Command != "" {
			commands = append(commands, finding.Command)
		}
	}
	arrange(commands)
	shell(r.t, r.Cluster, strings.Join(commands, "\n"))
}

func TestTheFixesOfWebhooksWorkInAnyOrder(t *testing.T) {
	for name, arrange := range fixOrders {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRelease(t, ownPlane(t))
			r.apply(webhookServer("one", 0) + readyEndpoints("one", 2) + sameNamespaceOnly + otherProgram)
			r.kubectl("patch", "deployment", "one", "-n", "one", "--patch", serverWithPort)
			r.apply(leftoverAPIService + "  insecureSkipTLSVerify: true\n")

			const repeatable = "reinvocationPolicy: IfNeeded"
			trusted := fmt.Sprintf("clientConfig: {service: {name: one, namespace: one}, caBundle: %s}",
				encoded(testenv.NewCA("one", testenv.Year).PEM()))
			mutator := func(name, webhookRules string, fields ...string) string {
				return thirdPartyWebhook{name: name, clientConfig: trusted, rules: webhookRules, extraFields: fields}.mutating()
			}
			r.apply(mutator("a", rulesForPods, repeatable, "timeoutSeconds: 30") +
				mutator("b", rulesForPods, repeatable) +
				mutator("c", rulesForPods, repeatable) +
				mutator("d", rulesForPods, repeatable) +
				thirdPartyWebhook{name: "apps", clientConfig: trusted, rules: rules("apps", "*")}.validating())

			r.runEveryFix("audit", []string{
				"error service-missing",
				"error self-deadlock",
				"error self-deadlock",
				"error intercepts-system-namespace",
				"error intercepts-system-namespace",
				"warning long-timeout",
				"warning network-policy-blocks",
				"warning service-selects-other-pods",
				"info slow-chain",
			}, arrange)

			r.awaitNoFindings("audit")
		})
	}
}

func TestTheFixesOfAgentsWorkInAnyOrder(t *testing.T) {
	r := healthy(t, "")
	require.NoError(t, r.CreateNamespace(t.Context(), "no-agents", nil))

	for name, arrange := range fixOrders {
		r.subtest(name, func(*testing.T) {
			dead := uniqueObjectName("dead")
			r.applySmallQuota()
			r.apply(blockedJob + blockedReplicaSet)
			r.apply(configuration("Validating", dead, only("no-agents")+closedClientConfig()+", "+rulesForPods))
			r.kubectl("annotate", "crd", crdName, "helm.sh/resource-policy-")

			r.runEveryFix("doctor", []string{
				"error pods-rejected",
				"error pods-rejected",
				"error canary-failed",
				"error crd-unprotected",
				// The Job and the ReplicaSet have one name, and so one audience.
				"info partly-protected",
				"skipped serving-cert-unchecked",
			}, arrange)

			r.pods("app=blocked", 2)
			r.kubectl("delete", "resourcequota/small", "job/blocked", "replicaset/blocked", "serviceaccount/absent",
				"--cascade=foreground")
			r.awaitNoFindings("doctor")
		})
	}
}
