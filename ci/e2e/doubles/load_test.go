package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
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
