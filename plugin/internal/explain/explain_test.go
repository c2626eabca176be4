package explain

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// askAuthorizer is a match condition that only a cluster can evaluate.
const askAuthorizer = `matchConditions: [{name: a, expression: "authorizer.path('/').check('get').allowed()"}]`

func TestRunExplainsANewPod(t *testing.T) {
	tests := []struct {
		name    string
		cluster setup
		// edit changes the snapshot in ways that manifests cannot.
		edit         func(*cluster.Snapshot)
		wantOutcome  inject.Outcome
		wantStep     string
		wantFindings []string
	}{
		{
			name:        "an agent",
			wantOutcome: inject.Injected,
			wantStep:    "pass sidecars: proxy-init, authbridge-proxy",
		},
		{
			name:        "a namespace that is not selected",
			cluster:     setup{namespaceLabels: "team: a"},
			wantOutcome: inject.Skipped,
			wantStep:    "stop namespaceSelector: needs agents=allowed",
		},
		{
			name:         "a misspelt label",
			cluster:      setup{podLabels: "kagenti.io/typ: agent"},
			wantOutcome:  inject.Skipped,
			wantStep:     "stop objectSelector: needs kagenti.io/type",
			wantFindings: []string{"warning mislabelled"},
		},
		{
			name:        "match conditions that hold",
			cluster:     setup{webhookFields: `matchConditions: [{name: always, expression: "true"}]`},
			wantOutcome: inject.Injected,
			wantStep:    "pass matchConditions: all hold",
		},
		{
			name:        "a match condition that is false",
			cluster:     setup{webhookFields: `matchConditions: [{name: never, expression: "false"}]`},
			wantOutcome: inject.Skipped,
			wantStep:    "stop matchConditions: matchConditions never",
		},
		{
			name:        "a match condition that needs the cluster",
			cluster:     setup{webhookFields: askAuthorizer},
			wantOutcome: inject.Injected,
			wantStep:    "unknown matchConditions: matchConditions that ask the authorizer",
		},
		{
			name:        "injection turned off",
			cluster:     setup{gates: "globalEnabled: false"},
			wantOutcome: inject.Skipped,
			wantStep:    "stop gates: [injection-disabled]",
		},
		{
			name:        "a tool",
			cluster:     setup{podLabels: "kagenti.io/type: tool"},
			wantOutcome: inject.Injected,
			wantStep:    "pass labels: kagenti.io/type is tool",
		},
		{
			name:        "an opt-out",
			cluster:     setup{podLabels: "kagenti.io/type: agent, kagenti.io/inject: disabled"},
			wantOutcome: inject.Skipped,
			wantStep:    "stop labels: [opted-out]",
		},
		{
			name:         "a refusal",
			cluster:      setup{podSpec: "hostNetwork: true"},
			wantOutcome:  inject.Refused,
			wantStep:     "stop sidecars: the Pod cannot have them",
			wantFindings: []string{"error host-network"},
		},
		{
			name: "two AgentRuntimes",
			cluster: setup{
				otherObjects: agentRuntime("newer", "Deployment", 2021) + agentRuntime("older", "Deployment", 2020),
			},
			wantOutcome:  inject.Injected,
			wantStep:     "info AgentRuntime: older, which targets Deployment/a",
			wantFindings: []string{"warning duplicate-agent-runtime"},
		},
		{
			name: "two AgentRuntimes for a Pod that is skipped",
			cluster: setup{
				gates:        "globalEnabled: false",
				otherObjects: agentRuntime("newer", "Deployment", 2021) + agentRuntime("older", "Deployment", 2020),
			},
			wantOutcome: inject.Skipped,
			wantStep:    "info AgentRuntime: older, which targets Deployment/a",
		},
		{
			name:        "an AgentRuntime with the wrong kind",
			cluster:     setup{otherObjects: agentRuntime("b", "StatefulSet", 2020)},
			wantOutcome: inject.Injected,
			wantStep:    `so the defaults apply; b targets StatefulSet/a in API group "apps"`,
		},
		{
			name:         "Pod Security",
			cluster:      setup{namespaceLabels: "agents: allowed, pod-security.kubernetes.io/enforce: baseline"},
			wantOutcome:  inject.Refused,
			wantStep:     "stop Pod Security: the namespace enforces baseline",
			wantFindings: []string{"error pod-security"},
		},
		{
			name: "a controller that cannot create Pods",
			edit: func(s *cluster.Snapshot) {
				s.Blocked = []cluster.BlockedWorkload{{Workload: s.Workloads[0], Missing: 1, Failure: "quota"}}
			},
			wantOutcome:  inject.Injected,
			wantStep:     "stop its controller: it cannot create Pods",
			wantFindings: []string{"error pods-rejected"},
		},
		{
			name:         "a dry run that fails",
			edit:         withDryRun(cluster.DryRun{Err: apierrors.NewBadRequest(`failed calling webhook "a": EOF`)}),
			wantOutcome:  inject.Refused,
			wantStep:     "stop dry run: the API server rejects its Pod",
			wantFindings: []string{"error canary-failed"},
		},
		{
			name:         "a dry run that comes back without sidecars",
			edit:         withDryRun(cluster.DryRun{Admitted: new(corev1.Pod)}),
			wantOutcome:  inject.Skipped,
			wantStep:     "stop dry run: the API server admits its Pod without the sidecars",
			wantFindings: []string{"error canary-not-injected"},
		},
		{
			name:        "a dry run that the user may not send",
			edit:        withDryRun(cluster.DryRun{Err: apierrors.NewBadRequest(`User "u" cannot create resource "pods"`)}),
			wantOutcome: inject.Injected,
			wantStep:    "unknown dry run: no Pod could be tried",
		},
		{
			name: "unread webhook configurations",
			edit: func(s *cluster.Snapshot) {
				s.Install.Webhook = nil
				s.Unread[cluster.SourceConfigurations] = errors.New("forbidden")
			},
			wantOutcome:  outcomeUnknown,
			wantStep:     "unknown webhook: the webhook configurations could not be read",
			wantFindings: []string{"skipped not-checked"},
		},
		{
			name:        "no webhook configuration",
			edit:        func(s *cluster.Snapshot) { s.Install.Webhook = nil },
			wantOutcome: inject.Skipped,
			wantStep:    "unknown webhook: its MutatingWebhookConfiguration was not found",
		},
		{
			name:        "an unread server configuration",
			edit:        func(s *cluster.Snapshot) { s.Config = nil },
			wantOutcome: outcomeUnknown,
			wantStep:    "unknown engine: the server's configuration could not be read",
		},
		{
			name:         "unread AgentRuntimes",
			edit:         func(s *cluster.Snapshot) { s.Unread[cluster.SourceRuntimes] = errors.New("forbidden") },
			wantOutcome:  inject.Injected,
			wantStep:     "unknown AgentRuntime: they could not be read",
			wantFindings: []string{"skipped not-checked"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s, workload := test.cluster.snapshot(t)
			if test.edit != nil {
				test.edit(s)
			}

			explanation, err := Run(agents.New(s, pluginVersion), workload)
			require.NoError(t, err)

			assert.Equal(t, test.wantOutcome, explanation.Outcome)
			assert.Contains(t, strings.Join(describeSteps(explanation), "\n"), test.wantStep)
			assert.ElementsMatch(t, test.wantFindings, describeFindings(explanation))
		})
	}
}

