package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/kagenti/kagenti-webhook/server/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/internal/reload"
)

const loopbackFlags = "--ca-secret=system/ca --webhook-bind-address=127.0.0.1:0 " +
	"--metrics-bind-address=0 --health-probe-bind-address=0 "

// emptyAPIServer returns the configuration for an API server that serves no resource.
func emptyAPIServer(t *testing.T) *rest.Config {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func newTestComponents(t *testing.T, opts *options, restConfig *rest.Config) (*components, error) {
	reloader, err := reload.New(reload.Paths{}, reload.Paths{})
	require.NoError(t, err)
	clients, err := cluster.NewClients(restConfig)
	require.NoError(t, err)
	return newComponents(opts, reloader, clients)
}

func TestTheComponentsRunUntilTheContextEnds(t *testing.T) {
	opts, err := parseCommandLine(loopbackFlags)
	require.NoError(t, err)
	components, err := newTestComponents(t, opts, emptyAPIServer(t))
	require.NoError(t, err)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error)
	go func() { stopped <- components.run(ctx, opts) }()
	require.Eventually(t, components.agentRuntimes.HasSynced, time.Minute, time.Millisecond)

	stop()
	assert.NoError(t, <-stopped)
}

func TestTheProbesNameTheirChecks(t *testing.T) {
	opts, err := parseCommandLine(loopbackFlags)
	require.NoError(t, err)
	components, err := newTestComponents(t, opts, emptyAPIServer(t))
	require.NoError(t, err)
	probes := components.probeHandler().ServeHTTP

	assert.HTTPSuccess(t, probes, http.MethodGet, "/healthz", nil)
	assert.HTTPSuccess(t, probes, http.MethodGet, "/readyz/serving", nil)
	assert.HTTPError(t, probes, http.MethodGet, "/readyz", nil)
	assert.HTTPBodyContains(t, probes, http.MethodGet, "/readyz", url.Values{"verbose": {""}}, "[-]certificate failed")
}

func TestStartupErrorsNameTheirCause(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	tests := []struct {
		name    string
		flag    string
		wantErr string
	}{
		{name: "certificate files", flag: "--webhook-cert-path=" + missing, wantErr: "must hold a matching tls.crt"},
		{name: "client CA", flag: "--client-ca-path=" + missing, wantErr: "--client-ca-path must hold PEM"},
		{name: "address", flag: "--webhook-bind-address=127.0.0.1", wantErr: "cannot serve on --webhook-bind-address"},
		{name: "metrics", flag: "--metrics-bind-address=127.0.0.1", wantErr: "cannot serve on --metrics-bind-address"},
		{name: "probes", flag: "--health-probe-bind-address=127.0.0.1", wantErr: "on --health-probe-bind-address"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			opts, err := parseCommandLine(loopbackFlags + test.flag)
			require.NoError(t, err)

			components, err := newTestComponents(t, opts, emptyAPIServer(t))
			if err == nil {
				err = components.run(t.Context(), opts)
			}
			assert.ErrorContains(t, err, test.wantErr)
		})
	}
}

func TestShutdownDrainsAtOnceAndStopsAfterTheDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		terminating, terminate := context.WithCancel(t.Context())
		var drained atomic.Bool
		ctx := withShutdownDelay(terminating, 5*time.Second, func() { drained.Store(true) })
		synctest.Wait()
		assert.False(t, drained.Load())

		// Time is simulated here, so the elapsed time is exact.
		terminatedAt := time.Now()
		terminate()
		synctest.Wait()
		assert.True(t, drained.Load())
		require.NoError(t, ctx.Err())

		<-ctx.Done()
		assert.Equal(t, 5*time.Second, time.Since(terminatedAt))
	})
}
