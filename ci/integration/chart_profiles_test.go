package integration

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// someCertificate returns a certificate as PEM.
func someCertificate() string {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// overridesFor returns the key overrides, with one entry for namespace team1 for each of the YAML fields.
func overridesFor(entries ...string) string {
	var overrides []string
	for i, fields := range entries {
		overrides = append(overrides, fmt.Sprintf("{name: o%d, namespaces: [team1], %s}", i, fields))
	}
	return "overrides: [" + strings.Join(overrides, ", ") + "]"
}

// What a profile cannot honour is written twice, in the chart and in the engine. Both must name the same key.
func TestHelmRefusesWhatTheServerWouldRefuseOfAProfile(t *testing.T) {
	t.Parallel()
	const (
		sidecar = "profile: proxy-sidecar"
		mtls    = "auth: {mtls: strict}"
		tierA   = "selector: {matchLabels: {tier: a}}, "
		tierB   = "selector: {matchLabels: {tier: b}}, "
		zoneA   = "selector: {matchLabels: {zone: a}}, "
		inA     = "selector: {matchExpressions: [{key: tier, operator: In, values: [a]}]}, "
		noPaths = "auth: {openPaths: []}"
	)
	withBundle := func(bundle string) string { return fmt.Sprintf("auth: {caBundle: %q}", bundle) }
	withMemory := func(limit string) string {
		return "resources: {authbridgeProxy: {requests: {memory: 1Mi}, limits: {memory: " + limit + "}}}"
	}
	const memoryKey = "resources.authbridgeProxy.limits.memory"
	certificate := someCertificate()
	privateKey := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("secret")}))

	tests := []struct {
		name     string
		defaults string
		// wantKey is empty for settings that are accepted.
		wantKey string
	}{
		{name: "spiffe", defaults: "profile: builtin, auth: {identity: spiffe}", wantKey: "auth.identity"},
		{name: "mTLS", defaults: "auth: {mtls: permissive}", wantKey: "auth.mtls"},
		{name: "a CA", defaults: sidecar + ", " + withBundle(certificate), wantKey: "auth.caBundle"},
		{name: "open paths", defaults: sidecar + ", " + noPaths, wantKey: "auth.openPaths"},
		{name: "a health port", defaults: sidecar + ", proxy: {healthPort: 9000}", wantKey: "proxy.healthPort"},
		{name: "rules", defaults: sidecar + ", auth: {allow: [{clients: [a]}]}", wantKey: "auth.allow"},
		{name: "a public URL", defaults: sidecar + ", auth: {publicURL: 'https://a.example'}", wantKey: "auth.publicURL"},
		{name: "the caller's Host", defaults: sidecar + ", auth: {preserveHost: true}", wantKey: "auth.preserveHost"},
		{name: "preflights", defaults: sidecar + ", auth: {corsPreflight: true}", wantKey: "auth.corsPreflight"},
		{name: "a ServiceAccount's login", defaults: sidecar + ", auth: {issuer: 'https://a.example', identity: kubernetes}", wantKey: "auth.identity"},
		{name: "a route with TLS", defaults: sidecar + ", auth: {routes: [{host: a, targetAudience: a, tls: true}]}", wantKey: "auth.routes"},
		{
			name: "all that builtin honours",
			defaults: fmt.Sprintf(`proxy: {healthPort: 9000}, auth: {caBundle: %q, openPaths: [], audiences: [a], allow: [{clients: [a]}],
				publicURL: 'https://a.example/mcp', preserveHost: true, corsPreflight: true, issuer: 'https://a.example',
				identity: kubernetes, noTokenPolicy: allow, routes: [{host: a, targetAudience: a, tls: true}]}`, certificate),
		},
		{
			name: "all that proxy-sidecar honours",
			defaults: sidecar + `, auth: {audiences: [a], routes: [{host: a, targetAudience: a, tls: false}],
				noTokenPolicy: allow, identity: spiffe, mtls: strict}`,
		},

		{name: "a login without an issuer", defaults: "auth: {identity: kubernetes}", wantKey: "auth.identity"},
		{name: "a route without an audience", defaults: "auth: {routes: [{host: a}]}", wantKey: "auth.routes[0].targetAudience"},
		{name: "which passes the token through", defaults: "auth: {routes: [{host: a, action: passthrough}]}"},
		{name: "inherited rules", defaults: "auth: {allow: [{clients: [a]}]}, " + overridesFor(sidecar), wantKey: "overrides[0].auth.allow"},

		{name: "the fixed paths in another order", defaults: sidecar + ", auth: {openPaths: [/livez, /.well-known/**, /readyz, /healthz]}"},
		{name: "patterns", defaults: "auth: {openPaths: [/, '/v[0-9]/*.json', '/a?/**']}"},
		{name: "a path that is not canonical", defaults: "auth: {openPaths: [/a, /a/../b]}", wantKey: "auth.openPaths[1]"},
		{name: "an encoded path", defaults: "auth: {openPaths: [/a%20b]}", wantKey: "auth.openPaths[0]"},

		{name: "the least memory", defaults: withMemory(fmt.Sprint(proxyconfig.MinMemoryLimit))},
		{name: "a byte less", defaults: withMemory(fmt.Sprint(proxyconfig.MinMemoryLimit - 1)), wantKey: memoryKey},
		{name: "too little in an override", defaults: overridesFor(withMemory("24M")), wantKey: "overrides[0]." + memoryKey},
		{name: "no memory limit", defaults: withMemory("null")},
		{name: "little memory for proxy-sidecar", defaults: sidecar + ", " + withMemory("16Mi")},
		{
			name:     "and no limits for builtin",
			defaults: sidecar + ", " + withMemory("16Mi") + ", " + overridesFor("profile: builtin, resources: {authbridgeProxy: {limits: null}}"),
		},

		{name: "a file's name as the CA", defaults: withBundle("ca.crt"), wantKey: "auth.caBundle"},
		{name: "a CA with its key", defaults: withBundle(certificate + privateKey), wantKey: "auth.caBundle"},
		{name: "too many CAs", defaults: withBundle(strings.Repeat(certificate, 1+64<<10/len(certificate))), wantKey: "auth.caBundle"},

		{name: "in an override", defaults: overridesFor(mtls), wantKey: "overrides[0].auth.mtls"},
		{name: "an override with its own profile", defaults: overridesFor(sidecar + ", " + mtls)},
		{name: "inherited", defaults: sidecar + ", " + mtls + ", " + overridesFor("profile: ''"), wantKey: "overrides[0].auth.mtls"},
		{name: "inherited and turned off", defaults: sidecar + ", " + mtls + ", " + overridesFor("profile: builtin, auth: {mtls: disabled}")},
		{name: "the profile of an earlier override", defaults: overridesFor(sidecar, tierA+mtls)},
		{name: "which selects only some Pods", defaults: overridesFor(tierA+sidecar, mtls), wantKey: "overrides[1].auth.mtls"},
		{
			name:     "which is for another namespace",
			defaults: fmt.Sprintf("overrides: [{name: a, namespaces: [a], %s}, {name: b, namespaces: [a, b], %s}]", sidecar, mtls),
			wantKey:  "overrides[1].auth.mtls",
		},
		{name: "selectors that overlap", defaults: overridesFor(tierA+sidecar, zoneA+noPaths), wantKey: "overrides[1].auth.openPaths"},
		{name: "selectors that exclude each other", defaults: overridesFor(tierA+sidecar, tierB+noPaths)},
		{name: "an expression that excludes a selector", defaults: overridesFor(inA+sidecar, tierB+noPaths)},
		{name: "an expression under no selector", defaults: overridesFor(inA+sidecar, noPaths), wantKey: "overrides[1].auth.openPaths"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			defaults := "{" + test.defaults + "}"
			_, serverErr := config.Parse([]byte(defaults))
			if test.wantKey == "" {
				require.NoError(t, serverErr)
			} else {
				require.ErrorContains(t, serverErr, test.wantKey+":")
			}

			for _, helm := range supportedHelmVersions {
				output := render(t, helm, "defaults: "+defaults)
				if test.wantKey == "" {
					assert.NoError(t, output.Err, helm.Bundle)
				} else {
					assert.Contains(t, output.Stderr, "): defaults."+test.wantKey+" ", helm.Bundle)
					assert.NotContains(t, output.Stderr, "PRIVATE KEY", helm.Bundle)
				}
			}
		})
	}
}

