package inject_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/inject"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

const (
	requireAuth = `kagenti.io/require-auth: "true"`
	onlyPlanner = "inbound: {allow: [{clients: [planner]}]}"
)

// withAuth is the AgentRuntimes of a scenario in which one has that under spec.auth.
func withAuth(fields string) []string {
	return []string{runtimeFor("name: rules", "auth: {"+fields+"}")}
}

func TestAnAgentRuntimeReplacesEachInboundFieldOfTheValues(t *testing.T) {
	given := scenario{auth: testIssuer + `, publicURL: 'https://old.example', audiences: [old], preserveHost: true,
		allow: [{subjects: [old]}]`}
	ofValues := given.admit(t).builtinConfig(t)
	assert.Equal(t, []auth.Rule{{Subjects: []string{"old"}}}, ofValues.Allow)
	assert.Equal(t, []string{"team1/weather", "old", "https://old.example"}, ofValues.Audiences)

	given.runtimes = withAuth("inbound: {corsPreflight: true}")
	ofValues.CORSPreflight = true
	assert.Equal(t, ofValues, given.admit(t).builtinConfig(t), "the other fields stay")

	given.runtimes = []string{runtimeFor("name: rules", `identity: {allowedAudiences: [upstream]}, auth: {inbound: {
		publicURL: 'https://new.example/mcp', audiences: [$(new)], openPaths: [/metrics], preserveHost: false,
		allow: [{clients: [planner], claims: {realm_access.roles: [admin]}}]}}`)}
	got := given.admit(t).builtinConfig(t)
	assert.Equal(t, []auth.Rule{{Clients: []string{"planner"}, Claims: map[string][]string{"realm_access.roles": {"admin"}}}}, got.Allow)
	assert.Equal(t, []string{"team1/weather", "$(new)", "upstream", "https://new.example/mcp"}, got.Audiences)
	assert.Equal(t, "https://new.example/mcp", got.PublicURL)
	assert.Equal(t, proxyconfig.Paths{"/metrics"}, got.OpenPaths)
	assert.False(t, got.PreserveHost)
}

func TestAnEmptyAllowAdmitsNobodyOnlyInAnAgentRuntime(t *testing.T) {
	assert.Nil(t, scenario{auth: "allow: []"}.admit(t).builtinConfig(t).Allow)
	assert.Equal(t, []auth.Rule{}, scenario{runtimes: withAuth("inbound: {allow: []}")}.admit(t).builtinConfig(t).Allow)
}

func TestAChangeOfRulesReachesTheNextPodAndItsRevision(t *testing.T) {
	injector := scenario{}.injector(t)
	seen := map[string]bool{}
	for _, test := range []struct {
		runtimes  []string
		wantRules string
	}{
		{wantRules: "[]"},
		{runtimes: withAuth(onlyPlanner), wantRules: "[clients planner]"},
		{runtimes: withAuth("inbound: {allow: [{clients: [a, b], scopes: [c, d]}]}"), wantRules: "[clients a or b, and scopes c and d]"},
	} {
		given := scenario{runtimes: test.runtimes}
		pod := given.podJSON(t)
		got := withPatchApplied(t, pod, injector.Inject(given.request(t, pod)))
		assert.Equal(t, test.wantRules, fmt.Sprint(got.builtinConfig(t).Allow))
		assert.False(t, seen[got.Status.Revision])
		seen[got.Status.Revision] = true
	}
}

func TestARestoredPodGetsTheRulesOfToday(t *testing.T) {
	got := scenario{runtimes: withAuth(onlyPlanner)}.admitJSON(t, scenario{}.admit(t).encoded)
	assert.Len(t, got.builtinConfig(t).Allow, 1)
}

