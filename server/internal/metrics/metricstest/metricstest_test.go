package metricstest

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
)

func TestSeriesReadsOnlyItsOwnLabels(t *testing.T) {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "example_total"}, []string{"result"})
	prometheus.MustRegister(counter)
	t.Cleanup(func() { prometheus.Unregister(counter) })
	series := Series{Name: "example_total", Labels: map[string]string{"result": "ok"}}

	counter.WithLabelValues("error").Add(7)
	assert.False(t, series.Exists(t))

	counter.WithLabelValues("ok").Add(2)
	increase := series.Track(t)
	counter.WithLabelValues("ok").Add(3)
	assert.True(t, series.Exists(t))
	assert.InDelta(t, 5, series.Value(t), 0)
	assert.Equal(t, 3, increase())
}
