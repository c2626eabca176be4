package agents_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

const keycloak = "auth: {issuer: 'https://keycloak.example/realms/a'}"

func allow(rules string) string {
	return "inbound: {allow: [" + rules + "]}"
}

func TestWhatAChangeOfRulesLoses(t *testing.T) {
	const own, foreign = "system:serviceaccount:team1:a", "system:serviceaccount:team2:a"
	tests := map[string]struct{ config, before, now, want string }{
		"first rules":       {keycloak, "", allow("{clients: [a]}"), ""},
		"no rules left":     {keycloak, allow("{clients: [a]}"), "", "rules-loosened (any valid token)"},
		"a client less":     {keycloak, allow("{clients: [a, b]}"), allow("{clients: [a]}"), ""},
		"a client more":     {keycloak, allow("{clients: [a]}"), allow("{clients: [a, b]}"), "rules-loosened (clients a or b)"},
		"a rule more":       {keycloak, allow("{clients: [a]}"), allow("{clients: [a]}, {subjects: [b]}"), "rules-loosened (subjects b)"},
		"a field more":      {keycloak, allow("{clients: [a]}"), allow("{clients: [a], subjects: [b]}"), ""},
		"a subject less":    {keycloak, allow("{clients: [a], subjects: [b]}"), allow("{clients: [a]}"), "rules-loosened (clients a)"},
		"a scope more":      {keycloak, allow("{scopes: [a]}"), allow("{scopes: [a, b]}"), ""},
		"a scope less":      {keycloak, allow("{scopes: [a, b]}"), allow("{scopes: [a]}"), "rules-loosened (scopes a)"},
		"a role less":       {keycloak, allow("{claims: {r: [a, b]}}"), allow("{claims: {r: [a]}}"), ""},
		"another claim":     {keycloak, allow("{claims: {r: [a]}}"), allow("{claims: {s: [a]}}"), "rules-loosened (claim s a)"},
		"to nobody":         {keycloak, allow("{clients: [a]}"), allow(""), ""},
		"from nobody":       {keycloak, allow(""), allow("{clients: [a]}"), "rules-loosened (clients a)"},
		"an own account":    {"", "", allow("{serviceAccounts: [team1/a]}"), ""},
		"an own subject":    {"", "", allow("{subjects: [" + own + "]}"), ""},
		"a foreign subject": {"", "", allow("{subjects: [" + own + ", " + foreign + "]}"), "rules-loosened (subjects " + own + " or " + foreign + ")"},
		"a plain subject":   {"", "", allow("{subjects: [team1/a]}"), "rules-loosened (subjects team1/a)"},
		"to its subject":    {"", allow("{serviceAccounts: [team2/a]}"), allow("{subjects: [" + foreign + "]}"), ""},
		"to a namesake":     {keycloak, allow("{serviceAccounts: [team1/a]}"), allow("{subjects: [" + own + "]}"), "rules-loosened (subjects " + own + ")"},
		"another namespace": {"", "", allow("{serviceAccounts: [team2/a]}"), "rules-loosened (serviceAccounts team2/a)"},
		"to the namespace":  {"", allow("{serviceAccounts: [team1/a]}"), "", "rules-loosened (serviceAccounts team1/*)"},
		"an audience more":  {keycloak, "", "inbound: {audiences: [a]}", "audience-added (a)"},
		"an audience less":  {keycloak, "inbound: {audiences: [a]}", "", ""},
		"a public URL":      {keycloak, "", "inbound: {publicURL: 'https://a.example'}", "audience-added (https://a.example)"},
		"an open path":      {keycloak, "", "inbound: {openPaths: [/admin]}", "paths-open (/admin)"},
		"upstream's proxy":  {keycloak + ", profile: proxy-sidecar", "", "inbound: {audiences: [a]}", "audience-added (a)"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			agent := agents.New(agentstest.WithAuth(t, test.config, test.before, test.now), agentstest.Version).All()[0]
			require.Empty(t, agent.Refusal())
			assert.Len(t, agent.Stale(), 1)
			assert.Equal(t, test.want, agent.LostWith(agent.Next.Pod).Reasons())
		})
	}
}

