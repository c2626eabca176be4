package validate

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func withOverride(settings string) string {
	return "defaults: {overrides: [{name: a, namespaces: [team1], " + settings + "}]}"
}

func TestOverrides(t *testing.T) {
	runFixCases(t, []fixCase{
		{
			name:     "a misspelt key",
			faulty:   withOverride("images: {proxi: 'a:1.2.3'}"),
			fixed:    withOverride("images: {proxy: 'a:1.2.3'}"),
			want:     "error unknown-value defaults.overrides.0.images.proxi",
			wantText: "did you mean proxy?",
		},
		{
			name:     "a floating tag",
			faulty:   withOverride("images: {proxy: 'a:latest'}"),
			fixed:    withOverride("images: {proxy: 'a:1.2.3'}"),
			want:     "warning floating-image-tag defaults.overrides.0.images.proxy",
			wantText: "pin a full version",
		},
		{
			name:     "an unlikely issuer",
			faulty:   withOverride("auth: {issuer: '" + goodIssuer + "/'}"),
			fixed:    withOverride("profile: proxy-sidecar, auth: {issuer: '" + goodIssuer + "'}"),
			want:     "warning issuer-unlikely defaults.overrides.0.auth.issuer",
			wantText: "ends in a slash",
			fullRun:  true,
		},
		{
			name:     "a namespace that the webhook never sees",
			faulty:   "defaults: {overrides: [{name: a, namespaces: [kube-system]}]}",
			fixed:    withOverride(""),
			want:     "warning no-effect defaults.overrides.0.namespaces",
			wantText: "never called for namespace kube-system",
		},
		{
			name:     "a fault that shows only with the defaults",
			faulty:   withOverride("resources: {authbridgeProxy: {requests: {cpu: 2}}}"),
			fixed:    withOverride("resources: {authbridgeProxy: {requests: {cpu: 2}, limits: {cpu: null}}}"),
			want:     "error invalid-config defaults.overrides.0.resources.authbridgeProxy.requests.cpu",
			wantText: "above the limit of 200m",
			fullRun:  true,
		},
	})
}

func TestALaterOverrideIsCheckedOnTopOfAnEarlierOne(t *testing.T) {
	assert.Empty(t, allFindings(t, `defaults: {overrides: [
		{name: a, namespaces: [team1, team2], auth: {jwksURL: 'https://issuer.example/keys'}},
		{name: b, namespaces: [team1], auth: {issuer: 'http://localhost'}, trace: {sampling: {rate: "0.5"}}}]}`))
}
