package preview

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestRossoctlWorkloads(t *testing.T) {
	on := install{
		config:       "rossoctl: {enabled: true}",
		webhookNames: []string{cluster.InjectorName, cluster.RossoctlInjectorName},
	}
	labelled := deployment("rossoctl.io/type: agent", "")
	runtime := strings.Replace(agentRuntime("r", "agent", "a", 2020), "kagenti.dev", "rossoctl.dev", 1)

	tests := []struct {
		name        string
		install     install
		manifest    string
		wantOutcome inject.Outcome
		wantRuntime string
		wantWarning bool
	}{
		{name: "a label, off", manifest: labelled, wantOutcome: inject.Skipped, wantWarning: true},
		{name: "a runtime, off", manifest: deployment("", "") + runtime, wantOutcome: inject.Skipped, wantWarning: true},
		{name: "Kagenti's label, off", manifest: deployment(agentLabels, "") + runtime, wantOutcome: inject.Injected},
		{name: "a label, on", install: on, manifest: labelled, wantOutcome: inject.Injected},
		{
			name:        "a runtime, on",
			install:     on,
			manifest:    deployment("", "") + runtime,
			wantOutcome: inject.Injected,
			wantRuntime: "r",
		},
		{
			name:        "no second webhook",
			install:     install{config: on.config},
			manifest:    labelled,
			wantOutcome: inject.Skipped,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			entry := run(t, test.manifest, test.install.chart(t), nil)[0]
			findings := entry.Findings()
			others := findings.Without([]codes.Code{codes.RossoctlDisabled})

			assert.Equal(t, test.wantOutcome, entry.Effect.Outcome)
			assert.Equal(t, test.wantRuntime, entry.Effect.Status.AgentRuntime)
			assert.Equal(t, test.wantWarning, len(findings) > len(others))
		})
	}
}

func TestPreviewOfEachProfile(t *testing.T) {
	manifest := deployment(agentLabels, "") + namespace("pod-security.kubernetes.io/enforce: baseline")
	tests := []struct {
		profile        string
		wantProtection string
		wantDiff       string
		wantImages     []string
	}{
		{
			profile:        "builtin",
			wantProtection: "partial: audience-shared (new)",
			wantDiff:       `(?m)^- +audiences: \[old\]\n\+ +audiences: \[new\]$`,
			wantImages:     []string{"a.example/own:1"},
		},
		{
			profile:        "proxy-sidecar",
			wantProtection: "partial: audience-shared (new), dotted-paths-open, keys-never-refreshed",
			wantDiff:       `(?m)^- +audience: old\n\+ +audience: new$`,
			wantImages:     []string{"a.example/own:1", "ghcr.io/rossoctl/cortex/authbridge-lite:v0.6.0"},
		},
	}
	for _, test := range tests {
		t.Run(test.profile, func(t *testing.T) {
			chartWith := func(audience string) *Chart {
				config := "{chartImage: 'a.example/own:1', profile: " + test.profile + ", auth: {audience: " + audience + "}}"
				return install{config: config}.chart(t)
			}
			entry := run(t, manifest, chartWith("new"), nil)[0]
			assert.Subset(t, entry.details(), []string{"profile: " + test.profile, "protection: " + test.wantProtection})
			assert.Contains(t, entry.PodSecurityFix(), "defaults.proxy.capture=port")

			changed := run(t, manifest, chartWith("new"), chartWith("old"))[0]
			assert.Regexp(t, test.wantDiff, strings.Join(changed.diff(), "\n"), "a changed setting is a line of its own")

			var sources []string
			for _, image := range Images(chartWith("new"), nil) {
				sources = append(sources, image.Source)
			}
			assert.Equal(t, test.wantImages, sources)
		})
	}
}

func TestACABundleIsOneLineOfTheDiff(t *testing.T) {
	withBundle := func(content string) string {
		return unfoldProxyConfig(`{"issuer": {"caBundle": "-----BEGIN CERTIFICATE-----\n` + content + `\n"}}`)
	}
	assert.Regexp(t, `caBundle: .*1 certificate with digest [0-9a-f]{8}`, withBundle("old"))
	assert.NotEqual(t, withBundle("old"), withBundle("new"))
}
