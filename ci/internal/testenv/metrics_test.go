package testenv

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// serveText starts a server that answers one path, and returns its HOST:PORT.
func serveText(t *testing.T, path string, status int, body string) string {
	t.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestMetric(t *testing.T) {
	const metrics = `# TYPE admissions_total counter
admissions_total{outcome="injected",reason=""} 5
admissions_total{outcome="refused",reason="port-conflict"} 2
admissions_total{outcome="refused",reason="host-network"} 1
# TYPE bundle_synced gauge
bundle_synced 1
`
	server := &Server{MetricsAddress: serveText(t, "/metrics", http.StatusOK, metrics)}

	tests := []struct {
		name   string
		metric string
		labels []string
		want   int
	}{
		{name: "every series", metric: "admissions_total", want: 8},
		{name: "one label", metric: "admissions_total", labels: []string{"outcome=refused"}, want: 3},
		{
			name:   "two labels",
			metric: "admissions_total",
			labels: []string{"outcome=refused", "reason=port-conflict"},
			want:   2,
		},
		{name: "a label that no series has", metric: "admissions_total", labels: []string{"outcome=error"}, want: 0},
		{name: "a gauge", metric: "bundle_synced", want: 1},
		{name: "an unknown metric", metric: "unknown", want: 0},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			sum, err := server.Metric(test.metric, test.labels...)
			require.NoError(t, err)
			assert.InDelta(t, test.want, sum, 0)
		})
	}
}

func TestMetricReportsAFailedScrape(t *testing.T) {
	tests := []struct {
		name      string
		status    int
		body      string
		wantError string
	}{
		{name: "an error status", status: http.StatusForbidden, body: "no", wantError: "403 Forbidden: no"},
		{name: "text that is not metrics", status: http.StatusOK, body: "up high\n", wantError: "parsing error"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			server := &Server{MetricsAddress: serveText(t, "/metrics", test.status, test.body)}
			_, err := server.Metric("up")
			assert.ErrorContains(t, err, test.wantError)
		})
	}
}
