package integration

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// replicaSeries maps a series, without its target's labels, to its values. They are in
// promtool's notation, a minute apart: "5+1x20" starts at 5 and grows by 1, twenty times.
type replicaSeries map[string]string

const (
	alwaysOne  = "1+0x20"
	alwaysZero = "0+0x20"
	// neverScraped is a series that the replica does not export.
	neverScraped = ""
)

const (
	readySeries     = "kagenti_webhook_ready{}"
	reachableSeries = "kagenti_webhook_api_server_reachable{}"
	watchSeries     = `kagenti_webhook_watch_up{resource="runtimes"}`
	overLimitSeries = `kagenti_webhook_namespaces_over_agent_runtime_limit{resource="runtimes"}`
	errorsSeries    = `kagenti_webhook_admissions_total{result="error",code="owner-unreadable"}`
	fastCallsSeries = `kagenti_webhook_admission_duration_seconds_bucket{le="0.5"}`
	expirySeries    = `kagenti_webhook_certificate_expiry_timestamp_seconds{certificate="serving"}`
	bundleSeries    = "kagenti_webhook_ca_bundle_synced{}"
	configSeries    = `kagenti_webhook_config_valid{file="config.yaml"}`
)

var healthyReplica = replicaSeries{
	"up{}":          alwaysOne,
	readySeries:     alwaysOne,
	reachableSeries: alwaysOne,
	watchSeries:     alwaysOne,
	overLimitSeries: alwaysZero,
	errorsSeries:    alwaysZero,
	fastCallsSeries: "0+60x20",
	expirySeries:    "600000+0x20",
	bundleSeries:    alwaysOne,
	configSeries:    alwaysOne,

	`kagenti_webhook_admission_duration_seconds_bucket{le="5"}`:                  "0+60x20",
	`kagenti_webhook_admission_duration_seconds_bucket{le="+Inf"}`:               "0+60x20",
	`kagenti_webhook_certificate_start_timestamp_seconds{certificate="serving"}`: "-10000+0x20",
}

const (
	keysSeries        = "kagenti_proxy_keys{}"
	keysAgeSeries     = "kagenti_proxy_keys_age_seconds{}"
	unreachableSeries = `kagenti_proxy_requests_total{code="502",reason="app-unreachable"}`
	overloadedSeries  = `kagenti_proxy_requests_total{code="503",reason="overloaded"}`
)

// healthyProxy also refuses strangers, and passes on its app's own errors.
var healthyProxy = replicaSeries{
	keysSeries:    "2+0x20",
	keysAgeSeries: "110+0x20",

	`kagenti_proxy_requests_total{code="401",reason="no-token"}`:    "0+60x20",
	`kagenti_proxy_requests_total{code="502",reason="valid-token"}`: "0+60x20",
}

// alertCase is twenty minutes of two replicas and two agents' proxies, and the alerts that fire at the end.
type alertCase struct {
	name string
	// both and first replace the series of healthyReplica, in both replicas or in the first only.
	both  replicaSeries
	first replicaSeries
	// proxy replaces the series of healthyProxy in the Pod team1/weather.
	proxy replicaSeries
	// want and wantOfProxy have every alert that fires, without its prefix.
	want        []string
	wantOfProxy []string
}

var alertCases = []alertCase{
	{name: "healthy"},
	{name: "healthy without the built-in CA", both: replicaSeries{bundleSeries: neverScraped}},
	{name: "a replica that has just started", first: replicaSeries{readySeries: "_x17 0 0 0 0"}},
	{name: "one replica is down", first: replicaSeries{"up{}": alwaysZero}},
	{name: "every replica is down", both: replicaSeries{"up{}": alwaysZero}, want: []string{"Down"}},
	{name: "running but not ready", both: replicaSeries{readySeries: alwaysZero}, want: []string{"NotReady"}},
	{name: "one is not ready", first: replicaSeries{readySeries: alwaysZero}, want: []string{"ReplicaNotReady"}},
	{
		name:  "cut off from the API server",
		first: replicaSeries{reachableSeries: alwaysZero, watchSeries: alwaysZero, bundleSeries: neverScraped},
		want:  []string{"APIServerUnreachable"},
	},
	{
		name:  "cut off, with a rejected certificate",
		first: replicaSeries{reachableSeries: alwaysZero, watchSeries: alwaysZero, readySeries: alwaysZero},
		want:  []string{"APIServerUnreachable", "ReplicaNotReady"},
	},
	{name: "a watch fails", first: replicaSeries{watchSeries: alwaysZero}, want: []string{"WatchFailing"}},
	{
		name: "too many AgentRuntimes",
		both: replicaSeries{overLimitSeries: alwaysOne},
		want: []string{"AgentRuntimesOverLimit"},
	},
	{name: "admissions fail", first: replicaSeries{errorsSeries: "0+1x20"}, want: []string{"Errors"}},
	{name: "admissions are slow", first: replicaSeries{fastCallsSeries: "0+30x20"}, want: []string{"Slow"}},
	{
		name:  "a certificate was not renewed",
		first: replicaSeries{expirySeries: "1500+0x20"},
		want:  []string{"CertificateExpiring"},
	},
	{name: "caBundle is wrong", both: replicaSeries{bundleSeries: alwaysZero}, want: []string{"BundleStale"}},
	{name: "a file is rejected", first: replicaSeries{configSeries: alwaysZero}, want: []string{"ReloadFailing"}},

	{name: "a proxy that has just started", proxy: replicaSeries{keysSeries: "_x17 0 0 0 0", keysAgeSeries: "_x17 0+60x3"}},
	{
		name:        "a proxy never got keys",
		proxy:       replicaSeries{keysSeries: alwaysZero, keysAgeSeries: "0+60x20"},
		wantOfProxy: []string{"NoKeys"},
	},
	{name: "the issuer is down briefly", proxy: replicaSeries{keysAgeSeries: "110+0x12 170+60x7"}},
	{name: "the issuer stays down", proxy: replicaSeries{keysAgeSeries: "110+60x20"}, wantOfProxy: []string{"KeysStale"}},
	{name: "an app restarts", proxy: replicaSeries{unreachableSeries: "0+0x16 30+0x3"}},
	{name: "an app is down", proxy: replicaSeries{unreachableSeries: "0+1x20"}, wantOfProxy: []string{"AppUnreachable"}},
	{name: "one burst", proxy: replicaSeries{overloadedSeries: "0+0x16 500+0x3"}},
	{name: "a proxy stays full", proxy: replicaSeries{overloadedSeries: "0+1x20"}, wantOfProxy: []string{"Overloaded"}},
}

