package agents

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestAuth(t *testing.T) {
	rules := AgentRuntime("r", 2020, WithRules)
	misspelt := AgentRuntime("r", 2020, TargetsWeather+", auth: {inbound: {alow: []}}")
	unenforced := func(cause, fix string) []Expected {
		return []Expected{{Code: codes.AuthUnenforced, Severity: finding.Error, Object: Weather, Message: cause, Fix: fix}}
	}
	tool := Object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: weather, namespace: team1},
		spec: {template: {metadata: {labels: {kagenti.io/type: tool}}, spec: {containers: [{name: app}]}}}}`)
	requiring := func(labels string) Option {
		return Object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: weather, namespace: team1},
			spec: {template: {metadata: {labels: {%s}, annotations: {%s}}, spec: {containers: [{name: app}]}}}}`, labels, RequiresAuth)
	}
	asAppTeam := Edit(func(s *cluster.Snapshot) { s.ConfigIsUnknown = true })

	Table{
		Check:          authCheck,
		Base:           []Option{Installed()},
		SkippedWithout: EveryAgentSource,
		Cases: []Case{
			{Name: "required rules", Given: []Option{GuardedAgent, rules}},
			{Name: "no auth", Given: []Option{WeatherAgent, AgentRuntime("r", 2020, TargetsWeather)}, NoEvidence: "no AgentRuntime has auth"},
			{Name: "auth without rules", Given: []Option{WeatherAgent, AgentRuntime("r", 2020, TargetsWeather+", auth: {inbound: {openPaths: []}}")}},
			{
				Name:  "rules that are not required",
				Given: []Option{WeatherAgent, rules},
				Want: []Expected{{
					Code: codes.AuthNotRequired, Severity: finding.Warning, Object: Weather, Message: "starts without the rules",
					Fix: `patch deployment.apps weather --type=merge -p '{"spec":{"template":{"metadata":{"annotations":{"kagenti.io/require-auth":"true"}}}}}'`,
				}},
			},
			{
				Name:  "invalid",
				Given: []Option{GuardedAgent, misspelt},
				Want:  []Expected{{Code: codes.InvalidAuth, Severity: finding.Error, Object: Weather, Message: "inbound.alow", Fix: "correct"}},
			},
			{
				Name:  "invalid, with no agent",
				Given: []Option{misspelt},
				Want: []Expected{{
					Code: codes.InvalidAuth, Severity: finding.Error, Object: "AgentRuntime team1/r", Message: "inbound.alow", Fix: "correct",
				}},
			},
			{
				Name:  "it loses",
				Given: []Option{WeatherAgent, AgentRuntime("old", 2019, TargetsWeather), rules},
				Want:  []Expected{{Code: codes.AuthIgnored, Severity: finding.Error, Object: Weather, Message: "old applies instead", Fix: "move"}},
			},
			{Name: "opted out", Given: []Option{OptedOutAgent, rules}, Want: unenforced("AgentRuntime r", "label")},
			{Name: "opted out, for an app team", Given: []Option{OptedOutAgent, rules, asAppTeam}, Want: unenforced("AgentRuntime r", "label")},
			{Name: "required, with no label", Given: []Option{requiring("")}, Want: unenforced("its Pods require", "kagenti.io/type")},
			{Name: "the same, for an app team", Given: []Option{requiring(""), asAppTeam}, Want: unenforced("its Pods require", "kagenti.io/type")},
			{
				Name:  "required, for a tool with no label",
				Given: []Option{requiring(""), AgentRuntime("r", 2020, WithRules+", type: tool")},
				Want:  unenforced("AgentRuntime r", "kagenti.io/type: tool"),
			},
			{
				Name:  "required, and opted out",
				Given: []Option{requiring("kagenti.io/type: agent, kagenti.io/inject: disabled")},
				Want:  unenforced("its Pods require", "label"),
			},
			{
				Name:  "required, and tools are off",
				Given: []Option{requiring("kagenti.io/type: tool"), FeatureGates("injectTools: false")},
				Want:  unenforced("its Pods require", "injectTools"),
			},
			{Name: "no proxy", Given: []Option{ProxylessAgent, rules}, Want: unenforced("it has no proxy", "remove the label")},
			{Name: "tools are off", Given: []Option{tool, rules, FeatureGates("injectTools: false")}, Want: unenforced("tools", "injectTools")},
			{
				Name: "an API group that the server does not read",
				Given: []Option{WeatherAgent, Object(`{apiVersion: agent.rossoctl.dev/v1alpha1, kind: AgentRuntime,
					metadata: {name: r, namespace: team1}, spec: {%s}}`, WithRules)},
				Want: unenforced("its API group", "rossoctl.enabled"),
			},
		},
	}.Run(t)
}

func TestAnIgnoredAgentRuntimeWithAuthIsAnError(t *testing.T) {
	ignored := func(code codes.Code, message, fix string) []Expected {
		return []Expected{{Code: code, Severity: finding.Error, Object: "AgentRuntime team1/r", Message: message, Fix: fix}}
	}
	rules := AgentRuntime("r", 2020, WithRules)
	RunCases(t, runtimeTargetsCheck,
		Case{Name: "no target", Given: []Option{rules}, Want: ignored(codes.TargetMissing, "does not exist", "targetRef")},
		Case{
			Name:  "no label",
			Given: []Option{rules, unlabelled("apps/v1", "Deployment")},
			Want:  ignored(codes.TargetUnlabelled, "not injected", "label"),
		},
		Case{
			Name:  "an older one",
			Given: []Option{rules, WeatherAgent, AgentRuntime("old", 2019, TargetsWeather)},
			Want:  ignored(codes.DuplicateRuntime, "the older old", "copy"),
		},
	)
}

func TestAPodWithoutItsRulesIsAnErrorWhateverTheVersion(t *testing.T) {
	late := func(f *Fixture) {
		weatherPod("early", "{}")(f)
		Edit(func(s *cluster.Snapshot) { agentstest.SetAuth(t, s, "inbound: {allow: []}") })(f)
	}
	outdated := Expected{
		Code: codes.RulesOutdated, Severity: finding.Error, Object: Weather,
		Message: "early allows any ServiceAccount of its namespace", Fix: "rollout restart",
	}
	otherVersion := Expected{Code: codes.NotChecked, Severity: finding.Skipped, Object: OurRelease, Message: "0.9.0", Fix: "plugin"}
	RunCases(t, runningPodsCheck,
		Case{Name: "our version", Given: []Option{Installed(), WeatherAgent, late}, Want: []Expected{outdated}},
		Case{Name: "another", Given: []Option{Installed(), WeatherAgent, late, OlderChart}, Want: []Expected{outdated, otherVersion}},
	)
}
