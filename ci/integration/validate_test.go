package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestValidateReportsEveryProblemAtOnce(t *testing.T) {
	t.Parallel()
	file := tempFile(t, `replicas: 3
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
  images: {envoyProxy: "envoy:latest"}
  proxy: {inboundProxyPort: 15123}
podDisruptionBudget: {minAvailable: 100%}
podLabels: {a: yes}
tolerations:
  - {key: a}
  - {efect: NoSchedule}
logLevel: warn
logLevel: info
`)
	findings, output := kagenti(t, offline(t), "validate", "-f", file, "--set", "metrics.port=8081")
	var got []string
	for _, f := range findings {
		got = append(got, fmt.Sprint(f.Severity, " ", f.Code, " ", strings.TrimPrefix(f.File, file), ":", f.Line, " ", f.Object))
	}
	assert.Equal(t, []string{
		"error port-clash --set:0 metrics.port",
		"error unknown-value :1 replicas",
		"error invalid-value :5 webhook.failurePolicy",
		"error host-port-clash :6 webhook.port",
		"error unknown-value :8 injectTools",
		"error certificate-source-conflict :10 tls.existingSecret",
		"error invalid-config :13 defaults.proxy.inboundProxyPort",
		"error budget-blocks-drains :14 podDisruptionBudget.minAvailable",
		"error invalid-value :15 podLabels.a",
		"error unknown-value :18 tolerations.1.efect",
		"warning single-replica :2 replicaCount",
		"warning floating-image-tag :12 defaults.images.envoyProxy",
		"warning no-effect :19 logLevel",
		"info no-effect :7 webhook.certPath",
	}, got)
	assert.Equal(t, 1, output.ExitCode)
	for _, hint := range []string{"replicaCount?", "Fail?", "featureGates.injectTools?", "effect?"} {
		assert.Contains(t, output.Stdout, "did you mean "+hint)
	}

	mended := tempFile(t, `replicaCount: 3
hostNetwork: true
webhook: {failurePolicy: Fail, port: 10260}
featureGates: {injectTools: true}
certManager: {enabled: true}
defaults:
  images: {envoyProxy: "envoy:v1.2.3"}
  proxy: {inboundProxyPort: 15125}
podDisruptionBudget: {maxUnavailable: 1}
podLabels: {a: "yes"}
tolerations: [{key: a}, {effect: NoSchedule, operator: Exists}]
logLevel: info
`)
	findings, output = kagenti(t, offline(t), "validate", "-f", mended, "--set", "metrics.port=8082")
	assert.Empty(t, findings, "the fixes cure every problem")
	assert.Equal(t, 0, output.ExitCode)
}

func TestValidateFindsEachFaultAndItsFixWorks(t *testing.T) {
	t.Parallel()
	c := offline(t)
	for _, test := range []struct{ code, faulty, mended string }{
		{"no-replicas", "replicaCount: 0", "{replicaCount: 0, webhook: {url: 'https://127.0.0.1:9443'}}"},
		{"certificate-source-incomplete", "certManager: {enabled: true, issuer: {create: false}}", "certManager: {enabled: true, issuer: {create: false, name: mine}}"},
		{"earlier-image", "image: {repository: registry.example/kagenti-extensions/kagenti-webhook}", "image: {repository: registry.example/kagenti-webhook}"},
		{"fails-open", "webhook: {failurePolicy: Ignore}", "webhook: {failurePolicy: Fail}"},
	} {
		findings, output := kagenti(t, c, "validate", "-f", tempFile(t, test.faulty))
		assert.Len(t, findings.With(test.code), 1, "%s\n%s", test.code, output.Stdout)
		findings, _ = kagenti(t, c, "validate", "-f", tempFile(t, test.mended))
		assert.Empty(t, findings, test.code)
	}
}

