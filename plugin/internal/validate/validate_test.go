package validate

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helmvalues "helm.sh/helm/v3/pkg/cli/values"

	"github.com/kagenti/kagenti-webhook/chart"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

const valuesWithManyProblems = `replicas: 3
replicaCount: 1
hostNetwork: true
webhook:
  failurePolicy: fail
  port: 10250
  certPath: /tmp
injectTools: true
certManager: {enabled: true}
tls: {existingSecret: mine}
defaults:
  images: {proxy: "proxy:latest"}
  proxy: {inboundProxyPort: 15123}
podDisruptionBudget: {minAvailable: 100%}
podLabels: {a: yes}
tolerations:
  - {key: a}
  - {efect: NoSchedule}
logLevel: warn
logLevel: info
`

const valuesWithEveryFix = `replicaCount: 3
hostNetwork: true
webhook: {failurePolicy: Fail, port: 10260}
featureGates: {injectTools: true}
certManager: {enabled: true}
defaults:
  images: {proxy: "proxy:v1.2.3"}
  proxy: {inboundProxyPort: 15127}
podDisruptionBudget: {maxUnavailable: 1}
podLabels: {a: "yes"}
tolerations: [{key: a}, {effect: NoSchedule, operator: Exists}]
logLevel: info
`

func withSetFlag(assignment string) values.Options {
	return values.Options{Options: helmvalues.Options{Values: []string{assignment}}}
}

// summarize returns "SEVERITY CODE FILE:LINE KEY" for each finding.
func summarize(findings finding.List) []string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, fmt.Sprintf("%s %s %s %s", f.Severity, f.Code, f.Place(), f.Object))
	}
	return lines
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	t.Parallel()
	result := validateText(t, valuesWithManyProblems, withSetFlag("metrics.port=8081"))

	assert.Equal(t, []string{
		"error port-clash --set metrics.port",
		"error unknown-value stdin:1 replicas",
		"error invalid-value stdin:5 webhook.failurePolicy",
		"error host-port-clash stdin:6 webhook.port",
		"error unknown-value stdin:7 webhook.certPath",
		"error unknown-value stdin:8 injectTools",
		"error certificate-source-conflict stdin:10 tls.existingSecret",
		"error invalid-config stdin:13 defaults.proxy.inboundProxyPort",
		"error budget-blocks-drains stdin:14 podDisruptionBudget.minAvailable",
		"error invalid-value stdin:15 podLabels.a",
		"error unknown-value stdin:18 tolerations.1.efect",
		"warning single-replica stdin:2 replicaCount",
		"warning floating-image-tag stdin:12 defaults.images.proxy",
		"warning no-effect stdin:19 logLevel",
	}, summarize(result.Findings))
	assert.Nil(t, result.Config)

	var fixes []string
	for _, f := range result.Findings {
		fixes = append(fixes, f.Fix)
	}
	assert.Subset(t, fixes, []string{
		"did you mean replicaCount?",
		"did you mean Fail?",
		"did you mean featureGates.injectTools? Check the indentation",
		"did you mean effect?",
	})
}

func TestTheFixesLeaveNoProblem(t *testing.T) {
	t.Parallel()
	result := validateText(t, valuesWithEveryFix, withSetFlag("metrics.port=8082"))

	assert.Empty(t, result.Findings)
	assert.NotNil(t, result.Config)
	require.Len(t, result.Webhooks, 1)
	assert.Equal(t, "/mutate-workloads-authbridge", result.Webhooks[0].Path())
}

func TestLoadingAndRenderingProblems(t *testing.T) {
	t.Parallel()
	runFixCases(t, []fixCase{
		{
			name:     "match condition that does not compile",
			faulty:   "webhook: {matchConditions: [{name: a, expression: 'object.name =='}]}",
			fixed:    "webhook: {matchConditions: [{name: a, expression: 'object.name == \"a\"'}]}",
			want:     "error invalid-webhook webhook.matchConditions",
			wantText: "compilation failed",
			fullRun:  true,
		},
		{
			name:     "manifest in place of values",
			faulty:   "{apiVersion: v1, kind: Pod}",
			fixed:    "{}",
			want:     "error unreadable-input ",
			wantText: "this is a manifest",
			fullRun:  true,
		},
	})
}

