package integration

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestAThrottledListIsNoCleanResult(t *testing.T) {
	r := healthy(t, "")
	apiServer, err := url.Parse(r.Config.Host)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(apiServer)
	forward.Transport, err = rest.TransportFor(r.Config)
	require.NoError(t, err)
	throttle := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "/agentruntimes") {
			http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
			return
		}
		forward.ServeHTTP(w, request)
	}))
	t.Cleanup(throttle.Close)

	for _, command := range []string{"doctor", "status", "explain deployment/weather-agent", "restart --dry-run"} {
		args := strings.Fields("kagenti " + command + " -n " + r.name + " --kube-apiserver=" + throttle.URL)

		output := r.Run(t.Context(), testenv.Helm4, args...)

		assert.Equal(t, 2, output.ExitCode, command)
		assert.Regexp(t, "(?i)too many requests", output.Stderr, command)
	}
}
