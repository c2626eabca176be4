package validate

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRulesAndRoutesAreSoundUnderBuiltin(t *testing.T) {
	t.Parallel()
	assert.Empty(t, allFindings(t, withIssuer(goodIssuer, `tokenURL: 'https://a.example/token', identity: kubernetes,
    noTokenPolicy: allow, audiences: [playground], preserveHost: true, corsPreflight: true,
    allow: [{clients: [planner]}, {scopes: [tools], claims: {realm_access.roles: [admin]}}],
    routes: [{host: tool, targetAudience: team1/tool, tls: true}]`, "")))
}

func TestMistakesInRules(t *testing.T) {
	t.Parallel()
	rules := func(list string) string { return withIssuer(goodIssuer, "allow: "+list, "") }
	sound := rules("[{clients: [a]}]")
	runFixCases(t, []fixCase{
		{
			name:     "an override lifts them",
			faulty:   withOverride("auth: {allow: []}"),
			fixed:    withOverride("auth: {allow: [{clients: [a]}]}"),
			want:     "warning rules-lifted defaults.overrides.0.auth.allow",
			wantText: "lets every valid token in",
		},
		{
			name:     "a misspelt field",
			faulty:   rules("[{client: [a]}]"),
			fixed:    sound,
			want:     "error unknown-value defaults.auth.allow.0.client",
			wantText: "did you mean clients?",
		},
		{
			name:     "an empty field",
			faulty:   rules("[{clients: [], subjects: [a]}]"),
			fixed:    sound,
			want:     "error invalid-value defaults.auth.allow.0.clients",
			wantText: "it is empty",
		},
		{
			name:     "no token of the cluster can match",
			faulty:   "defaults: {auth: {allow: [{clients: [a]}]}, overrides: [{name: a, namespaces: [a], auth: {preserveHost: true}}]}",
			fixed:    sound,
			want:     "warning setting-ignored defaults.auth",
			wantText: "no rule in defaults.auth.allow can match",
			fullRun:  true,
		},
		{
			name:     "a route to the API server's audience",
			faulty:   "defaults: {overrides: [{name: a, namespaces: [a], auth: {routes: [{host: a, targetAudience: kubernetes.default.svc}]}}]}",
			fixed:    "defaults: {overrides: [{name: a, namespaces: [a], auth: {routes: [{host: a, targetAudience: a/a}]}}]}",
			want:     "warning setting-unsupported defaults.overrides.0",
			wantText: "is refused",
			fullRun:  true,
		},
		{
			name:     "auth twice",
			faulty:   "defaults: {auth: {allow: [{serviceAccounts: [a/b]}]}, auth: {preserveHost: true}}",
			fixed:    sound,
			want:     "error no-effect defaults.auth",
			wantText: "appears again",
			fullRun:  true,
		},
		{
			name:     "defaults twice",
			faulty:   "{defaults: {auth: {allow: [{serviceAccounts: [a/b]}]}}, defaults: {}}",
			fixed:    sound,
			want:     "error no-effect defaults",
			wantText: "appears again",
			fullRun:  true,
		},
		{
			name:     "an AgentRuntime's inbound",
			faulty:   withIssuer(goodIssuer, "inbound: {allow: [{clients: [a]}]}", ""),
			fixed:    sound,
			want:     "error unknown-value defaults.auth.inbound",
			wantText: "move its fields up one level",
		},
		{
			name:     "a field twice in one rule",
			faulty:   rules("[{clients: [a], clients: [b]}]"),
			fixed:    sound,
			want:     "error no-effect defaults.auth.allow.0.clients",
			wantText: "appears again",
			fullRun:  true,
		},
	})
}

func TestARouteInAnAgentRuntimesForm(t *testing.T) {
	t.Parallel()
	fixes := map[string]string{}
	for _, f := range allFindings(t, "defaults: {auth: {routes: [{destination: {host: tool}, audiences: [team1/tool]}]}}") {
		fixes[f.Object] = f.Fix
	}
	assert.Contains(t, fixes["defaults.auth.routes.0.audiences"], "write targetAudience")
	assert.Contains(t, fixes["defaults.auth.routes.0.destination"], "write host")
}