// The schema and the engine each judge a rule. One that both let through by mistake would let callers in.
func TestHelmAndTheServerAgreeOnTheValuesOfAuth(t *testing.T) {
	t.Parallel()
	valid := []string{
		"allow: [{clients: ['a*b', é], subjects: [a b]}, {serviceAccounts: [a/b.c, d/*]}]",
		"allow: [{scopes: ['a:b/c'], claims: {'https://example.com/roles': ['true', '*']}}]",
		"audiences: [a, 'https://a.example/$(X)']",
		"routes: [{host: A.b, targetAudience: a, tokenScopes: ' a  b'}, {host: '*', targetAudience: '', action: passthrough}]",
		"publicURL: 'http://[::1]:8000/a%2Fb/'",
	}
	invalid := []string{
		"allow: null", "allow: {clients: [a]}", "allow: [null]", "allow: [{}]", "allow: [{client: [a]}]",
		"allow: [{scopes: [a], clients: null}]", "allow: [{scopes: [a], clients: []}]", "allow: [{clients: [null]}]",
		"allow: [{clients: ['']}]", "allow: [{clients: ['a*']}]", `allow: [{subjects: ["a\u00a0"]}]`, `allow: [{subjects: ["a\tb"]}]`,
		"allow: [{serviceAccounts: [a]}]", "allow: [{serviceAccounts: ['*/*']}]", "allow: [{scopes: [a b]}]",
		"allow: [{scopes: [a], claims: null}]", "allow: [{claims: {}}]", "allow: [{claims: {a: [b], c: null}}]",
		"allow: [{claims: {a: []}}]", "allow: [{claims: {a: b}}]", "allow: [{claims: {a: [true]}}]", "allow: [{claims: {'': [a]}}]",
		"audiences: ['']", "audiences: [' a']",
		"publicURL: a.example", "publicURL: 'https://a.example/?b'", "publicURL: 'https://a.example/é'", "publicURL: 'https://a@b.example'",
		"routes: [{host: a, targetAudience: ' a'}]", `routes: [{host: a, targetAudience: a, tokenScopes: 'a"b'}]`,
		`audience: "a\tb"`, "routes: [{host: 'a:80', targetAudience: a}]",
	}
	for _, fields := range slices.Concat(valid, invalid) {
		wantValid := slices.Contains(valid, fields)
		for _, defaults := range []string{"{auth: {" + fields + "}}", "{" + overridesFor("auth: {"+fields+"}") + "}"} {
			_, err := config.Parse([]byte(defaults))
			assert.Equal(t, wantValid, err == nil, "the server on %s: %v", defaults, err)
			for _, helm := range supportedHelmVersions {
				err := render(t, helm, "defaults: "+defaults).Err
				assert.Equal(t, wantValid, err == nil, "%s on %s: %v", helm.Bundle, defaults, err)
			}
		}
	}
}

