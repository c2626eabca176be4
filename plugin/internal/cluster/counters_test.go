package cluster

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func metricsText(started, failures int) string {
	return fmt.Sprintf(`# HELP apiserver_admission_webhook_request_total [ALPHA] Requests
# TYPE apiserver_admission_webhook_request_total counter
apiserver_admission_webhook_request_total{code="200",name="hook",rejected="false",type="admit"} 10
apiserver_admission_webhook_request_total{code="503",name="hook",rejected="true",type="admit"} %[2]d
apiserver_admission_webhook_request_total{code="200",name="hook",rejected="false",type="validating"} 1e+06
apiserver_admission_webhook_rejection_count{error_type="calling_webhook_error",name="hook",type="admit"} %[2]d
apiserver_admission_webhook_rejection_count{error_type="no_error",name="hook",type="admit"} 7
apiserver_admission_webhook_fail_open_count{name="hook",type="validating"} 3
apiserver_crd_conversion_webhook_duration_seconds_count{crd_name="a.b",succeeded="false"} 4
apiserver_crd_conversion_webhook_duration_seconds_count{crd_name="a.b",succeeded="true"} 1
apiserver_crd_conversion_webhook_duration_seconds_sum{crd_name="a.b",succeeded="true"} 99
process_start_time_seconds %[1]d
`, started, failures)
}

func TestParseCounters(t *testing.T) {
	counts, started, err := parseCounters([]byte(metricsText(1000, 2)))

	require.NoError(t, err)
	assert.Equal(t, time.Unix(1000, 0), started)
	want := map[string]CallCounts{
		"admit/hook":      {Total: 12, Failed: 2},
		"validating/hook": {Total: 1_000_000, Failed: 3},
		"conversion/a.b":  {Total: 5, Failed: 4},
	}
	assert.Equal(t, want, counts)
}

func TestCountersAreComparedOnlyWithinOneAPIServer(t *testing.T) {
	tests := map[string]struct {
		second string
		want   CallCounts
	}{
		"the same API server": {second: metricsText(1000, 5), want: CallCounts{Total: 3, Failed: 3}},
		"another API server":  {second: metricsText(2000, 5)},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			readings := make(chan string, 2)
			readings <- metricsText(1000, 2)
			readings <- test.second
			reader := fakeCluster{
				objects: []string{webhookConfiguration("name: a", viaService)},
				handlers: map[string]http.HandlerFunc{
					"GET /metrics": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, <-readings) },
				},
			}.connect(t)

			reader.CountCalls(t.Context(), reader.Snapshot, func() { assert.Len(t, readings, 1) })

			require.Empty(t, reader.Unread)
			assert.Equal(t, test.want, reader.Counters.DuringRun(reader.Webhooks[0]))
		})
	}
}