func TestASettingThatTheProfileCannotHonourIsAnError(t *testing.T) {
	t.Parallel()
	runFixCases(t, []fixCase{
		{
			name:     "mTLS under builtin",
			faulty:   withIssuer(goodIssuer, "mtls: strict", ""),
			fixed:    withIssuer(goodIssuer, "mtls: strict", "profile: proxy-sidecar"),
			want:     "error invalid-config defaults.auth.mtls",
			wantText: "set profile to proxy-sidecar",
			fullRun:  true,
		},
		{
			name:     "open paths under proxy-sidecar",
			faulty:   withIssuer(goodIssuer, "openPaths: [/metrics]", "profile: proxy-sidecar"),
			fixed:    withIssuer(goodIssuer, "openPaths: [/metrics]", ""),
			want:     "error invalid-config defaults.auth.openPaths",
			wantText: "set profile to builtin",
			fullRun:  true,
		},
	})
}

func TestAnIssuerInAnUnreadableFileIsNotCalledMissing(t *testing.T) {
	t.Parallel()
	findings := validateText(t, soundValues+"replicaCount: [", withSetFlag("defaults.profile=proxy-sidecar")).Findings

	require.Len(t, findings, 1)
	assert.Equal(t, codes.UnreadableInput, findings[0].Code)
}

func TestATemplateThatFailsIsReported(t *testing.T) {
	t.Parallel()
	chartPath := t.TempDir()
	require.NoError(t, os.CopyFS(chartPath, chart.Files))
	rule := `{{ if lt (int .Values.replicaCount) 3 }}{{ fail "replicaCount must be 3" }}{{ end }}`
	require.NoError(t, os.WriteFile(filepath.Join(chartPath, "templates", "rule.yaml"), []byte(rule), 0o600))
	options := values.Options{ChartPath: chartPath}

	findings := validateText(t, "{}", options).Findings
	require.Len(t, findings, 1)
	assert.Equal(t, codes.RenderFailed, findings[0].Code)
	assert.Contains(t, findings[0].Message, "replicaCount must be 3")

	assert.Empty(t, validateText(t, "replicaCount: 3", options).Findings)
}

func TestAnUmbrellaChartsKeysKeepTheirPrefix(t *testing.T) {
	t.Parallel()
	umbrella := "other: {anything: 1}\nkagenti-webhook:\n  tls: {caOverlap: 8000h}\n"
	options := values.Options{Key: "kagenti-webhook", ChartPath: filepath.Join("..", "..", "..", "chart")}

	findings := validateText(t, umbrella, options).Findings

	assert.Equal(t, []string{"error invalid-config stdin:3 kagenti-webhook.tls"}, summarize(findings))
}

func TestMirrorSeverity(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name   string
		change func(*settings)
		want   finding.Severity
	}{
		{name: "guard denies", change: func(*settings) {}, want: finding.Error},
		{name: "guard warns", change: func(s *settings) { s.Guard.Action = "warn" }, want: finding.Warning},
		{name: "guard is off", change: func(s *settings) { s.Guard.Enabled = false }},
		{name: "mirror is not enforced", change: func(s *settings) { s.Defaults.Mirror.Enforce = false }},
		{name: "injection is off", change: func(s *settings) { s.FeatureGates.GlobalEnabled = false }},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var s settings
			s.Guard.Enabled = true
			s.Guard.Action = "deny"
			s.Defaults.Mirror.Enforce = true
			s.FeatureGates.GlobalEnabled = true
			test.change(&s)
			assert.Equal(t, test.want, s.mirrorSeverity())
		})
	}
}
