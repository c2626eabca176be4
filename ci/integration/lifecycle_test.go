package integration

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestAStoppingServerKeepsAnswering(t *testing.T) {
	r := install(t, "shutdownDelaySeconds: 300")
	r.server.Terminate()
	eventually(t, func(t *assert.CollectT) { assert.Error(t, r.server.Ready()) })
	assert.Equal(t, defaultSidecars, initNames(r.admit(agentPod())))

	require.NoError(t, r.upgrade("shutdownDelaySeconds: 0").Err)
	prompt := r.startServer(testenv.FreeAddress())
	require.NoError(t, prompt.AwaitReady(t.Context()))
	prompt.Terminate()
	<-prompt.Exited()
}

func TestAnUpgradeIsLiveBeforeTheKubeletNotices(t *testing.T) {
	r := install(t, "")
	require.NoError(t, r.upgrade("featureGates: {spiffeHelper: false}").Err)
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) { assert.Equal(t, defaultSidecars[1:], initNames(pod)) })
}

func TestWhileTheAPIServerIsAway(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t)).up("")
	r.apply(agentRuntime("known", "apps/v1", "Deployment", "known") + deployment("known", ""))
	r.awaitRuntimes()
	known := agentPod()
	known.OwnerReferences = r.pods("app=known", 1)[0].OwnerReferences
	unknown := known.DeepCopy()
	unknown.OwnerReferences[0].UID = "another"
	post := r.poster()

	r.KillAPIServer()
	assert.Contains(t, string(post(toJSON(t, known)).Patch), "OTEL_EXPORTER_OTLP_ENDPOINT")
	denied := post(toJSON(t, unknown))
	require.False(t, denied.Allowed)
	assert.EqualValues(t, 503, denied.Result.Code)
	assert.Regexp(t, `^\[owner-unreadable\] .* Fix: retry`, denied.Result.Message)
	require.NoError(t, r.server.Ready())

	require.NoError(t, r.StartAPIServer(t.Context()))
	r.awaitRuntimes()
}

func TestMonitoringNamesRealMetricsAndRunbooks(t *testing.T) {
	r := install(t, "")
	r.admit(agentPod())
	exposed, err := r.server.Metrics()
	require.NoError(t, err)
	rendered := render(t, testenv.Helm4, "metrics: {serviceMonitor: {enabled: true}, prometheusRule: {enabled: true}, dashboard: {enabled: true}}")
	require.NoError(t, rendered.Err)
	manual := readFile(t, "docs", "monitoring.md")

	metric := regexp.MustCompile(`kagenti_webhook_\w+`)
	require.Greater(t, len(metric.FindAllString(rendered.Stdout, -1)), 15)
	for _, name := range metric.FindAllString(rendered.Stdout+manual, -1) {
		assert.Regexp(t, `(?m)^(# TYPE )?`+name+`\b`, exposed)
	}
	for _, name := range regexp.MustCompile(`# TYPE (kagenti_\w+)`).FindAllStringSubmatch(exposed, -1) {
		assert.Contains(t, manual, "`"+name[1]+"`")
	}
	alerts := regexp.MustCompile(`(?s)alert: (\w+).*?runbook_url: \S+#(\w+)`).FindAllStringSubmatch(rendered.Stdout, -1)
	require.Len(t, alerts, 6)
	for _, alert := range alerts {
		assert.Contains(t, manual, "\n### "+alert[1]+"\n")
		assert.Equal(t, strings.ToLower(alert[1]), alert[2])
	}
}

func TestTheEmergencySwitches(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t)).up("")
	switches := regexp.MustCompile("(?s)## Emergency off.*?```sh\n(.*?)```.*?```sh\n(.*?)```").FindStringSubmatch(readFile(t, "docs", "monitoring.md"))
	uninjected := func(t *assert.CollectT, pod *corev1.Pod) { assert.Empty(t, initNames(pod)) }
	shell(t, r.Cluster, "cd "+testenv.Path()+"; "+switches[1])
	r.eventually(agentPod(), uninjected)
	r.server.Kill()
	shell(t, r.Cluster, switches[2])
	r.eventually(agentPod(), uninjected)
}
