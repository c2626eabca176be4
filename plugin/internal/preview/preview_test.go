package preview

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

const mirrorConfig = "mirror: {registry: m.example}"

func TestRun(t *testing.T) {
	agent := deployment(agentLabels, "")
	baseline := namespace("pod-security.kubernetes.io/enforce: baseline")
	optIn := install{namespaceSelector: "matchLabels: {agents: allowed}"}
	tests := []struct {
		name         string
		manifest     string
		install      install
		wantHeadline string
		// wantDetails is a regular expression.
		wantDetails  string
		wantFindings []string
	}{
		{
			name:         "an agent",
			manifest:     agent,
			wantHeadline: "injected",
			wantDetails: `^profile: builtin\nsidecars: .*authbridge-proxy\nprotection: full\n` +
				`allow: any ServiceAccount of its namespace\nopen paths: /healthz.*\nrequests added: 10m CPU, 24Mi memory$`,
		},
		{
			name:         "an add-on",
			manifest:     agent,
			install:      install{config: "addons: [{name: extra, selector: {}, env: [{name: A, value: b}]}]"},
			wantHeadline: "injected",
			wantDetails:  "add-ons: extra",
		},
		{
			name:         "a refusal",
			manifest:     deployment(agentLabels, "hostNetwork: true"),
			wantHeadline: "refused",
			wantDetails:  "^$",
			wantFindings: []string{"error host-network"},
		},
		{
			name:         "a misspelt label",
			manifest:     deployment("kagenti.io/type: Agent", ""),
			install:      optIn,
			wantHeadline: "skipped",
			wantDetails:  `^\[not-an-agent\] .*$`,
			wantFindings: []string{"warning mislabelled"},
		},
		{
			name:         "no webhook",
			manifest:     agent + namespace(""),
			install:      install{webhookNames: []string{}},
			wantHeadline: "skipped",
			wantDetails:  `^\[agent-excluded\] the chart does not register the webhook\nprotection: none: agent-excluded$`,
		},
		{
			name:         "a Namespace that is not selected",
			manifest:     agent + namespace(""),
			install:      optIn,
			wantHeadline: "skipped",
			wantDetails:  `^\[agent-excluded\] it does not pass the webhook's namespaceSelector agents=allowed\nprotection: none: agent-excluded$`,
		},
		{
			name:         "a Namespace that is not in the input",
			manifest:     agent,
			install:      optIn,
			wantHeadline: "skipped",
			wantDetails:  "Namespace team1 is not in the input",
		},
		{
			name: "the operator's label, from the oldest AgentRuntime",
			manifest: deployment("", "") +
				agentRuntime("newer", "tool", "a", 2021) +
				agentRuntime("older", "agent", "a", 2020),
			wantHeadline: "injected",
			wantDetails:  "AgentRuntime: older\n.* will label it for AgentRuntime older: kagenti.io/type: agent$",
			wantFindings: []string{"warning duplicate-agent-runtime"},
		},
		{
			name:         "Pod Security",
			manifest:     deployment("kagenti.io/type: agent", "") + baseline,
			wantHeadline: "rejected by Pod Security",
			wantDetails:  "sidecars: ",
			wantFindings: []string{"error pod-security"},
		},
		{
			name:         "a guard that denies",
			manifest:     agent,
			install:      install{config: mirrorConfig, guardSeverity: finding.Error},
			wantHeadline: "rejected by the guard",
			wantDetails:  "sidecars: ",
			wantFindings: []string{"error outside-mirror"},
		},
		{
			name:         "a guard that warns",
			manifest:     agent,
			install:      install{config: mirrorConfig, guardSeverity: finding.Warning},
			wantHeadline: "injected",
			wantDetails:  "sidecars: ",
			wantFindings: []string{"warning outside-mirror"},
		},
		{
			name:     "a plain Pod in a namespace of the mirror",
			manifest: deployment("", ""),
			install: install{
				config:        "mirror: {registry: m.example, namespaces: [team1]}",
				webhookNames:  []string{cluster.MirrorName},
				guardSeverity: finding.Error,
			},
			wantHeadline: "mirrored",
			wantDetails:  "^$",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			entries := run(t, test.manifest, test.install.chart(t), nil)
			require.Len(t, entries, 1)
			entry := entries[0]

			var findings []string
			for _, f := range entry.Findings() {
				findings = append(findings, fmt.Sprintf("%s %s", f.Severity, f.Code))
			}
			assert.Equal(t, test.wantHeadline, entry.headline())
			assert.Regexp(t, test.wantDetails, strings.Join(entry.details(), "\n"))
			assert.Equal(t, test.wantFindings, findings)
		})
	}
}

