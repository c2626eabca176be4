package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// serve runs a handler in this process, as a target with no CPU time or memory of its own.
func serve(t *testing.T, name string, handler http.Handler) target {
	t.Helper()
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return target{name: name, address: server.Listener.Addr().String()}
}

func TestAnAnswerWithoutTheProxyIsAnError(t *testing.T) {
	for _, answer := range []string{`{}`, `{"response":{"allowed":true}}`, `{"response":{"allowed":false}}`} {
		server := serve(t, "idle", answerWith(answer))

		_, err := server.patchFor(samplePod(nil))

		assert.EqualError(t, err, "idle adds no authbridge-proxy: "+answer)
	}
}

func answerWith(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, body)
	}
}

func TestPostReportsAnErrorStatus(t *testing.T) {
	server := serve(t, "broken", http.NotFoundHandler())
	err := server.post(nil, &bytes.Buffer{})
	assert.EqualError(t, err, "broken answered 404 Not Found: 404 page not found\n")
}

func TestTheLoadChecksEachAnswer(t *testing.T) {
	request := encodeReview(samplePod(nil))
	var passedDeadline time.Time
	server := serve(t, "echo", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	var expected bytes.Buffer
	require.NoError(t, server.post(request, &expected))

	latencies, err := server.sendUntil(passedDeadline, request, expected.Len())
	require.NoError(t, err)
	assert.Len(t, latencies, 1)

	_, err = server.sendUntil(passedDeadline, request, expected.Len()+1)
	require.ErrorContains(t, err, "echo answered")

	_, err = serve(t, "stale", answerWith(sampleUID)).sendUntil(passedDeadline, request, len(sampleUID))
	assert.EqualError(t, err, "stale answered "+sampleUID)
}

// countdown returns the durations from n milliseconds down to 1.
func countdown(n int) []time.Duration {
	var samples []time.Duration
	for i := n; i > 0; i-- {
		samples = append(samples, time.Duration(i)*time.Millisecond)
	}
	return samples
}

func TestPercentile(t *testing.T) {
	tests := []struct {
		name    string
		samples int
		percent int
		want    time.Duration
	}{
		{name: "one sample", samples: 1, percent: 99, want: time.Millisecond},
		{name: "the median of an odd count", samples: 5, percent: 50, want: 3 * time.Millisecond},
		{name: "the median of an even count rounds down", samples: 4, percent: 50, want: 2 * time.Millisecond},
		{name: "p99", samples: 300, percent: 99, want: 297 * time.Millisecond},
		{name: "the maximum", samples: 300, percent: 100, want: 300 * time.Millisecond},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, percentile(countdown(test.samples), test.percent))
		})
	}
}

func TestSummarize(t *testing.T) {
	want := measurement{
		cpu:       300 * time.Microsecond,
		perSecond: 50,
		p99:       99 * time.Millisecond,
	}
	assert.Equal(t, want, summarize(countdown(100), 30*time.Millisecond, 2*time.Second))
}

func TestMediansTakesTurnsAndKeepsTheMiddleRound(t *testing.T) {
	var order strings.Builder
	// Each result carries its round's number as p99, to show that a round is kept whole.
	scriptedLoad := func(name string, cpuByRound ...time.Duration) func() measurement {
		round := 0
		return func() measurement {
			order.WriteString(name)
			result := measurement{cpu: cpuByRound[round], p99: time.Duration(round)}
			round++
			return result
		}
	}

	results := medians(scriptedLoad("a", 30, 900, 10, 20, 40, 1, 50), scriptedLoad("b", 5, 4, 1, 2, 3, 0, 9))
	assert.Equal(t, []measurement{{cpu: 30, p99: 0}, {cpu: 3, p99: 4}}, results)
	assert.Equal(t, "ababababababab", order.String())
}

func TestParseCPUTime(t *testing.T) {
	const stat = "42 (a name) S 1 42 42 0 -1 4194560 900 0 0 0 120 30 7 9 20 0 8 0 1000"
	assert.Equal(t, 1500*time.Millisecond, parseCPUTime(stat))
}

func TestParsePeakMemoryMiB(t *testing.T) {
	const status = "VmPeak:\t 1300000 kB\nVmHWM:\t   35000 kB\nVmRSS:\t   20000 kB\n"
	assert.Equal(t, 35, parsePeakMemoryMiB(status))
}