func TestAMistakeUnderAuthRefusesThePod(t *testing.T) {
	inbound := func(fields string) string { return "auth: {inbound: {" + fields + "}}" }
	rule := func(fields string) string { return inbound("allow: [{subjects: [a], " + fields + "}]") }
	route := func(fields string) string { return "auth: {outbound: [{" + fields + "}]}" }
	for spec, want := range map[string]string{
		"auth: null":                           "spec.auth: has no value",
		"auth: {}":                             "spec.auth: has no value",
		"auth: [a]":                            "spec.auth: a field has the wrong type",
		"Auth: {" + onlyPlanner + "}":          "spec.Auth: unknown key",
		onlyPlanner:                            "spec.inbound: unknown key",
		"authorization: {" + onlyPlanner + "}": "spec.authorization: holds inbound.allow",
		"identity: {auth: {" + onlyPlanner + "}}": "spec.identity: holds inbound.allow",
		"auth: {allow: []}":                       "spec.auth.allow: unknown key",
		"auth: {outbound: []}":                    "spec.auth.outbound: is empty",
		"identity: {allowedAudiences: ['']}":      "spec.identity.allowedAudiences[0]: is empty",

		inbound("Allow: []"):                "inbound.Allow: unknown key",
		inbound("allow: null"):              "inbound.allow: has no value; give it a rule, or write []",
		inbound("allow: [{}]"):              "inbound.allow[0]: has no value",
		inbound("openPaths: [metrics]"):     "inbound.openPaths[0]:",
		inbound("publicURL: 'https://a?b'"): "inbound.publicURL:",
		inbound("publicURL: tools.example"): "inbound.publicURL:",
		inbound("audiences: ['a ']"):        "inbound.audiences[0]:",

		rule("client: [a]"):              "allow[0].client: unknown key",
		rule("clients: a"):               "a field has the wrong type",
		rule("clients: null"):            "allow[0].clients: has no value",
		rule("clients: []"):              "allow[0].clients: is empty",
		rule("clients: ['']"):            "allow[0].clients[0]: has no value",
		rule("clients: ['*']"):           "is no wildcard here",
		rule("serviceAccounts: [a]"):     "write NAMESPACE/NAME",
		rule("serviceAccounts: ['*/a']"): "write NAMESPACE/NAME",
		rule("scopes: ['a b']"):          "is not one scope",
		rule("claims: {}"):               "allow[0].claims: has no value",
		rule("claims: {a: []}"):          "allow[0].claims.a: is empty",
		rule("claims: {a: null}"):        "allow[0].claims.a: has no value",

		rule("clients: [" + strings.Repeat("a,", 20000) + "a]"): "its limit is 64 KiB",

		route("audiences: [a]"):                                              "exactly one of host and hostRegex",
		route("destination: {host: a}"):                                      "outbound[0].audiences: is missing",
		route("destination: {host: 'a:80'}, audiences: [a]"):                 "with no scheme or port",
		route("destination: {hostRegex: '('}, audiences: [a]"):               "hostRegex: missing closing )",
		route("destination: {hostRegex: 'http://a.*'}, audiences: [a]"):      "would match no host",
		route("destination: {host: a}, action: pass"):                        "is not an action",
		route("destination: {host: a}, action: passthrough, audiences: [a]"): "passthrough would ignore",
	} {
		scenario{runtimes: []string{runtimeFor("name: rules", spec)}}.run(t, func(t *testing.T, given scenario) {
			got := given.admit(t)
			require.Equal(t, "invalid-auth", codesOf(got.Reasons))
			assert.Contains(t, got.Reasons[0].Cause, want)
		})
	}
}

func TestANullThatKubectlApplyRemovedRefusesThePod(t *testing.T) {
	appliedWith := func(rule string) admitted {
		manifest := `{"spec": {"auth": {"inbound": {"allow": [` + rule + `]}}}}`
		metadata := "name: rules, annotations: {kubectl.kubernetes.io/last-applied-configuration: '" + manifest + "'}"
		return scenario{runtimes: []string{runtimeFor(metadata, "auth: {"+onlyPlanner+"}")}}.admit(t)
	}
	got := appliedWith(`{"clients": ["planner"], "scopes": null}`)
	require.Equal(t, "invalid-auth", codesOf(got.Reasons))
	assert.Contains(t, got.Reasons[0].Cause, "allow[0].scopes: has no value in the manifest")
	assert.Equal(t, inject.Injected, appliedWith(`{"clients": ["planner"]}`).Outcome)
}

