package preview

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

func TestRossoctlWorkloads(t *testing.T) {
	on := install{
		config:       "rossoctl: {enabled: true}",
		webhookNames: []string{snapshot.InjectorName, snapshot.RossoctlInjectorName},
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
			others := findings.Without([]finding.Code{finding.RossoctlDisabled})

			assert.Equal(t, test.wantOutcome, entry.Pod.Outcome)
			assert.Equal(t, test.wantRuntime, entry.Pod.Status.AgentRuntime)
			assert.Equal(t, test.wantWarning, len(findings) > len(others))
		})
	}
}

func proxySidecarChart(t *testing.T, audience string) *Chart {
	t.Helper()
	return install{config: "{auth: {audience: " + audience + "}}"}.chart(t)
}

func TestProxySidecarPreview(t *testing.T) {
	manifest := deployment(agentLabels, "") + namespace("pod-security.kubernetes.io/enforce: baseline")
	entry := run(t, manifest, proxySidecarChart(t, "new"), nil)[0]

	t.Run("it names the profile", func(t *testing.T) {
		assert.Contains(t, entry.details(), "profile: proxy-sidecar")
	})
	t.Run("the Pod Security fix names the other capture", func(t *testing.T) {
		assert.Contains(t, entry.Pod.podSecurityFix, "defaults.proxy.capture=port")
	})
	t.Run("only the diff abbreviates the script", func(t *testing.T) {
		assert.NotContains(t, strings.Join(entry.diff(), "\n"), "ip6tables")
		assert.Contains(t, string(entry.Pod.admitted), "ip6tables")
	})
	t.Run("a changed setting is a line of its own", func(t *testing.T) {
		changed := run(t, manifest, proxySidecarChart(t, "new"), proxySidecarChart(t, "old"))[0]
		assert.Regexp(t, `(?m)^- +audience: old\n\+ +audience: new$`, strings.Join(changed.diff(), "\n"))
	})
	t.Run("the images are the profile's", func(t *testing.T) {
		var sources []string
		for _, image := range Images(proxySidecarChart(t, "new"), nil) {
			sources = append(sources, image.Source)
		}
		want := []string{"ghcr.io/rossoctl/cortex/authbridge-lite:v0.6.0", "ghcr.io/rossoctl/cortex/proxy-init:v0.6.0"}
		assert.Equal(t, want, sources)
	})
}
