package doctor

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

// twoWebhooks returns a snapshot with one mutating and one validating webhook.
func twoWebhooks(t *testing.T) *cluster.Snapshot {
	t.Helper()
	var input manifests.Input
	input.Add("test.yaml", []byte(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: a}
webhooks:
  - name: check.example
    clientConfig: {service: {name: checker, namespace: x}}
    failurePolicy: Ignore
    timeoutSeconds: 3
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: b}
webhooks:
  - name: inject.example
    clientConfig: {service: {name: injector, namespace: x}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    namespaceSelector: {matchLabels: {team: a}}
    objectSelector: {matchLabels: {app: b}}
    matchConditions: [{name: always, expression: "true &&\n  true"}]
`))
	require.Empty(t, input.Problems)
	return cluster.FromManifests(input.Objects, "default")
}

func TestWebhooksAreListedInCallOrder(t *testing.T) {
	s := twoWebhooks(t)
	s.Policies = []cluster.Policy{
		{Name: "defaults", Rules: []string{"CREATE pods"}, FailurePolicy: "Fail", ReinvocationPolicy: "IfNeeded"},
	}
	r := &Report{Target: "Target", Report: new(report.Report)}
	r.addWebhooks(s)

	assert.Equal(t, `Target

Mutating admission policies, applied first
  1. defaults  (Fail, reinvocation IfNeeded)
     rule        CREATE pods

Mutating webhooks, in call order
  2. b/inject.example  (Fail, 10 s, reinvocation Never)
     server      injector.x.svc:443
     rule        CREATE pods
     namespaces  team=a
     objects     app=b
     condition   true && true

Validating webhooks, called last and in parallel
  3. a/check.example  (Ignore, 3 s)
     server      checker.x.svc:443

0 errors, 0 warnings, 0 info, 0 skipped
`, textOf(t, r))
}

func TestALongSelectorWrapsBetweenItsValues(t *testing.T) {
	var text strings.Builder
	p := report.NewPrinter(&text, report.Terminal{Width: 50})
	r := &Report{Webhooks: []Webhook{{
		Type:              typeMutating,
		NamespaceSelector: "name notin (kube-node-lease,kube-public,kube-system)",
	}}}

	r.printWebhooks(p)

	require.NoError(t, p.Flush())
	assert.Contains(t, text.String(), `
     namespaces  name notin (kube-node-lease,
                 kube-public, kube-system)
`)
}

func textOf(t *testing.T, r *Report) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, r.WriteText(report.NewPrinter(&text, report.Terminal{})))
	return text.String()
}