func TestAPodWithOtherRules(t *testing.T) {
	tests := map[string]struct {
		before, now    string
		wantProtection string
		// wantFix is empty if the Pod has the current rules.
		wantFix string
	}{
		"the same":         {allow("{clients: [a]}"), allow("{clients: [a]}"), "full", ""},
		"another order":    {allow("{clients: [a]}, {clients: [b]}"), allow("{clients: [b]}, {clients: [a]}"), "full", ""},
		"none":             {"", allow("{clients: [a]}"), "partial: rules-outdated", "rollout restart"},
		"none for nobody":  {"", allow(""), "partial: rules-outdated", "rollout restart"},
		"alike as text":    {allow("{clients: [a, b]}"), allow("{clients: [a or b]}"), "partial: rules-outdated", "--allow-less-protection"},
		"stricter ones":    {allow("{clients: [a]}"), "", "full", "--allow-less-protection"},
		"an audience less": {"inbound: {audiences: [a]}", "", "partial: rules-outdated", "rollout restart"},
		"an audience more": {"", "inbound: {audiences: [a]}", "full", ""},
		"paths closed":     {"", "inbound: {openPaths: []}", "partial: rules-outdated", "rollout restart"},
		"paths widened":    {"inbound: {openPaths: [/healthz, /.well-known/*]}", "", "full", ""},
		"another path":     {"", "inbound: {openPaths: [/a]}", "partial: rules-outdated, paths-open (/a)", "--allow-less-protection"},
		"invalid ones now": {"", "inbound: {alow: []}", "unknown: auth-unusable", ""},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			agent := agents.New(agentstest.WithAuth(t, keycloak, test.before, test.now), agentstest.Version).All()[0]
			assert.Equal(t, test.wantProtection, agent.Protection.String())

			found := agent.OtherRulesFindings(agent.RestartFix)
			if test.wantFix == "" {
				assert.Empty(t, found)
				return
			}
			require.Len(t, found, 1)
			assert.Equal(t, finding.Error, found[0].Severity)
			assert.Contains(t, found[0].Fix, test.wantFix)
			assert.Len(t, agent.PodsIn(agents.Outdated), 1)
		})
	}
}

func TestRulesOfTheValuesAreComparedOnlyIfThoseAreKnown(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{})
	agentstest.Configure(t, s, "auth: {allow: [{serviceAccounts: [team1/a]}]}", "")
	assert.True(t, agents.New(s, agentstest.Version).All()[0].Pods[0].HasOtherRules())

	s.ConfigIsUnknown = true
	assert.False(t, agents.New(s, agentstest.Version).All()[0].Pods[0].HasOtherRules())

	agentstest.SetAuth(t, s, allow(""))
	assert.True(t, agents.New(s, agentstest.Version).All()[0].Pods[0].HasOtherRules(), "an AgentRuntime's need no values")
}

func TestRulesAndRoutesAreOneChangeEach(t *testing.T) {
	now := allow("{serviceAccounts: [team1/a]}, {subjects: [b]}") + ", outbound: [{destination: {host: tool}, audiences: [team1/tool]}]"
	var texts []string
	for _, change := range agents.New(agentstest.WithAuth(t, "", "", now), agentstest.Version).All()[0].Changes() {
		texts = append(texts, change.String())
	}
	assert.Equal(t, []string{
		"proxy configuration allow: no rules -> serviceAccounts team1/a; subjects b",
		"proxy configuration outbound.noTokenPolicy: none -> deny",
		"proxy configuration outbound.port: none -> 15123",
		"proxy configuration routes: none -> tool: audience team1/tool",
	}, texts)
}

func TestTheFindingNamesWhatAPodStillAccepts(t *testing.T) {
	agent := agents.New(agentstest.WithAuth(t, "", "inbound: {audiences: [a], openPaths: [/b]}", "inbound: {openPaths: []}"), agentstest.Version).All()[0]
	assert.Contains(t, agent.OtherRulesFindings(agent.RestartFix)[0].Message, "still has audience a, open path /b")
}

func TestADeletedAgentRuntimeDrawsNoAdviceToRestart(t *testing.T) {
	for account, state := range map[string]string{
		"team1/planner": "keep out callers whom a new Pod would let in",
		"team2/planner": "let in callers whom a new Pod would keep out, and keep out others",
	} {
		s := agentstest.WithAuth(t, "", allow("{serviceAccounts: ["+account+"]}"), "")
		agent := agents.New(s, agentstest.Version).All()[0]

		found := agent.OtherRulesFindings(agent.RestartFix)[0]
		assert.Contains(t, found.Message, state)
		assert.Contains(t, found.Fix, "a restart would let more callers in")
		assert.Empty(t, found.Command)
		assert.NotContains(t, agent.Protection, agents.ReasonFor(codes.RulesOutdated))
	}
}

func TestAChangeOfProfileIsNoChangeOfRules(t *testing.T) {
	for before, now := range map[string]string{"builtin": "proxy-sidecar", "proxy-sidecar": "builtin"} {
		s := agentstest.Cluster(t, keycloak+", profile: "+before, agentstest.Agent{})
		agentstest.Configure(t, s, keycloak+", profile: "+now, "")
		pod := agents.New(s, agentstest.Version).All()[0].Pods[0]
		assert.Equal(t, agents.Outdated, pod.State)
		assert.False(t, pod.HasOtherRules(), before)
	}
}
