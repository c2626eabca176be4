// Package metricstest lets tests read the metrics as a scrape would.
package metricstest

import (
	"maps"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
)

// Series names one time series.
type Series struct {
	Name   string
	Labels map[string]string
}

// Value returns a counter's or gauge's value, or a histogram's count. It is zero for an absent series.
func (s Series) Value(t testing.TB) float64 {
	t.Helper()
	value, _ := s.lookUp(t)
	return value
}

// Exists is true when a scrape would include the series.
func (s Series) Exists(t testing.TB) bool {
	t.Helper()
	_, exists := s.lookUp(t)
	return exists
}

// Track returns a function that says how much the series has grown since this call.
// The registry is global, so a test cannot assume that a counter starts at zero.
func (s Series) Track(t testing.TB) func() int {
	t.Helper()
	before := s.Value(t)
	return func() int { return int(s.Value(t) - before) }
}

func (s Series) lookUp(t testing.TB) (value float64, exists bool) {
	t.Helper()
	families, err := prometheus.DefaultGatherer.Gather()
	require.NoError(t, err)
	for _, family := range families {
		if family.GetName() != s.Name {
			continue
		}
		for _, metric := range family.GetMetric() {
			labels := map[string]string{}
			for _, label := range metric.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			if maps.Equal(labels, s.Labels) {
				// A metric has one type, and the getters of the others return zero.
				samples := float64(metric.GetHistogram().GetSampleCount())
				return metric.GetCounter().GetValue() + metric.GetGauge().GetValue() + samples, true
			}
		}
	}
	return 0, false
}