func TestRunAgainstOldValues(t *testing.T) {
	oldImage := install{config: "images: {proxy: 'proxy:1.0.0'}"}
	noWebhook := install{webhookNames: []string{}}
	tests := []struct {
		name         string
		manifest     string
		old          install
		wantHeadline string
		wantSummary  string
	}{
		{
			name:         "the same values",
			manifest:     deployment(agentLabels, ""),
			wantHeadline: "injected; no change",
			wantSummary:  "1 workload, 1 injected, 0 to restart",
		},
		{
			name:         "a new image",
			manifest:     deployment(agentLabels, ""),
			old:          oldImage,
			wantHeadline: "injected; needs a restart",
			wantSummary:  "1 workload, 1 injected, 1 to restart",
		},
		{
			name:         "a new image for a Job",
			manifest:     workload("batch/v1", "Job", "a", agentLabels, ""),
			old:          oldImage,
			wantHeadline: "injected; changes with its next Pod",
			wantSummary:  "1 workload, 1 injected, 0 to restart",
		},
		{
			name:         "injection turned on",
			manifest:     deployment(agentLabels, ""),
			old:          noWebhook,
			wantHeadline: "injected, was skipped; needs a restart",
			wantSummary:  "1 workload, 1 injected, 1 to restart",
		},
		{
			name:         "a new refusal",
			manifest:     deployment(agentLabels, "hostNetwork: true"),
			old:          noWebhook,
			wantHeadline: "refused, was skipped",
			wantSummary:  "1 workload, 1 refused, 0 to restart",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			entries := run(t, test.manifest, install{}.chart(t), test.old.chart(t))
			require.Len(t, entries, 1)
			assert.Equal(t, test.wantHeadline, entries[0].headline())
			assert.Equal(t, test.wantSummary, (&View{Entries: entries}).summary())
		})
	}
}

func TestRunRecognisesItsOwnOutput(t *testing.T) {
	chart := install{}.chart(t)
	first := run(t, workload("apps/v1", "Deployment", "a", "kagenti.io/type: agent", ""), chart, nil)

	second := run(t, string(first[0].nextJSON.unpack()), chart, nil)

	assert.Equal(t, "already injected", second[0].headline())
	assert.Empty(t, second[0].diff())
}

func TestRunLeavesOutAPodWhoseControllerIsInTheInput(t *testing.T) {
	const podOf = `---
apiVersion: v1
kind: Pod
metadata:
  name: %[1]s-0
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: %[1]s, controller: true}]
spec: {containers: [{name: app, image: app}]}
`
	manifest := workload("apps/v1", "StatefulSet", "present", agentLabels, "") +
		fmt.Sprintf(podOf, "present") +
		fmt.Sprintf(podOf, "absent")

	entries := run(t, manifest, install{}.chart(t), nil)

	require.Len(t, entries, 2)
	assert.Equal(t, "StatefulSet/present", entries[0].Template.String())
	assert.Equal(t, "Pod/absent-0", entries[1].Template.String())
}

func TestMissingTargets(t *testing.T) {
	s := newSnapshot(t, deployment(agentLabels, "")+
		agentRuntime("found", "agent", "a", 2020)+
		agentRuntime("lost", "agent", "typo", 2020))

	findings := MissingTargets([]*cluster.Snapshot{s}, nil)

	require.Len(t, findings, 1)
	assert.Equal(t, "AgentRuntime team1/lost", findings[0].Object)
	assert.Equal(t, `its target Deployment/typo, in API group "apps", is not in the input`, findings[0].Message)
}

func TestImagesListsEachImageOnceInOrder(t *testing.T) {
	chart := install{config: "{chartImage: 'a.example/own:1', mirror: {registry: m.example, scope: pod}}"}.chart(t)
	const sameImageByFullName = "initContainers: [{name: setup, image: docker.io/library/app}]"
	manifest := deployment(agentLabels, "") +
		workload("apps/v1", "Deployment", "b", agentLabels, sameImageByFullName) +
		workload("apps/v1", "Deployment", "refused", agentLabels, "hostNetwork: true")

	var sources []string
	for _, image := range Images(chart, run(t, manifest, chart, nil)) {
		sources = append(sources, image.Source)
		assert.Regexp(t, `^m\.example/`, image.Target)
	}

	assert.Equal(t, []string{"a.example/own:1", "docker.io/library/app"}, sources)
}

// ownedBy returns an agent's Pod with that controller.
func ownedBy(name, apiVersion, kind, controller string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Pod
metadata:
  name: %s
  labels: {kagenti.io/type: agent}
  ownerReferences: [{apiVersion: %s, kind: %s, name: %s, controller: true}]
spec: {containers: [{name: app, image: app}]}
`, name, apiVersion, kind, controller)
}

func TestWhatAPodMakesGetsThatPodsAgentRuntime(t *testing.T) {
	job := strings.Replace(workload("batch/v1", "Job", "job", agentLabels, ""), `{name: "job"}`,
		"{name: job, ownerReferences: [{apiVersion: v1, kind: Pod, name: driver, controller: true}]}", 1)
	manifest := agentRuntime("settings", "agent", "a", 2020) +
		ownedBy("driver", "apps/v1", "Deployment", "a") +
		ownedBy("executor", "v1", "Pod", "driver") +
		job

	entries := run(t, manifest, install{}.chart(t), nil)

	require.Len(t, entries, 3)
	for _, entry := range entries {
		assert.Equal(t, "Deployment/a", entry.Effect.Status.Workload, entry.name())
		assert.Equal(t, "settings", entry.Effect.Status.AgentRuntime, entry.name())
	}
}

func TestPodsThatOwnEachOtherAreRefused(t *testing.T) {
	entries := run(t, ownedBy("a", "v1", "Pod", "b")+ownedBy("b", "v1", "Pod", "a"), install{}.chart(t), nil)

	require.Len(t, entries, 2)
	assert.Equal(t, "refused", entries[0].headline())
	assert.Equal(t, codes.OwnerUnreadable, entries[0].Findings()[0].Code)
}
