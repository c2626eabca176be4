package inject_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

func TestWhichOverridesApply(t *testing.T) {
	const config = `images: {proxy: base}, overrides: [
		{name: elsewhere, namespaces: [team2], images: {proxy: elsewhere}},
		{name: team, namespaces: [team1, team2], images: {proxy: team}, nativeSidecars: false},
		{name: canary, namespaces: [team1], selector: {matchLabels: {track: canary}}, images: {proxy: canary}},
		{name: stable, namespaces: [team1], selector: {matchLabels: {track: stable}}, proxy: {inboundProxyPort: 4242}}]`
	tests := []struct {
		labels      string
		wantApplied []string
		wantImage   string
	}{
		{labels: "", wantApplied: []string{"team"}, wantImage: "team"},
		{labels: "track: canary", wantApplied: []string{"team", "canary"}, wantImage: "canary"},
		{labels: "track: stable", wantApplied: []string{"team", "stable"}, wantImage: "team"},
	}
	// One Injector serves them all, so that a cache cannot hand one Pod the sidecars of another.
	injector := scenario{config: config}.injector(t)
	for _, test := range tests {
		t.Run(test.labels, func(t *testing.T) {
			s := scenario{labels: test.labels}
			answer := withPatchApplied(t, s.podJSON(t), injector.Inject(s.request(t, s.podJSON(t))))

			assert.Equal(t, test.wantImage, answer.container(t, "authbridge-proxy").Image)
			assert.Contains(t, containerNames(answer.pod.Spec.Containers), "authbridge-proxy", "the first override still holds")
			recorded, err := inject.ParseStatus(answer.pod.Annotations[names.StatusAnnotation])
			require.NoError(t, err)
			assert.Equal(t, test.wantApplied, recorded.Overrides)
		})
	}

	t.Run("another namespace", func(t *testing.T) {
		request := scenario{}.request(t, scenario{}.podJSON(t))
		request.Namespace = "team3"
		answer := withPatchApplied(t, scenario{}.podJSON(t), injector.Inject(request))
		assert.Equal(t, "base", answer.container(t, "authbridge-proxy").Image)
		assert.NotContains(t, answer.pod.Annotations[names.StatusAnnotation], "overrides")
	})
	t.Run("images", func(t *testing.T) {
		assert.Subset(t, injector.Images(), []string{"base", "elsewhere", "team", "canary"})
	})
}

func TestAnOverrideGivesThePodThatTheSameDefaultsWould(t *testing.T) {
	for _, settings := range []string{
		"profile: proxy-sidecar, proxy: {capture: port}",
		"resources: {authbridgeProxy: {limits: {cpu: null, memory: 1Gi}}}",
		"trace: {endpoint: 'http://collector', sampling: {rate: 0.5}}",
		"proxy: {inboundPortsExclude: [9000]}, images: {pullPolicy: Always}",
	} {
		t.Run(settings, func(t *testing.T) {
			injector, err := injectorFor("{auth: {"+testIssuer+"}, "+settings+"}", "{}")
			require.NoError(t, err)
			pod := scenario{}.podJSON(t)
			want := withPatchApplied(t, pod, injector.Inject(scenario{}.request(t, pod)))
			got := scenario{config: "overrides: [{name: a, namespaces: [team1], " + settings + "}]"}.admit(t)

			require.Equal(t, inject.Injected, got.Outcome)
			assert.Equal(t, want.pod.Spec, got.pod.Spec)
			assert.Equal(t, want.Status.Revision, got.Status.Revision)
		})
	}
}

func TestAnOverrideMergesMapsAndReplacesLists(t *testing.T) {
	answer := scenario{config: `proxy: {inboundProxyPort: 4242, inboundPortsExclude: [1]},
		overrides: [{name: a, namespaces: [team1], proxy: {inboundPortsExclude: [2]}}]`}.admit(t)
	env := answer.env(t, "proxy-init")
	assert.Equal(t, "4242", env["INBOUND_PROXY_PORT"])
	assert.Equal(t, "2", env["EXCLUDED_PORTS"])
}

