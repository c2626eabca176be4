package cluster

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSendProbes(t *testing.T) {
	const proxyPath = "/api/v1/namespaces/team1/pods/a:8000/proxy" + probePath
	tests := []struct {
		name        string
		handler     http.HandlerFunc
		wantCode    int
		wantRefused bool
	}{
		{
			name:     "the Pod's own 401",
			handler:  func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no token", http.StatusUnauthorized) },
			wantCode: http.StatusUnauthorized,
		},
		{
			name:    "the API server's 401",
			handler: func(w http.ResponseWriter, _ *http.Request) { respondError(w, http.StatusUnauthorized, "who?") },
		},
		{
			name: "a closed port",
			handler: func(w http.ResponseWriter, _ *http.Request) {
				respondError(w, http.StatusServiceUnavailable, "dial tcp: connect: connection refused")
			},
			wantRefused: true,
		},
		{
			name:     "a redirect is not followed",
			handler:  func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/version", http.StatusFound) },
			wantCode: http.StatusFound,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			reader := fakeCluster{handlers: map[string]http.HandlerFunc{"GET " + proxyPath: test.handler}}.connect(t)
			probe := &Probe{Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team1", Name: "a"}}, Port: 8000}
			require.NoError(t, reader.SendProbes(t.Context(), []*Probe{probe}, 0))

			assert.Equal(t, test.wantCode, probe.StatusCode)
			assert.Equal(t, test.wantCode == 0, probe.Err != nil)
			assert.Equal(t, test.wantRefused, probe.WasRefused())
		})
	}
}

func TestAProbeKeepsWhatShowsWhoAnswered(t *testing.T) {
	refuse := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "no token", http.StatusUnauthorized)
	}
	handlers := map[string]http.HandlerFunc{"GET /api/v1/namespaces/team1/pods/a:8000/proxy" + probePath: refuse}
	probe := &Probe{Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team1", Name: "a"}}, Port: 8000}
	require.NoError(t, fakeCluster{handlers: handlers}.connect(t).SendProbes(t.Context(), []*Probe{probe}, 0))

	assert.Equal(t, "Bearer", probe.Challenge)
	assert.Equal(t, "no token\n", string(probe.Body))
}
