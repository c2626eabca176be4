package preview

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/gitops"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
)

// agentLabels are those of an agent that is injected without a warning.
const agentLabels = "kagenti.io/type: agent"

// workload returns the manifest of a workload that keeps its Pod template in spec.template.
func workload(apiVersion, kind, name, podLabels, podSpec string) string {
	return fmt.Sprintf(`---
apiVersion: %s
kind: %s
metadata: {name: %q}
spec:
  template:
    metadata: {labels: {%s}}
    spec: {serviceAccountName: a, containers: [
      {name: app, image: app, ports: [{containerPort: 8000}], resources: {requests: {cpu: 1}}}], %s}
`, apiVersion, kind, name, podLabels, podSpec)
}

func deployment(podLabels, podSpec string) string {
	return workload("apps/v1", "Deployment", "a", podLabels, podSpec)
}

func agentRuntime(name, podType, target string, createdInYear int) string {
	return fmt.Sprintf(`---
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata: {name: %s, creationTimestamp: "%d-01-01T00:00:00Z"}
spec: {type: %s, targetRef: {apiVersion: apps/v1, kind: Deployment, name: %s}}
`, name, createdInYear, podType, target)
}

func namespace(labels string) string {
	return "---\n{apiVersion: v1, kind: Namespace, metadata: {name: team1, labels: {" + labels + "}}}\n"
}

func newSnapshot(t *testing.T, manifest string) *cluster.Snapshot {
	t.Helper()
	var input manifests.Input
	input.Add("test.yaml", []byte(manifest))
	require.Empty(t, input.Problems)
	s := cluster.FromManifests(input.Objects, "team1")
	require.Empty(t, s.Problems)
	return s
}

// install describes a Chart. The zero value has the default configuration, and an injector for every Pod.
type install struct {
	config            string
	namespaceSelector string
	webhookNames      []string
	guardSeverity     finding.Severity
}

func (i install) chart(t *testing.T) *Chart {
	t.Helper()
	parsed, err := config.Parse([]byte(cmp.Or(i.config, "{}")))
	require.NoError(t, err)
	gates, err := config.ParseGates([]byte("{}"))
	require.NoError(t, err)
	chart := &Chart{Config: parsed, Gates: gates, GuardSeverity: i.guardSeverity}

	names := i.webhookNames
	if names == nil {
		names = []string{cluster.InjectorName}
	}
	for _, name := range names {
		s := newSnapshot(t, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: kagenti}
webhooks:
  - name: %s
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    namespaceSelector: {%s}
`, name, i.namespaceSelector))
		chart.Webhooks = append(chart.Webhooks, s.Webhooks[0].Webhook)
		s.Webhooks[0].Configuration = chart.Webhooks[0].Configuration
	}
	return chart
}

func newState(t *testing.T, manifest string, chart *Chart) *State {
	t.Helper()
	state, err := NewState(new(gitops.Result), []*cluster.Snapshot{newSnapshot(t, manifest)}, chart)
	require.NoError(t, err)
	return state
}

// run previews the manifest. oldChart may be nil.
func run(t *testing.T, manifest string, chart, oldChart *Chart) []Entry {
	t.Helper()
	state := newState(t, manifest, chart)
	if oldChart != nil {
		state.Compare(newState(t, manifest, oldChart), nil)
	}
	return state.Entries
}