func TestExplainNamesTheOverride(t *testing.T) {
	s := scenario{profile: proxySidecar, config: `images: {proxy: mine}, overrides: [
		{name: ports, namespaces: [team1], proxy: {inboundPortsExclude: [1]}},
		{name: new, namespaces: [team1], images: {authbridgeProxy: new}}]`}
	assert.Subset(t, s.injector(t).Explain(s.request(t, s.podJSON(t))), []inject.Setting{
		{Name: "inbound ports excluded", Value: "1", Source: "override ports"},
		{Name: "authbridge-proxy image", Value: "new", Source: "override new"},
		{Name: "proxy-init image", Value: "mine", Source: "config.yaml"},
		{Name: "override", Value: "ports", Source: "config.yaml"},
	})
}

func TestFaultyOverrides(t *testing.T) {
	var independent []string
	for i := range 30 {
		independent = append(independent, fmt.Sprintf("{name: o%d, namespaces: [a], selector: {matchLabels: {k%[1]d: v}}}", i))
	}
	tests := []struct {
		config string
		want   string
	}{
		{config: "overrides: [{name: a}]", want: "overrides[0].namespaces: is missing"},
		{config: "overrides: [{name: a, namespaces: [a], profile: classic}]", want: "overrides[0].profile: classic is retired"},
		{config: "overrides: [{name: a, namespaces: [a], chartImage: a}]", want: "overrides[0].chartImage: unknown key"},
		{
			config: "profile: proxy-sidecar, auth: {mtls: strict}, overrides: [{name: a, namespaces: [a], profile: builtin}]",
			want:   "overrides[0].auth.mtls: the builtin profile does not use SPIRE",
		},
		{config: "overrides: [{namespaces: [a]}]", want: "overrides[0].name: "},
		{config: "overrides: [{name: a, namespaces: [a]}, {name: a, namespaces: [b]}]", want: `two overrides are named "a"`},
		{config: "overrides: [{name: a, namespaces: [a], addons: []}]", want: "overrides[0].addons: unknown key"},
		{config: "overrides: [{name: a, namespaces: [a], proxy: {prot: 1}}]", want: "overrides[0].proxy.prot: unknown key"},
		{config: "overrides: [{name: a, namespaces: [a], profile: null}]", want: "overrides[0].profile: has no value"},
		{config: "overrides: [{name: a, namespaces: [a], selector: {matchLabels: {'a b': c}}}]", want: "overrides[0].selector: "},
		{
			config: `overrides: [
				{name: a, namespaces: [a], selector: {matchLabels: {a: a}}, proxy: {port: 7000}},
				{name: b, namespaces: [a], selector: {matchLabels: {b: b}}, proxy: {inboundProxyPort: 7000}}]`,
			want: "overrides[1].proxy.inboundProxyPort: port 7000 is also used by proxy.port; give each its own (on top of override a)",
		},
		{config: "overrides: [" + strings.Join(independent, ",") + "]", want: "in over 512 combinations"},
	}
	for _, test := range tests {
		t.Run(test.want, func(t *testing.T) {
			_, err := injectorFor("{"+test.config+"}", "{}")
			assert.ErrorContains(t, err, test.want)
		})
	}
}

func TestOverridesThatExcludeEachOtherAreNotCombined(t *testing.T) {
	_, err := injectorFor(`overrides: [
		{name: a, namespaces: [a], selector: {matchLabels: {track: a}}, proxy: {port: 7000}},
		{name: b, namespaces: [a], selector: {matchLabels: {track: b}}, proxy: {inboundProxyPort: 7000}}]`, "{}")
	assert.NoError(t, err)
}

func TestAPodCannotChooseItsSidecars(t *testing.T) {
	for _, key := range []string{"envoy-proxy-image", "sidecar-image", "proxyImage", "profile"} {
		t.Run(key, func(t *testing.T) {
			answer := scenario{annotations: "kagenti.io/" + key + ": mine"}.admit(t)
			require.Equal(t, "unknown-key", codesOf(answer.Warnings))
			assert.Contains(t, answer.Warnings[0].Fix, "defaults.overrides")
		})
	}
	assert.Empty(t, scenario{annotations: "kagenti.io/build-image: mine"}.admit(t).Warnings)
}