// Helm drops a null before the chart sees it, together with the value below it.
func TestANullDoesNotRemoveTheRulesOfAnotherFile(t *testing.T) {
	t.Parallel()
	const withRules = "{defaults: {auth: {allow: [{clients: [planner]}]}}}"
	umbrella := umbrellaChart(t)
	require.NoError(t, os.WriteFile(filepath.Join(umbrella, "values.yaml"), []byte("injector: "+withRules), 0o600))

	for _, helm := range supportedHelmVersions {
		for _, key := range []string{"defaults.auth.allow", "defaults.auth"} {
			assert.Regexp(t, key+" has no value|got null", render(t, helm, withRules, "--set", key+"=null").Err, helm.Bundle)

			asSubchart := testenv.Offline(t.TempDir()).Run(t.Context(), helm, "template", umbrella, "--set", "injector."+key+"=null")
			assert.Regexp(t, key+" has no value|got null", asSubchart.Err, helm.Bundle)
		}
	}
}

// Each of these overrides doubles the combinations. The server refuses so many, and Helm must not try them all.
func TestOverridesWithEndlessCombinationsStillRender(t *testing.T) {
	t.Parallel()
	var entries []string
	for i := range 40 {
		entries = append(entries, fmt.Sprintf("selector: {matchLabels: {key%d: a}}", i))
	}
	assert.NoError(t, render(t, testenv.Helm4, "defaults: {"+overridesFor(entries...)+"}").Err)
}