func TestRunListsTheMutatingWebhooksThatThePodReaches(t *testing.T) {
	others := podWebhook("z", askAuthorizer) +
		podWebhook("a", "failurePolicy: Ignore") +
		podWebhook("elsewhere", "objectSelector: {matchLabels: {app: other}}")
	s, workload := setup{otherObjects: others}.snapshot(t)

	explanation, err := Run(agents.New(s, pluginVersion), workload)
	require.NoError(t, err)

	assert.Equal(t, []string{
		"a/pods (Ignore, reinvocation Never)",
		"kagenti/pods (Fail, reinvocation Never)",
		"z/pods (Fail, reinvocation Never), subject to its matchConditions that ask the authorizer",
	}, explanation.Webhooks)
}

func TestWriteText(t *testing.T) {
	s, workload := setup{podSpec: "hostNetwork: true"}.snapshot(t)
	explanation, err := Run(agents.New(s, pluginVersion), workload)
	require.NoError(t, err)
	explanation.Target = "Cluster"

	var text strings.Builder
	require.NoError(t, explanation.WriteText(report.NewPrinter(&text, report.Terminal{})))

	assert.Contains(t, text.String(), `Cluster
Deployment team1/a: a new Pod is refused

Steps
  ✓ namespaceSelector  matches agents=allowed
  ✓ objectSelector     matches kagenti.io/type
  ✓ gates              injection is on
  ✓ labels             kagenti.io/type is agent
  · owner chain        Deployment/a
  · AgentRuntime       none targets it, so the defaults apply
  ✗ sidecars           the Pod cannot have them
  ? dry run            no Pod was sent, because of --no-canary
  · existing Pods      none is labelled and running
  · protection         none: pods-rejected; it has no Pod, and a new one would be refused

Settings, and where each comes from
`)
	assert.Regexp(t, `inbound port +the Pod +8000\n`, text.String())
	assert.Contains(t, text.String(), `
Mutating webhooks that it reaches, in call order
  kagenti/pods (Fail, reinvocation Never)

error [host-network] Deployment team1/a
`)
	assert.Contains(t, text.String(), "\n  helm kagenti doctor --agent-namespace team1\n")
}