func TestAuthThatWouldNotApplyRefusesThePod(t *testing.T) {
	const (
		older = "name: older, creationTimestamp: '2026-01-01T00:00:00Z'"
		newer = "name: newer, creationTimestamp: '2026-01-02T00:00:00Z'"
		rules = "auth: {" + onlyPlanner + "}"
		owned = `{"metadata": {"name": "weather", "labels": {"kagenti.io/type": "agent"},
			"ownerReferences": [{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "top", "controller": true}]},
			"spec": {"containers": [{"name": "app", "image": "app"}]}}`
		ofOwner = "{metadata: {name: top}, spec: {targetRef: {apiVersion: apps/v1, kind: StatefulSet, name: top}}}"
	)
	assert.Equal(t, "auth-ignored", codesOf(scenario{runtimes: []string{runtimeFor(older, ""), runtimeFor(newer, rules)}}.admit(t).Reasons))
	assert.Equal(t, "auth-ignored", codesOf(scenario{runtimes: []string{runtimeFor(older, ""), runtimeFor(newer, "auth: 1")}}.admit(t).Reasons))
	assert.Equal(t, "auth-ignored", codesOf(scenario{runtimes: []string{ofOwner, runtimeFor(older, rules)}}.admitJSON(t, []byte(owned)).Reasons))

	got := scenario{runtimes: []string{runtimeFor(older, rules), runtimeFor(newer, "")}}.admit(t)
	assert.Equal(t, "duplicate-agent-runtime", codesOf(got.Warnings))
	assert.Len(t, got.builtinConfig(t).Allow, 1)
}

func TestRequireAuthHoldsAPodUntilItsAgentRuntimeHasAuth(t *testing.T) {
	for want, given := range map[string]scenario{
		"no AgentRuntime targets Pod/weather yet": {annotations: requireAuth},
		"AgentRuntime plain has no spec.auth":     {annotations: requireAuth, runtimes: []string{runtimeFor("name: plain", "")}},
		"turns off the proxy":                     {annotations: requireAuth, labels: noProxy, runtimes: withAuth(onlyPlanner)},
		"annotation rossoctl.io/require-auth":     {annotations: `rossoctl.io/require-auth: "true"`, config: "rossoctl: {enabled: true}"},
	} {
		got := given.admit(t)
		require.Equal(t, "auth-missing", codesOf(got.Reasons), want)
		assert.Contains(t, got.Reasons[0].Cause, want)
	}
	assert.Equal(t, "invalid-annotation", codesOf(scenario{annotations: "kagenti.io/require-auth: always"}.admit(t).Reasons))

	got := scenario{annotations: requireAuth, runtimes: withAuth(onlyPlanner)}.admit(t)
	assert.Equal(t, inject.Injected, got.Outcome)
	assert.Empty(t, got.Warnings)
}

func TestAPodWithAnAuthVersionWaitsForThatVersionOfItsRules(t *testing.T) {
	admitUnder := func(metadata string) admitted {
		runtimes := []string{runtimeFor(metadata, "auth: {"+onlyPlanner+"}")}
		return scenario{annotations: requireAuth + ", kagenti.io/auth-version: new", runtimes: runtimes}.admit(t)
	}
	assert.Equal(t, "auth-missing", codesOf(admitUnder("name: rules").Reasons))
	assert.Equal(t, "auth-missing", codesOf(admitUnder("name: rules, annotations: {kagenti.io/auth-version: old}").Reasons))

	got := admitUnder("name: rules, annotations: {kagenti.io/auth-version: new}")
	assert.Equal(t, inject.Injected, got.Outcome)
	assert.Empty(t, got.Warnings)
}