func TestAnUpgradeChangesToTheClustersTokensOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	const (
		issuer = "auth: {issuer: 'https://issuer.example'}"
		change = "would change whose tokens agents accept: from "
	)
	tests := []struct {
		name      string
		installed string
		// upgrades maps new defaults to a part of the error, which is empty for an upgrade that is allowed.
		upgrades map[string]string
	}{
		{name: "the cluster", upgrades: map[string]string{"": "", issuer: ""}},
		{
			name:      "an issuer",
			installed: issuer,
			upgrades: map[string]string{
				"":                 change + "the issuer https://issuer.example",
				issuer:             "",
				"profile: builtin": "",
			},
		},
		{
			name:      "the namespaces' issuers",
			installed: "profile: proxy-sidecar",
			upgrades: map[string]string{
				"":                       change + "the issuer in each namespace's ConfigMap",
				issuer:                   "",
				"profile: proxy-sidecar": "",
			},
		},
		{
			name:      "in an override",
			installed: issuer + ", " + overridesFor("profile: proxy-sidecar, auth: {issuer: ''}"),
			upgrades: map[string]string{
				issuer + ", " + overridesFor("auth: {issuer: ''}"):                   "set defaults.overrides[0].profile to builtin",
				issuer + ", " + overridesFor("profile: builtin, auth: {issuer: ''}"): "",
			},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := newRelease(t, shared)
			r.mustUpgrade("defaults: {" + test.installed + "}")
			// An edit of the ConfigMap, which the upgrade would undo, changes nothing of this.
			r.kubectl("patch", "configmap", r.name+"-defaults", "-n", r.namespace, "--patch", `{"data": {"config.yaml": "]"}}`)

			for defaults, wantError := range test.upgrades {
				err := r.upgrade("defaults: {"+defaults+"}", "--dry-run=server", "--force-conflicts").Err
				if wantError == "" {
					assert.NoError(t, err, defaults)
				} else {
					assert.ErrorContains(t, err, wantError, defaults)
				}
			}
		})
	}
}

func TestHelmRefusesAGuardThatWouldDenyOurOwnImage(t *testing.T) {
	t.Parallel()
	const values = `
guard: {enabled: true}
defaults:
  mirror: {enforce: true, rules: [{from: ghcr.io/rossoctl, to: registry.example/upstream}]}
`
	tests := []struct {
		set string
		// wantRepository is empty for values that are accepted.
		wantRepository string
	}{
		{set: "image.repository=own", wantRepository: "docker.io/library/own"},
		{set: "image.repository=registry.example:5000/own", wantRepository: "registry.example:5000/own"},
		{set: "image.repository=ghcr.io/rossoctl-fork/own", wantRepository: "ghcr.io/rossoctl-fork/own"},
		{set: "image.repository=ghcr.io/rossoctl/own,defaults.images.proxy=team/next:1", wantRepository: "docker.io/team/next"},
		{set: "image.repository=ghcr.io/rossoctl/own"},
		{set: "image.repository=registry.example/upstream/own"},
		{set: "image.repository=index.docker.io/own,defaults.mirror.keep={docker.io/library/own}"},
		{set: "defaults.mirror.registry=registry.example/mirror"},
		{set: "defaults.profile=proxy-sidecar,defaults.proxy.capture=port"},
		{set: "guard.action=warn"},
	}
	for _, test := range tests {
		err := render(t, testenv.Helm4, values, "--set", test.set).Err
		if test.wantRepository == "" {
			assert.NoError(t, err, test.set)
		} else {
			assert.ErrorContains(t, err, "defaults.mirror does not cover "+test.wantRepository+",", test.set)
		}
	}
}