func TestSettingsAtTheirDefaultAreListedOnlyOnRequest(t *testing.T) {
	s, workload := setup{}.snapshot(t)
	explanation, err := Run(agents.New(s, pluginVersion), workload)
	require.NoError(t, err)

	var brief strings.Builder
	require.NoError(t, explanation.WriteText(report.NewPrinter(&brief, report.Terminal{})))
	assert.NotContains(t, brief.String(), "memory limit")
	assert.Regexp(t, `To see \d+ settings at the default, add --all-settings`, brief.String())

	explanation.AllSettings = true
	var full strings.Builder
	require.NoError(t, explanation.WriteText(report.NewPrinter(&full, report.Terminal{})))
	assert.Regexp(t, `authbridge-proxy memory limit +built-in default +384Mi`, full.String())
	assert.NotContains(t, full.String(), "--all-settings")
}

// withDryRun gives the workload a dry run with that result.
func withDryRun(dryRun cluster.DryRun) func(*cluster.Snapshot) {
	return func(s *cluster.Snapshot) {
		dryRun.Workload = s.Workloads[0]
		dryRun.Namespace = dryRun.Workload.Namespace
		dryRun.Sent = dryRun.Workload.Pod
		s.AgentDryRuns = []*cluster.DryRun{&dryRun}
	}
}

func TestRunListsTheValidatingWebhooksApart(t *testing.T) {
	validating := strings.Replace(podWebhook("policy", ""), "Mutating", "Validating", 1)
	s, workload := setup{otherObjects: validating}.snapshot(t)

	explanation, err := Run(agents.New(s, pluginVersion), workload)
	require.NoError(t, err)

	assert.Equal(t, []string{"kagenti/pods (Fail, reinvocation Never)"}, explanation.Webhooks)
	assert.Equal(t, []string{"policy/pods (Fail)"}, explanation.ValidatingWebhooks)
}

func TestTheGateAndNotTheSelectorStopsATool(t *testing.T) {
	s, workload := setup{podLabels: "kagenti.io/type: tool", gates: "injectTools: false"}.snapshot(t)
	var err error
	s.Install.Webhook.Objects, err = webhooks.ParseSelector(
		&metav1.LabelSelector{MatchLabels: map[string]string{"kagenti.io/type": "agent"}})
	require.NoError(t, err)

	explanation, err := Run(agents.New(s, pluginVersion), workload)
	require.NoError(t, err)

	steps := strings.Join(describeSteps(explanation), "\n")
	assert.Equal(t, inject.Skipped, explanation.Outcome)
	assert.Contains(t, steps, "stop gates: [tools-disabled]")
	assert.Contains(t, steps, "protection: none: tools-disabled")
	assert.NotContains(t, steps, "objectSelector")
	assert.Empty(t, explanation.Findings)
}
