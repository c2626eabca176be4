package testenv

import (
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Metrics returns the text of /metrics.
func (s *Server) Metrics() (string, error) {
	return httpGet("http://" + s.MetricsAddress + "/metrics")
}

// Metric sums the counters or gauges of that name that have all the NAME=VALUE labels.
func (s *Server) Metric(name string, labels ...string) (float64, error) {
	text, err := s.Metrics()
	if err != nil {
		return 0, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		return 0, err
	}

	var sum float64
	for _, series := range families[name].GetMetric() {
		seriesLabels := sets.New[string]()
		for _, label := range series.GetLabel() {
			seriesLabels.Insert(label.GetName() + "=" + label.GetValue())
		}
		if seriesLabels.HasAll(labels...) {
			// A series is one or the other, and the getter of the other returns 0.
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
		}
	}
	return sum, nil
}