func TestValidateReportsATemplateThatFails(t *testing.T) {
	t.Parallel()
	c, chart := offline(t), t.TempDir()
	require.NoError(t, os.CopyFS(chart, os.DirFS(testenv.Path("chart"))))
	rule := `{{ if lt (int .Values.replicaCount) 3 }}{{ fail "replicaCount must be 3" }}{{ end }}`
	require.NoError(t, os.WriteFile(filepath.Join(chart, "templates", "rule.yaml"), []byte(rule), 0o600))
	findings, _ := kagenti(t, c, "validate", "--chart", chart)
	require.Len(t, findings.With("render-failed"), 1)
	assert.Contains(t, findings[0].Message, "replicaCount must be 3")
	findings, _ = kagenti(t, c, "validate", "--chart", chart, "--set", "replicaCount=3")
	assert.Empty(t, findings)
}

func TestValidateAgreesWithHelm(t *testing.T) {
	t.Parallel()
	c, base := offline(t), tempFile(t, "{replicaCount: 3, webhook: {excludeNamespaces: [a]}, tls: {existingSecret: mine}}")
	for _, flags := range []string{
		"", "--set certManager.enabled=true", "--set certManager.enabled=true,tls.existingSecret=null", "--set tls=null", "--set image=null",
		"--set webhook.port=null", "--set webhook.excludeNamespaces[1]=B", "--set-string replicaCount=2", "--set-json resources=null",
		"--set defaults.trace.sampling.rate=0.5", "--set image.tag=20260101", "--set defaults=5", "--set global.x=1,enabled=true",
	} {
		_, output := kagenti(t, c, append([]string{"validate", "-f", base}, strings.Fields(flags)...)...)
		byHelm := render(t, testenv.Helm4, "", append([]string{"-f", base}, strings.Fields(flags)...)...)
		assert.Equal(t, byHelm.ExitCode, output.ExitCode, "%s\n%s%s", flags, byHelm.Stderr, output.Stdout)
	}
}

func TestValidateTakesAnUmbrellaChartsValues(t *testing.T) {
	t.Parallel()
	c, file := offline(t), tempFile(t, "other: {anything: 1}\nkagenti-webhook:\n  tls: {caOverlap: 8000h}\n")
	findings, _ := kagenti(t, c, "validate", "-f", file, "--values-key", "kagenti-webhook", "--chart", testenv.Path("chart"))
	require.Len(t, findings, 1)
	assert.Equal(t, "invalid-config kagenti-webhook.tls 3", fmt.Sprint(findings[0].Code, " ", findings[0].Object, " ", findings[0].Line))
	assert.Equal(t, 2, c.Run(t.Context(), testenv.Helm4, "kagenti", "validate", "-f", file, "--values-key", "absent").ExitCode)
}

func TestValidateFindsWhatTheAPIServerOrKubeletWouldReject(t *testing.T) {
	t.Parallel()
	c := offline(t)
	for values, want := range map[string]string{
		"livenessProbe: {tcpSocket: {port: 8081}}":                              "set its httpGet to null",
		"webhook: {matchConditions: [{name: a, expression: 'object.name =='}]}": "compilation failed",
		"tolerations: [{key: a, operator: exists}]":                             "did you mean Exists?",
		"securityContext: {runAsUser: 0}":                                       "needs no root",
		"securityContext: {fsGroup: 1}":                                         "podSecurityContext.fsGroup",
		"resources: {limits: {memory: 256m}}":                                   "thousandths",
		"image: {repository: 'a/b:1'}":                                          "the tag goes in image.tag",
		"defaults: {addons: [{name: a, selector: {app: b}}]}":                   "put it under matchLabels",
		"defaults: {addons: [{name: a}]}":                                       "write {} for every agent",
		"{apiVersion: v1, kind: Pod}":                                           "this is a manifest",
	} {
		findings, _ := kagenti(t, c, "validate", "-f", tempFile(t, values))
		require.Len(t, findings.With("error"), 1, values)
		assert.Contains(t, findings[0].Message+findings[0].Fix, want)
	}
}