func TestUpstreamsProxyRefusesByNameWhatItCannotHonour(t *testing.T) {
	for fields, want := range map[string]string{
		onlyPlanner:                         "auth.inbound.allow of AgentRuntime rules",
		"inbound: {allow: []}":              "auth.inbound.allow of AgentRuntime rules",
		"inbound: {openPaths: []}":          "auth.inbound.openPaths",
		"inbound: {publicURL: 'https://a'}": "auth.inbound.publicURL",
		"outbound: [{destination: {host: a}, audiences: [a], tls: true}]": "auth.outbound",
		"outbound: [{destination: {host: a}, audiences: [a, b]}]":         "auth.outbound",
		"outbound: [{destination: {hostRegex: a}, audiences: [a]}]":       "auth.outbound",
	} {
		got := scenario{profile: proxySidecar, annotations: operatorSecret, runtimes: withAuth(fields)}.admit(t)
		require.Equal(t, "setting-unsupported", codesOf(got.Reasons), fields)
		assert.Contains(t, got.Reasons[0].Cause, "cannot honour "+want)
	}

	runtimes := withAuth("inbound: {audiences: [more]}, outbound: [{destination: {host: Tool}, audiences: [t], scopes: [a, b]}]")
	file := scenario{profile: proxySidecar, annotations: operatorSecret, runtimes: runtimes}.admit(t).proxyConfig(t)
	assert.Contains(t, file, `"audience_file":"/shared/client-id.txt","allowed_audiences":["more"]`)
	assert.Contains(t, file, `{"host":"tool","target_audience":"t","token_scopes":"a b"}`)
}

func TestRulesThatNoTokenOfTheIssuerCanMatchDrawAWarning(t *testing.T) {
	for _, test := range []struct{ issuer, rules, want string }{
		{issuer: noIssuer, rules: "{clients: [planner]}", want: "setting-ignored"},
		{issuer: noIssuer, rules: "{subjects: [team1/planner]}", want: "setting-ignored"},
		{issuer: noIssuer, rules: "{subjects: ['system:serviceaccount:team1:planner']}"},
		{issuer: noIssuer, rules: "{clients: [planner]}, {serviceAccounts: [team1/planner]}"},
		{issuer: testIssuer, rules: "{serviceAccounts: [team1/planner]}", want: "setting-ignored"},
		{issuer: "issuer: 'https://cluster.example'", rules: "{serviceAccounts: [team1/planner]}"},
	} {
		got := scenario{auth: test.issuer, runtimes: withAuth("inbound: {allow: [" + test.rules + "]}")}.admit(t)
		assert.Equal(t, test.want, codesOf(got.Warnings), test)
	}
}

func TestRequiredAuthWhoseRulesWereDroppedDrawsAWarning(t *testing.T) {
	given := scenario{annotations: requireAuth, runtimes: withAuth("inbound: {openPaths: []}")}
	assert.Equal(t, "no-rules", codesOf(given.admit(t).Warnings))

	given.auth = "allow: [{serviceAccounts: [team1/a]}]"
	assert.Empty(t, given.admit(t).Warnings, "the values have rules")
}

func TestExplainNamesTheSourceOfEachRuleAndRoute(t *testing.T) {
	given := scenario{
		auth:        testIssuer + ", audiences: [more], identity: kubernetes, routes: [{host: a, action: passthrough}]",
		annotations: requireAuth,
		runtimes:    withAuth(onlyPlanner + ", outbound: [{destination: {host: b}, audiences: [c], tls: true}]"),
	}
	assert.Subset(t, given.injector(t).Explain(given.request(t, given.podJSON(t))), []inject.Setting{
		{Name: "requires auth", Value: "true", Source: "annotation kagenti.io/require-auth"},
		{Name: "further audience", Value: "more", Source: "config.yaml"},
		{Name: "allow", Value: "clients planner", Source: "AgentRuntime rules"},
		{Name: "route", Value: "b: audience c, over TLS", Source: "AgentRuntime rules"},
		{Name: "route", Value: "a: passthrough", Source: "config.yaml"},
		{Name: "identity", Value: "kubernetes", Source: "config.yaml"},
	})
}
