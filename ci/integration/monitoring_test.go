package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// proxyMetrics returns what the built-in proxy of an agent exposes after one request and one call of its own.
func (r *release) proxyMetrics() string {
	r.t.Helper()
	proxy := r.startReadyAgent(r.withRuntime(agentWithEnv("env: [{name: HTTP_PROXY, value: '"+serveEcho(r.t, "company").URL+"'}]"), routeToTheTool))
	proxy.callOut("http://weather-tool/", "")
	_, err := proxy.Call(r.t.Context(), http.MethodGet, "/", "")
	require.NoError(r.t, err)

	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodGet, "http://"+proxy.HealthAddress+"/metrics", nil)
	require.NoError(r.t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(r.t, err)
	defer response.Body.Close()
	exposed, err := io.ReadAll(response.Body)
	require.NoError(r.t, err)
	return string(exposed)
}

// runPromtool runs a command that must succeed.
func runPromtool(t *testing.T, args ...string) {
	t.Helper()
	promtool, err := testenv.Promtool.Path()
	require.NoError(t, err)
	output, err := exec.CommandContext(t.Context(), promtool, args...).CombinedOutput()
	assert.NoError(t, err, string(output))
}

func TestMonitoringNamesRealMetricsAndRunbooks(t *testing.T) {
	r := install(t, "")
	// Some series exist only after the first admission, or the first warning.
	r.admit(podWith(agentLabel, "containers: [{name: no-port, image: app}]"))
	exposed, err := r.server.Metrics()
	require.NoError(t, err)
	exposed += r.proxyMetrics()

	chart := render(t, testenv.Helm4, `
metrics:
  serviceMonitor: {enabled: true}
  prometheusRule: {enabled: true}
  dashboard: {enabled: true}
`)
	require.NoError(t, chart.Err)
	page := readFile(t, "docs", "monitoring.md")

	t.Run("the chart and the page name only metrics that exist", func(t *testing.T) {
		metricName := regexp.MustCompile(`kagenti_(webhook|proxy)_\w+`)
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
		require.Len(t, matches, 15)
		for _, match := range matches {
			alert := match[1]
			anchor := match[2]
			assert.Contains(t, page, "\n### "+alert+"\n")
			assert.Equal(t, strings.ToLower(alert), anchor)
		}
	})
}

func TestTheDashboardsQueriesAreValid(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(readFile(t, "chart", "dashboard.json")), &dashboard))

	// promtool parses a query only as part of a rule.
	var rules []map[string]string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			query := strings.ReplaceAll(target.Expr, "$__rate_interval", "5m")
			rules = append(rules, map[string]string{"record": fmt.Sprint("query", len(rules)), "expr": query})
		}
	}
	require.NotEmpty(t, rules)
	file := map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}}
	runPromtool(t, "check", "rules", tempFile(t, string(toJSON(t, file))))
}

// podMonitor holds the fields of a PodMonitor that select its targets.
type podMonitor struct {
	Spec struct {
		NamespaceSelector   struct{ Any bool }
		Selector            *metav1.LabelSelector
		PodMetricsEndpoints []struct{ Port string }
	}
}

// targetsIn returns CONTAINER:PORT for each port of a Pod that the monitor selects.
func (m *podMonitor) targetsIn(t *testing.T, pod *corev1.Pod) []string {
	t.Helper()
	selector, err := metav1.LabelSelectorAsSelector(m.Spec.Selector)
	require.NoError(t, err)
	var targets []string
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, port := range container.Ports {
			if selector.Matches(labels.Set(pod.Labels)) && port.Name == m.Spec.PodMetricsEndpoints[0].Port {
				targets = append(targets, fmt.Sprint(container.Name, ":", port.ContainerPort))
			}
		}
	}
	return targets
}

func TestThePodMonitorSelectsEachBuiltInProxyOnce(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	r.up(fmt.Sprintf(`
rossoctl: {enabled: true}
defaults:
  overrides:
    - {name: moved, namespaces: [%[1]s], selector: {matchLabels: {a: moved}}, proxy: {healthPort: 9000}}
    - {name: upstream, namespaces: [%[1]s], selector: {matchLabels: {a: upstream}}, profile: proxy-sidecar}
`, r.name))
	monitor := renderObject[podMonitor](t, "metrics: {podMonitor: {enabled: true}}", "monitoring/podmonitor.yaml")
	assert.True(t, monitor.Spec.NamespaceSelector.Any)
	require.Len(t, monitor.Spec.PodMetricsEndpoints, 1)

	usual := []string{"authbridge-proxy:15126"}
	tests := []struct {
		name string
		pod  *corev1.Pod
		want []string
	}{
		{name: "an agent", pod: agentPod(), want: usual},
		{name: "a tool under rossoctl.io", pod: podWith("rossoctl.io/type: tool", ""), want: usual},
		{name: "an ordinary sidecar", pod: agentAnnotated(names.NativeAnnotation, "false"), want: usual},
		{name: "capture port", pod: restrictedAgentWithCapture("port"), want: usual},
		{name: "another port", pod: podWith(agentLabel+", a: moved", ""), want: []string{"authbridge-proxy:9000"}},
		{name: "proxy-sidecar", pod: podWith(agentLabel+", a: upstream", "")},
		{name: "no agent", pod: podWith("", "")},
	}
	for _, test := range tests {
		assert.Equal(t, test.want, monitor.targetsIn(t, r.admit(test.pod)), test.name)
	}
}

func TestTheProxiesAreMonitoredWithoutTheServersMetrics(t *testing.T) {
	t.Parallel()
	chart := render(t, testenv.Helm4, "metrics: {enabled: false, podMonitor: {enabled: true}, prometheusRule: {enabled: true}}")

	require.NoError(t, chart.Err)
	assert.Contains(t, chart.Stdout, "kind: PodMonitor")
	assert.Contains(t, chart.Stdout, "alert: KagentiProxy")
	assert.NotContains(t, chart.Stdout, "alert: KagentiWebhook")
}
