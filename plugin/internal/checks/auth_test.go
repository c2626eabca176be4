package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

const (
	requiresAuth = `kagenti.io/require-auth: "true"`
	withRules    = targetsWeather + ", auth: {inbound: {allow: [{serviceAccounts: [team1/planner]}]}}"
)

var guardedAgent = agentDeployment(agentSpec{annotations: requiresAuth})

func TestAuth(t *testing.T) {
	rules := agentRuntime("r", 2020, withRules)
	misspelt := agentRuntime("r", 2020, targetsWeather+", auth: {inbound: {alow: []}}")
	unenforced := func(cause, fix string) []expected {
		return []expected{{code: codes.AuthUnenforced, severity: finding.Error, object: weather, message: cause, fix: fix}}
	}
	tool := object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: weather, namespace: team1},
		spec: {template: {metadata: {labels: {kagenti.io/type: tool}}, spec: {containers: [{name: app}]}}}}`)
	requiring := func(labels string) option {
		return object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: weather, namespace: team1},
			spec: {template: {metadata: {labels: {%s}, annotations: {%s}}, spec: {containers: [{name: app}]}}}}`, labels, requiresAuth)
	}
	asAppTeam := edit(func(s *cluster.Snapshot) { s.ConfigIsUnknown = true })

	checkTable{
		check:          authCheck,
		base:           []option{installed()},
		skippedWithout: everyAgentSource,
		cases: []checkCase{
			{name: "required rules", given: []option{guardedAgent, rules}},
			{name: "no auth", given: []option{weatherAgent, agentRuntime("r", 2020, targetsWeather)}, noEvidence: "no AgentRuntime has auth"},
			{name: "auth without rules", given: []option{weatherAgent, agentRuntime("r", 2020, targetsWeather+", auth: {inbound: {openPaths: []}}")}},
			{
				name:  "rules that are not required",
				given: []option{weatherAgent, rules},
				want: []expected{{
					code: codes.AuthNotRequired, severity: finding.Warning, object: weather, message: "starts without the rules",
					fix: `patch deployment.apps weather --type=merge -p '{"spec":{"template":{"metadata":{"annotations":{"kagenti.io/require-auth":"true"}}}}}'`,
				}},
			},
			{
				name:  "invalid",
				given: []option{guardedAgent, misspelt},
				want:  []expected{{code: codes.InvalidAuth, severity: finding.Error, object: weather, message: "inbound.alow", fix: "correct"}},
			},
			{
				name:  "invalid, with no agent",
				given: []option{misspelt},
				want: []expected{{
					code: codes.InvalidAuth, severity: finding.Error, object: "AgentRuntime team1/r", message: "inbound.alow", fix: "correct",
				}},
			},
			{
				name:  "it loses",
				given: []option{weatherAgent, agentRuntime("old", 2019, targetsWeather), rules},
				want:  []expected{{code: codes.AuthIgnored, severity: finding.Error, object: weather, message: "old applies instead", fix: "move"}},
			},
			{name: "opted out", given: []option{optedOutAgent, rules}, want: unenforced("AgentRuntime r", "label")},
			{name: "opted out, for an app team", given: []option{optedOutAgent, rules, asAppTeam}, want: unenforced("AgentRuntime r", "label")},
			{name: "required, with no label", given: []option{requiring("")}, want: unenforced("its Pods require", "kagenti.io/type")},
			{name: "the same, for an app team", given: []option{requiring(""), asAppTeam}, want: unenforced("its Pods require", "kagenti.io/type")},
			{
				name:  "required, for a tool with no label",
				given: []option{requiring(""), agentRuntime("r", 2020, withRules+", type: tool")},
				want:  unenforced("AgentRuntime r", "kagenti.io/type: tool"),
			},
			{
				name:  "required, and opted out",
				given: []option{requiring("kagenti.io/type: agent, kagenti.io/inject: disabled")},
				want:  unenforced("its Pods require", "label"),
			},
			{
				name:  "required, and tools are off",
				given: []option{requiring("kagenti.io/type: tool"), featureGates("injectTools: false")},
				want:  unenforced("its Pods require", "injectTools"),
			},
			{name: "no proxy", given: []option{proxylessAgent, rules}, want: unenforced("it has no proxy", "remove the label")},
			{name: "tools are off", given: []option{tool, rules, featureGates("injectTools: false")}, want: unenforced("tools", "injectTools")},
			{
				name: "an API group that the server does not read",
				given: []option{weatherAgent, object(`{apiVersion: agent.rossoctl.dev/v1alpha1, kind: AgentRuntime,
					metadata: {name: r, namespace: team1}, spec: {%s}}`, withRules)},
				want: unenforced("its API group", "rossoctl.enabled"),
			},
		},
	}.run(t)
}

func TestAnIgnoredAgentRuntimeWithAuthIsAnError(t *testing.T) {
	ignored := func(code codes.Code, message, fix string) []expected {
		return []expected{{code: code, severity: finding.Error, object: "AgentRuntime team1/r", message: message, fix: fix}}
	}
	rules := agentRuntime("r", 2020, withRules)
	runCases(t, runtimeTargetsCheck,
		checkCase{name: "no target", given: []option{rules}, want: ignored(codes.TargetMissing, "does not exist", "targetRef")},
		checkCase{
			name:  "no label",
			given: []option{rules, unlabelled("apps/v1", "Deployment")},
			want:  ignored(codes.TargetUnlabelled, "not injected", "label"),
		},
		checkCase{
			name:  "an older one",
			given: []option{rules, weatherAgent, agentRuntime("old", 2019, targetsWeather)},
			want:  ignored(codes.DuplicateRuntime, "the older old", "copy"),
		},
	)
}

func TestAPodWithoutItsRulesIsAnErrorWhateverTheVersion(t *testing.T) {
	late := func(f *fixture) {
		weatherPod("early", "{}")(f)
		edit(func(s *cluster.Snapshot) { agentstest.SetAuth(t, s, "inbound: {allow: []}") })(f)
	}
	outdated := expected{
		code: codes.RulesOutdated, severity: finding.Error, object: weather,
		message: "early allows any ServiceAccount of its namespace", fix: "rollout restart",
	}
	otherVersion := expected{code: codes.NotChecked, severity: finding.Skipped, object: ourRelease, message: "0.9.0", fix: "plugin"}
	runCases(t, runningPodsCheck,
		checkCase{name: "our version", given: []option{installed(), weatherAgent, late}, want: []expected{outdated}},
		checkCase{name: "another", given: []option{installed(), weatherAgent, late, olderChart}, want: []expected{outdated, otherVersion}},
	)
}
