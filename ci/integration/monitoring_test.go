package integration

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestMonitoringNamesRealMetricsAndRunbooks(t *testing.T) {
	r := install(t, "")
	// Some series exist only after the first admission, or the first warning.
	r.admit(podWith(agentLabel, "containers: [{name: no-port, image: app}]"))
	exposed, err := r.server.Metrics()
	require.NoError(t, err)

	chart := render(t, testenv.Helm4, `
metrics:
  serviceMonitor: {enabled: true}
  prometheusRule: {enabled: true}
  dashboard: {enabled: true}
`)
	require.NoError(t, chart.Err)
	page := readFile(t, "docs", "monitoring.md")

	t.Run("the chart and the page name only metrics that exist", func(t *testing.T) {
		metricName := regexp.MustCompile(`kagenti_webhook_\w+`)
		inChart := metricName.FindAllString(chart.Stdout, -1)
		inPage := metricName.FindAllString(page, -1)
		require.Greater(t, len(inChart), 15)
		for _, name := range append(inChart, inPage...) {
			assert.Regexp(t, `(?m)^(# TYPE )?`+name+`\b`, exposed)
		}
	})
	t.Run("the page lists every metric", func(t *testing.T) {
		typeLine := regexp.MustCompile(`# TYPE (kagenti_\w+)`)
		for _, match := range typeLine.FindAllStringSubmatch(exposed, -1) {
			assert.Contains(t, page, "`"+match[1]+"`")
		}
	})
	t.Run("each alert links to its runbook", func(t *testing.T) {
		alertAndAnchor := regexp.MustCompile(`(?s)alert: (\w+).*?runbook_url: \S+#(\w+)`)
		matches := alertAndAnchor.FindAllStringSubmatch(chart.Stdout, -1)
		require.Len(t, matches, 11)
		for _, match := range matches {
			alert := match[1]
			anchor := match[2]
			assert.Contains(t, page, "\n### "+alert+"\n")
			assert.Equal(t, strings.ToLower(alert), anchor)
		}
	})
}
