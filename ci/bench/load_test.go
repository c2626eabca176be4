package main

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// serve runs a handler in this process, as a target with no CPU time or memory of its own.
func serve(t *testing.T, name string, handler http.Handler) target {
	t.Helper()
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return target{name: name, address: server.Listener.Addr().String()}
}

func serveTestBaseline(t *testing.T, name string, input []byte) target {
	t.Helper()
	inputFile := filepath.Join(t.TempDir(), "input.json")
	require.NoError(t, os.WriteFile(inputFile, input, 0o600))
	return serve(t, name, baselineHandler(name, inputFile))
}

// injectedSample returns the sample Pod with one change of each kind that the webhook makes.
func injectedSample() *corev1.Pod {
	pod := samplePod(nil)
	pod.Annotations = map[string]string{"status": "injected"}
	pod.Spec.InitContainers = []corev1.Container{{Name: "proxy"}}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "shared"})
	app := &pod.Spec.Containers[0]
	app.Env = append(app.Env, corev1.EnvVar{Name: "ADDED", Value: "1"})
	return pod
}

func TestFloorAllowsThePodUnchanged(t *testing.T) {
	sample := sampleReview()
	response := serveTestBaseline(t, floorBaseline, nil).admit(sample)
	assert.Equal(t, encodePod(sample.pod), encodePod(sample.patchedPod(response)))
}

func TestReplaySendsTheWebhooksResponseWithoutItsUID(t *testing.T) {
	replay := serveTestBaseline(t, replayBaseline, []byte(`{"uid":"`+placeholderUID+`","patch":"abc"}`))
	assert.JSONEq(t, `{"uid":"","patch":"abc"}`, string(replay.admit(sampleReview())))
}

func TestConventionalMakesTheWebhooksChangeOnce(t *testing.T) {
	want := encodePod(injectedSample())
	conventional := serveTestBaseline(t, conventionalBaseline, want)

	firstCall := sampleReview()
	injected := firstCall.patchedPod(conventional.admit(firstCall))
	assert.JSONEq(t, string(want), string(encodePod(injected)))

	secondCall := review{pod: injected}
	assert.Equal(t, injected, secondCall.patchedPod(conventional.admit(secondCall)))
}

func TestPostReportsAnErrorStatus(t *testing.T) {
	server := serve(t, "broken", http.NotFoundHandler())
	err := server.post(nil, &bytes.Buffer{})
	assert.EqualError(t, err, "broken answered 404 Not Found: 404 page not found\n")
}

func TestRunWorkerChecksEachResponse(t *testing.T) {
	sample := sampleReview()
	var passedDeadline time.Time

	t.Run("a server that echoes the request's UID", func(t *testing.T) {
		server := serveTestBaseline(t, conventionalBaseline, encodePod(injectedSample()))
		latencies := server.runWorker(3, sample.body(), server.admit(sample), passedDeadline)
		assert.Len(t, latencies, 1)
	})

	t.Run("a server that sends a stale UID", func(t *testing.T) {
		server := serve(t, "stale", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(placeholderUID))
		}))
		assert.PanicsWithValue(t, "stale answered "+placeholderUID, func() {
			server.runWorker(3, sample.body(), server.admit(sample), passedDeadline)
		})
	})
}

func TestResponseMatches(t *testing.T) {
	const expected = "uid-1 a b"
	tests := []struct {
		name     string
		server   string
		response string
		want     bool
	}{
		{name: "the same bytes", server: "kagenti-webhook", response: expected, want: true},
		{name: "another order", server: "kagenti-webhook", response: "uid-1 b a", want: false},
		{name: "another order, from a diff", server: conventionalBaseline, response: "uid-1 b a", want: true},
		{name: "another length, from a diff", server: conventionalBaseline, response: "uid-1 a", want: false},
		{name: "another UID, from a diff", server: conventionalBaseline, response: "uid-2 a b", want: false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			server := target{name: test.server}
			assert.Equal(t, test.want, server.responseMatches([]byte(test.response), []byte(expected), "uid-1"))
		})
	}
}
