// Package metrics defines the server's Prometheus metrics. Every label takes its
// values from the code or the command line, never from a request.
package metrics

import (
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// factory registers each metric in the default registry, which also has the go_* and process_* series.
var factory = promauto.With(prometheus.DefaultRegisterer)

// The metrics, each described by its Help.
var (
	Admissions = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "kagenti_webhook_admissions_total",
		Help: "Admission requests, by result and by the code of the first reason.",
	}, []string{"result", "code"})

	AdmissionWarnings = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "kagenti_webhook_admission_warnings_total",
		Help: "Warnings on injected Pods, by code.",
	}, []string{"code"})

	AdmissionSeconds = factory.NewHistogram(prometheus.HistogramOpts{
		Name:    "kagenti_webhook_admission_duration_seconds",
		Help:    "Time from receiving an admission request to answering it.",
		Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10},
	})

	ConnectionEvictions = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "kagenti_webhook_connection_evictions_total",
		Help: "Stalled or idle connections that were closed to make room for others, by the limit that was reached.",
	}, []string{"limit"})

	OwnerReads = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "kagenti_webhook_owner_reads_total",
		Help: "Reads of a ReplicaSet, Job or Pod from the API server, by result.",
	}, []string{"result"})

	Reloads = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "kagenti_webhook_config_reloads_total",
		Help: "Loads of a changed configuration file, by file and result.",
	}, []string{"file", "result"})

	ConfigValid = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "kagenti_webhook_config_valid",
		Help: "1 when the file's latest content is in use, 0 when it was rejected.",
	}, []string{"file"})

	CertificateStart = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "kagenti_webhook_certificate_start_timestamp_seconds",
		Help: "When the serving certificate, or the built-in CA that signed it, became valid.",
	}, []string{"certificate"})

	CertificateExpiry = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "kagenti_webhook_certificate_expiry_timestamp_seconds",
		Help: "When the serving certificate, or the built-in CA that signed it, expires.",
	}, []string{"certificate"})

	// BundleSynced is a vector without labels, so that it can be absent: when another
	// source owns caBundle, and while this replica cannot see it.
	BundleSynced = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "kagenti_webhook_ca_bundle_synced",
		Help: "1 when caBundle holds exactly the built-in CAs, else 0.",
	}, nil)

	BundleWrites = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "kagenti_webhook_ca_bundle_writes_total",
		Help: "Attempts to write caBundle, by result.",
	}, []string{"result"})

	APIServerReachable = factory.NewGauge(prometheus.GaugeOpts{
		Name: "kagenti_webhook_api_server_reachable",
		Help: "1 while the API server answers this replica, else 0.",
	})

	WatchUp = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "kagenti_webhook_watch_up",
		Help: "1 while this replica's copy of the resource is kept current, or the resource is not installed, else 0.",
	}, []string{"resource"})

	NamespacesOverRuntimeLimit = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "kagenti_webhook_namespaces_over_agent_runtime_limit",
		Help: "Namespaces whose AgentRuntimes do not fit in memory, so that their agent Pods are denied.",
	}, []string{"resource"})
)

// Handler serves /metrics.
func Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(prometheus.DefaultGatherer, promhttp.HandlerOpts{}))
	return mux
}

// InitCounter exports a counter at zero. One that appeared with its first event would hide that event from rate().
func InitCounter(counter *prometheus.CounterVec, labelValues ...string) {
	counter.WithLabelValues(labelValues...)
}

// SetBool sets a gauge to 1 or 0.
func SetBool(gauge prometheus.Gauge, value bool) {
	if value {
		gauge.Set(1)
		return
	}
	gauge.Set(0)
}

// readinessCheck is nil until ReportReadiness.
var readinessCheck atomic.Pointer[func() error]

func init() {
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "kagenti_webhook_ready",
		Help: "1 when this replica passes its readiness probe, else 0.",
	}, readiness)
}

// ReportReadiness makes each scrape run the check, so that the metric and the probe cannot differ.
func ReportReadiness(check func() error) {
	readinessCheck.Store(&check)
}

func readiness() float64 {
	check := readinessCheck.Load()
	if check == nil || (*check)() != nil {
		return 0
	}
	return 1
}