func TestEachAlertFiresForItsOutageOnly(t *testing.T) {
	t.Parallel()
	groups := renderedRuleGroups(t)
	ruleFile := tempFile(t, string(toJSON(t, map[string]any{"groups": groups})))

	tested := sets.New[string]()
	for _, test := range alertCases {
		tested.Insert(test.want...).Insert(test.wantOfProxy...)
		t.Run(test.name, func(t *testing.T) {
			testFile := tempFile(t, string(toJSON(t, test.promtoolTest(ruleFile))))
			runPromtool(t, "test", "rules", testFile)
		})
	}
	assert.ElementsMatch(t, alertNames(groups), sets.List(tested), "each alert needs a case in which it fires")
}

func renderedRuleGroups(t *testing.T) []any {
	chart := render(t, testenv.Helm4, "metrics: {prometheusRule: {enabled: true}}",
		"--show-only", "templates/monitoring/prometheusrule.yaml")
	require.NoError(t, chart.Err)
	objects, err := testenv.ParseManifest(chart.Stdout)
	require.NoError(t, err)
	require.Len(t, objects, 1)
	groups, _, err := unstructured.NestedSlice(objects[0].Object, "spec", "groups")
	require.NoError(t, err)
	return groups
}

// alertNames returns the names of the groups' alerts, without their prefix.
func alertNames(groups []any) []string {
	var names []string
	for _, group := range groups {
		for _, rule := range group.(map[string]any)["rules"].([]any) {
			alert := rule.(map[string]any)["alert"].(string)
			alert = strings.TrimPrefix(alert, "KagentiWebhook")
			names = append(names, strings.TrimPrefix(alert, "KagentiProxy"))
		}
	}
	return names
}

// promtoolTest returns the content of a file for "promtool test rules". It compares every
// firing alert with those that the case wants, and requires the namespace label on each.
func (c alertCase) promtoolTest(ruleFile string) map[string]any {
	wantSamples := []map[string]any{}
	for _, alert := range c.want {
		labels := `{alertname="KagentiWebhook` + alert + `",namespace="kagenti-webhook-system"}`
		wantSamples = append(wantSamples, map[string]any{"labels": labels, "value": 1})
	}
	for _, alert := range c.wantOfProxy {
		labels := `{alertname="KagentiProxy` + alert + `",namespace="team1",pod="weather"}`
		wantSamples = append(wantSamples, map[string]any{"labels": labels, "value": 1})
	}
	const server = `job="kagenti-webhook-metrics",namespace="kagenti-webhook-system",`
	input := slices.Concat(
		inputSeries(server+`instance="first"`, healthyReplica, c.both, c.first),
		inputSeries(server+`instance="second"`, healthyReplica, c.both),
		inputSeries(`namespace="team1",pod="weather"`, healthyProxy, c.proxy),
		inputSeries(`namespace="team1",pod="travel"`, healthyProxy),
	)
	firing := map[string]any{
		"expr":        `group by (alertname, namespace, pod) (ALERTS{alertstate="firing"})`,
		"eval_time":   "20m",
		"exp_samples": wantSamples,
	}
	test := map[string]any{
		"interval":         "1m",
		"input_series":     input,
		"promql_expr_test": []any{firing},
	}
	return map[string]any{"rule_files": []string{ruleFile}, "tests": []any{test}}
}

// inputSeries returns the series of one Pod, with the labels that the chart's monitors give them. Later layers win.
func inputSeries(targetLabels string, layers ...replicaSeries) []map[string]string {
	all := replicaSeries{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	var input []map[string]string
	for series, values := range all {
		if values != neverScraped {
			labelled := strings.Replace(series, "{", "{"+targetLabels+",", 1)
			input = append(input, map[string]string{"series": labelled, "values": values})
		}
	}
	return input
}
