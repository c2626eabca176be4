// Package metrics defines the server's Prometheus metrics. Every label takes its
// values from a fixed list in the code, never from a request.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var register = promauto.With(metrics.Registry)

// The metrics, each described by its Help.
var (
	Admissions = register.NewCounterVec(prometheus.CounterOpts{
		Name: "kagenti_webhook_admissions_total",
		Help: "Admission requests, by result and by the code of the first reason.",
	}, []string{"result", "code"})

	AdmissionWarnings = register.NewCounterVec(prometheus.CounterOpts{
		Name: "kagenti_webhook_admission_warnings_total",
		Help: "Warnings on injected Pods, by code.",
	}, []string{"code"})

	AdmissionSeconds = register.NewHistogram(prometheus.HistogramOpts{
		Name:    "kagenti_webhook_admission_duration_seconds",
		Help:    "Time from receiving an admission request to answering it.",
		Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10},
	})

	OwnerReads = register.NewCounterVec(prometheus.CounterOpts{
		Name: "kagenti_webhook_owner_reads_total",
		Help: "Reads of a ReplicaSet or Job from the API server, by result.",
	}, []string{"result"})

	Reloads = register.NewCounterVec(prometheus.CounterOpts{
		Name: "kagenti_webhook_config_reloads_total",
		Help: "Loads of a changed configuration file, by file and result.",
	}, []string{"file", "result"})

	ConfigValid = register.NewGaugeVec(prometheus.GaugeOpts{
		Name: "kagenti_webhook_config_valid",
		Help: "1 when the file's latest content is in use, 0 when it was rejected.",
	}, []string{"file"})

	CertificateStart = register.NewGaugeVec(prometheus.GaugeOpts{
		Name: "kagenti_webhook_certificate_start_timestamp_seconds",
		Help: "When the serving certificate, or the built-in CA that signed it, became valid.",
	}, []string{"certificate"})

	CertificateExpiry = register.NewGaugeVec(prometheus.GaugeOpts{
		Name: "kagenti_webhook_certificate_expiry_timestamp_seconds",
		Help: "When the serving certificate, or the built-in CA that signed it, expires.",
	}, []string{"certificate"})

	// No labels, but a vector, so that it is absent when another source owns caBundle.
	BundleSynced = register.NewGaugeVec(prometheus.GaugeOpts{
		Name: "kagenti_webhook_ca_bundle_synced",
		Help: "1 when caBundle holds exactly the built-in CAs, else 0.",
	}, nil)

	BundleWrites = register.NewCounterVec(prometheus.CounterOpts{
		Name: "kagenti_webhook_ca_bundle_writes_total",
		Help: "Attempts to write caBundle, by result.",
	}, []string{"result"})
)

// SetBool sets a gauge to 1 or 0.
func SetBool(gauge prometheus.Gauge, value bool) {
	if value {
		gauge.Set(1)
	} else {
		gauge.Set(0)
	}
}
