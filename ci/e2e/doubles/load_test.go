package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLoadReportsFailures(t *testing.T) {
	// With this many, some caller fails twice in a row.
	const requests = 3 * loadCallers
	input, inputWriter := io.Pipe()
	var received atomic.Int32
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		count := received.Add(1)
		if count > 1 {
			w.WriteHeader(http.StatusUnauthorized)
		}
		if count == requests {
			inputWriter.Close()
		}
	}))
	defer agent.Close()
	keycloak := httptest.NewServer(newIssuer().handler())
	defer keycloak.Close()

	var out bytes.Buffer
	require.NoError(t, runLoad([]string{"-mint=" + keycloak.URL + realmPath + "/mint", agent.URL}, input, &out))

	var report loadReport
	require.NoError(t, json.Unmarshal(out.Bytes(), &report))
	assert.Equal(t, int(received.Load())-1, report.Failed)
	assert.Equal(t, report.Sent, report.Failed)
	assert.Positive(t, report.LongestFailure)
	assert.Contains(t, report.LastError, "401")
}

func TestLoadKeepsItsConnections(t *testing.T) {
	const requests = 5 * loadCallers
	input, inputWriter := io.Pipe()
	var mutex sync.Mutex
	var received int
	connections := map[string]bool{}
	agent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		assert.Equal(t, http.MethodPost, request.Method)
		assert.Equal(t, "own", bearerToken(request))
		mutex.Lock()
		defer mutex.Unlock()
		connections[request.RemoteAddr] = true
		received++
		if received == requests {
			inputWriter.Close()
		}
	}))
	defer agent.Close()

	require.NoError(t, runLoad([]string{"-token=own", "-size=1", "-keep-alive", agent.URL}, input, io.Discard))
	assert.LessOrEqual(t, len(connections), 1+loadCallers, "one for the first request, and one for each caller")
}
