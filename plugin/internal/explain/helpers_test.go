package explain

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
)

const pluginVersion = "1.0.0"

// setup describes an install, and a Deployment named "a" in the namespace team1. Its fields are YAML.
// The zero value is an agent that is injected without a warning.
type setup struct {
	podLabels       string
	podSpec         string
	status          string
	namespaceLabels string
	webhookFields   string
	gates           string
	otherObjects    string
}

const clusterManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:
  template:
    metadata: {labels: {%s}}
    spec: {serviceAccountName: a, containers: [{name: app, image: app, ports: [{containerPort: 8000}]}], %s}
status: {%s}
---
apiVersion: v1
kind: Namespace
metadata: {name: team1, labels: {%s}}
`

// snapshot returns the cluster's snapshot, and the Deployment in it.
func (c setup) snapshot(t *testing.T) (*cluster.Snapshot, *workloads.Workload) {
	t.Helper()
	podLabels := cmp.Or(c.podLabels, "kagenti.io/type: agent")
	namespaceLabels := cmp.Or(c.namespaceLabels, "agents: allowed")
	selectors := "namespaceSelector: {matchLabels: {agents: allowed}}, " +
		"objectSelector: {matchExpressions: [{key: kagenti.io/type, operator: Exists}]}, "
	manifest := fmt.Sprintf(clusterManifest, podLabels, c.podSpec, c.status, namespaceLabels) +
		podWebhook("kagenti", selectors+c.webhookFields) +
		c.otherObjects

	var input manifests.Input
	input.Add("test.yaml", []byte(manifest))
	require.Empty(t, input.Problems)
	s := cluster.FromManifests(input.Objects, "team1")
	require.Empty(t, s.Problems)

	s.Config, s.Gates = parseConfig(t, "{}", cmp.Or(c.gates, "{}"))
	s.Live = true
	s.Install = &cluster.Install{Version: pluginVersion}
	for _, webhook := range s.Webhooks {
		if webhook.Configuration.GetName() == "kagenti" {
			s.Install.Webhook = webhook
		}
	}
	return s, s.Workloads[0]
}

func parseConfig(t *testing.T, configYAML, gatesYAML string) (*config.Config, *config.Gates) {
	t.Helper()
	parsed, err := config.Parse([]byte(configYAML))
	require.NoError(t, err)
	gates, err := config.ParseGates([]byte(gatesYAML))
	require.NoError(t, err)
	return parsed, gates
}

// podWebhook returns a configuration with one mutating webhook for new Pods.
func podWebhook(name, fields string) string {
	return fmt.Sprintf(`---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %s}
webhooks:
  - {name: pods, rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}], %s}
`, name, fields)
}

// agentRuntime returns an AgentRuntime whose target is the object of that kind named "a".
func agentRuntime(name, kind string, createdInYear int) string {
	return fmt.Sprintf(`---
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata: {name: %s, creationTimestamp: "%d-01-01T00:00:00Z"}
spec: {type: agent, targetRef: {apiVersion: apps/v1, kind: %s, name: a}}
`, name, createdInYear, kind)
}

// addPod adds a Pod of the workload that the webhook did not see.
func addPod(s *cluster.Snapshot, workload *workloads.Workload, name string) *corev1.Pod {
	pod := workload.Pod.DeepCopy()
	pod.Name = name
	pod.OwnerReferences = []metav1.OwnerReference{*workload.Chain().Controller}
	s.Pods = append(s.Pods, pod)
	return pod
}

// addInjectedPod adds a Pod of the workload that was injected under the given config.yaml.
func addInjectedPod(t *testing.T, s *cluster.Snapshot, workload *workloads.Workload, configYAML string) {
	t.Helper()
	pod := addPod(s, workload, "injected")
	earlier := *s
	earlier.Config, earlier.Gates = parseConfig(t, configYAML, "{}")
	engine := agents.New(&earlier, "")
	admission, err := engine.AdmitPod(pod)
	require.NoError(t, err)
	_, admitted, err := admission.Admitted()
	require.NoError(t, err)
	*pod = *admitted
}

// describeSteps returns each step as "VERDICT NAME: DETAIL".
func describeSteps(explanation *Explanation) []string {
	var steps []string
	for _, step := range explanation.Steps {
		steps = append(steps, fmt.Sprintf("%s %s: %s", step.Verdict, step.Name, step.Detail))
	}
	return steps
}

// describeFindings returns each finding as "SEVERITY CODE".
func describeFindings(explanation *Explanation) []string {
	var findings []string
	for _, f := range explanation.Findings {
		findings = append(findings, fmt.Sprintf("%s %s", f.Severity, f.Code))
	}
	return findings
}
