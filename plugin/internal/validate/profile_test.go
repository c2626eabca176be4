package validate

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
)

const goodIssuer = "https://a.example/realms/a"

// withIssuer returns values for proxy-sidecar. Both other arguments are YAML fields, under auth and under defaults.
func withIssuer(issuer, auth, defaults string) string {
	return "defaults: {profile: proxy-sidecar, auth: {issuer: '" + issuer + "', " + auth + "}, " + defaults + "}\n"
}

var soundProxySidecar = withIssuer(goodIssuer, "", "")

func TestValuesOfTheOtherProfile(t *testing.T) {
	t.Parallel()
	runFixCases(t, []fixCase{
		{
			name:     "an issuer under classic",
			faulty:   "defaults: {auth: {issuer: '" + goodIssuer + "'}}",
			fixed:    "defaults: {auth: {operatorCredentials: true, mtls: disabled}}",
			want:     "warning no-effect defaults.auth.issuer",
			wantText: "set defaults.profile to proxy-sidecar",
		},
		{
			name:     "a feature gate of classic",
			faulty:   soundProxySidecar + "featureGates: {combinedSidecar: true}",
			fixed:    soundProxySidecar + "featureGates: {combinedSidecar: false, injectTools: true}",
			want:     "warning no-effect featureGates.combinedSidecar",
			wantText: "belongs to the classic profile",
		},
		{
			name:     "resources of classic, unless they repeat the default",
			faulty:   withIssuer(goodIssuer, "", "resources: {envoyProxy: {limits: {cpu: 1}}}"),
			fixed:    withIssuer(goodIssuer, "", "resources: {envoyProxy: {limits: {cpu: 200m}}}"),
			want:     "warning no-effect defaults.resources.envoyProxy",
			wantText: "remove it",
		},
		{
			name:     "a misspelt profile is the only finding",
			faulty:   strings.Replace(soundProxySidecar, "proxy-sidecar", "proxy-sidcar", 1),
			fixed:    soundProxySidecar,
			want:     "error invalid-value defaults.profile",
			wantText: "did you mean proxy-sidecar?",
		},
	})
}

func TestTheTableOfProfileValuesFollowsTheChart(t *testing.T) {
	t.Parallel()
	defaults := sharedChart().Values
	listed := []string{"defaults.images.pullPolicy", "defaults.auth.operatorCredentials"}
	for _, owned := range valuesOfProfile {
		listed = append(listed, owned.keys()...)
	}
	for _, key := range listed {
		_, exists := values.Get(defaults, strings.Split(key, "."))
		assert.True(t, exists, key)
	}
	for _, parent := range []string{"images", "resources", "auth"} {
		mapping, _ := values.Get(defaults, []string{"defaults", parent})
		for _, key := range slices.Sorted(maps.Keys(mapping.(values.Tree))) {
			assert.Contains(t, listed, "defaults."+parent+"."+key)
		}
	}
}

func TestIssuerProblems(t *testing.T) {
	t.Parallel()
	const unlikely = "warning issuer-unlikely defaults.auth.issuer"
	const suggestion = "it is probably " + goodIssuer
	tests := []struct {
		name     string
		issuer   string
		want     string
		wantText string
	}{
		{name: "missing", want: "warning issuer-missing defaults.auth.issuer", wantText: "authbridge-config"},
		{name: "no scheme", issuer: "a.example", want: "error invalid-value defaults.auth.issuer", wantText: "https://"},
		{name: "a slash", issuer: goodIssuer + "/", want: unlikely, wantText: suggestion},
		{
			name:     "discovery",
			issuer:   goodIssuer + "/.well-known/openid-configuration",
			want:     unlikely,
			wantText: "discovery",
		},
		{
			name:     "an endpoint",
			issuer:   goodIssuer + "/protocol/openid-connect/token",
			want:     unlikely,
			wantText: "endpoints",
		},
		{name: "a query", issuer: goodIssuer + "?a=b", want: unlikely, wantText: "query"},
	}
	var cases []fixCase
	for _, test := range tests {
		cases = append(cases, fixCase{
			name:     test.name,
			faulty:   withIssuer(test.issuer, "", ""),
			fixed:    soundProxySidecar,
			want:     test.want,
			wantText: test.wantText,
		})
	}
	runFixCases(t, cases)
}

func TestRoutesInTheProxysSpelling(t *testing.T) {
	t.Parallel()
	route := func(fields string) string {
		return withIssuer(goodIssuer, "routes: [{host: tool, "+fields+"}]", "")
	}
	runFixCases(t, []fixCase{
		{
			name:     "target_audience",
			faulty:   route("target_audience: tool"),
			fixed:    route("targetAudience: tool"),
			want:     "error unknown-value defaults.auth.routes.0.target_audience",
			wantText: "did you mean targetAudience?",
			fullRun:  true,
		},
		{
			name:     "token_url",
			faulty:   route("targetAudience: tool, token_url: 'https://a.example'"),
			fixed:    route("targetAudience: tool, tokenURL: 'https://a.example'"),
			want:     "error unknown-value defaults.auth.routes.0.token_url",
			wantText: "did you mean tokenURL?",
		},
		{
			name:     "passthrough",
			faulty:   route("passthrough: true"),
			fixed:    route("action: passthrough"),
			want:     "error unknown-value defaults.auth.routes.0.passthrough",
			wantText: "write action: passthrough",
		},
	})
}
