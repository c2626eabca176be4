package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func requestOutcome(t *testing.T, args ...string) outcome {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, runRequest(args, &out))
	var result outcome
	require.NoError(t, json.Unmarshal(out.Bytes(), &result))
	return result
}

func TestAgentAddress(t *testing.T) {
	tests := []struct {
		name string
		args []string
		host string
		port string
		want string
	}{
		{name: "no variables", want: ":8000"},
		{name: "obeys them", host: "127.0.0.1", port: "15125", want: "127.0.0.1:15125"},
		{name: "ignores HOST", args: []string{"-ignore-host"}, host: "127.0.0.1", port: "15125", want: ":15125"},
		{name: "ignores them", args: []string{"-ignore-env"}, host: "127.0.0.1", port: "15125", want: ":8000"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Setenv("HOST", test.host)
			t.Setenv("PORT", test.port)
			assert.Equal(t, test.want, parseAgent(test.args).address())
		})
	}
}

func TestAgentPassesTheTokenToAToolThatItKnows(t *testing.T) {
	tool := httptest.NewServer(parseAgent(nil).handler(t.Context()))
	defer tool.Close()
	server := httptest.NewServer(parseAgent([]string{"-call=tool=" + tool.URL}).handler(t.Context()))
	defer server.Close()

	result := requestOutcome(t, "-token=own", server.URL+"/call/tool")
	assert.Equal(t, http.StatusOK, result.Status)
	assert.JSONEq(t, fmt.Sprintf(`{"address": %q, "token": "own"}`, tool.Listener.Addr()), result.Body)
	assert.Equal(t, http.StatusNotFound, requestOutcome(t, server.URL+"/call/other").Status)
}

func TestOnlyAClosedPortIsNoAnswer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler)
	}))
	require.ErrorContains(t, runRequest([]string{server.URL}, &bytes.Buffer{}), "EOF")

	server.Close()
	assert.Contains(t, requestOutcome(t, server.URL).NoAnswer, "connection refused")
}

func TestDatagramsAreEchoed(t *testing.T) {
	connection, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer connection.Close()
	go echoDatagrams(connection)

	assert.Equal(t, outcome{Body: "ping"}, requestOutcome(t, "udp://"+connection.LocalAddr().String()))
}
