package admission

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/internal/connlimit"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics/metricstest"
)

// sendTimeout ends a test that would otherwise hang. It is below the server's own timeouts.
const sendTimeout = readHeaderTimeout / 2

// sendRaw opens a connection without TLS, sends the data and leaves the connection open.
func (s *testServer) sendRaw(t *testing.T, data string) net.Conn {
	conn, err := net.Dial("tcp", s.listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(sendTimeout)))
	_, err = io.WriteString(conn, data)
	require.NoError(t, err)
	return conn
}

// send is sendRaw with TLS.
func (s *testServer) send(t *testing.T, data string) net.Conn {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	config.RootCAs.AddCert(s.certificate.Leaf)
	conn := tls.Client(s.sendRaw(t, ""), config)
	_, err := io.WriteString(conn, data)
	require.NoError(t, err)
	return conn
}

func postHeaders(fields string) string {
	return "POST " + names.InjectPath + " HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n" + fields + "\r\n\r\n"
}

func trackEvictions(t *testing.T, limit string) func() int {
	labels := map[string]string{"limit": limit}
	return metricstest.Series{Name: "kagenti_webhook_connection_evictions_total", Labels: labels}.Track(t)
}

// respondForEver answers a GET of /endless until the write fails, and any other request once it has the body.
func respondForEver(w http.ResponseWriter, r *http.Request) {
	_, err := io.Copy(io.Discard, r.Body)
	for err == nil && r.URL.Path == "/endless" {
		_, err = w.Write(make([]byte, 64<<10))
	}
	respondOK(w, r)
}

// setConnectionLimit applies to the servers that the test starts afterwards.
func setConnectionLimit(t *testing.T, limit connlimit.Limit) {
	original := connectionLimit
	connectionLimit = limit
	t.Cleanup(func() { connectionLimit = original })
}

func TestAStalledClientLosesItsConnectionToAnother(t *testing.T) {
	tests := []struct {
		name       string
		withoutTLS bool
		data       string
	}{
		{name: "silent", withoutTLS: true},
		{name: "in the handshake", withoutTLS: true, data: "\x16\x03\x01"},
		{name: "in the headers", data: "POST / HTTP/1.1\r\n"},
		{name: "in the body", data: postHeaders("Content-Length: 1000000") + "{"},
		{name: "in a chunk", data: postHeaders("Transfer-Encoding: chunked") + "ff\r\n{"},
		{name: "idle", data: postHeaders("Content-Length: 0")},
		{name: "does not read", data: "GET /endless HTTP/1.1\r\nHost: x\r\n\r\n"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			setConnectionLimit(t, connlimit.Limit{Name: "connections", Capacity: 1})
			server := startServer(t, ClientAuth{}, respondForEver)
			evictions := trackEvictions(t, "connections")
			send := server.send
			if test.withoutTLS {
				send = server.sendRaw
			}
			send(t, test.data)

			result, err := server.call(nil)

			require.NoError(t, err)
			assert.Equal(t, okResult, result)
			assert.Equal(t, 1, evictions())
		})
	}
}

func TestStalledBodiesMakeRoomForAPod(t *testing.T) {
	const length = 16 << 10
	handler := newTestHandler(t, "{}", &fakeCluster{}, io.Discard)
	handler.bodies = connlimit.NewBudget(connlimit.Limit{Name: "bodies", Capacity: 2 * length})
	server := startServer(t, ClientAuth{}, handler.ServeHTTP)
	evictions := trackEvictions(t, "bodies")
	// The server says "100 Continue" once the request has its share.
	stalled := server.send(t, postHeaders(fmt.Sprintf("Expect: 100-continue\r\nContent-Length: %d", length)))
	_, err := stalled.Read(make([]byte, 1))
	require.NoError(t, err)

	headers := postHeaders(fmt.Sprintf("Connection: close\r\nContent-Length: %d", length))
	answer, err := io.ReadAll(server.send(t, headers+fmt.Sprintf("%-*s", length, agentReview)))

	require.NoError(t, err)
	assert.Contains(t, string(answer), "JSONPatch")
	assert.Equal(t, 1, evictions())
}

func TestALongHandshakeIsCutOff(t *testing.T) {
	server := startServer(t, ClientAuth{}, respondOK)
	// The first record begins a ClientHello of 64 KiB, and the others continue it.
	const recordHeader = "\x16\x03\x01\x40\x00"
	first := recordHeader + "\x01\x00\xff\xff" + strings.Repeat("x", 16<<10-4)
	conn := server.sendRaw(t, first)
	_, _ = io.WriteString(conn, strings.Repeat(recordHeader+strings.Repeat("x", 16<<10), 2)) // It may be cut off too.

	_, err := io.ReadAll(conn)

	assert.NotErrorIs(t, err, os.ErrDeadlineExceeded, "the server waited for the rest")
}

func TestHeadersPastTheLimitGet431(t *testing.T) {
	server := startServer(t, ClientAuth{}, respondOK)

	answer, err := io.ReadAll(server.send(t, postHeaders("Long: "+strings.Repeat("x", 4<<10))))

	require.NoError(t, err)
	assert.Contains(t, string(answer), "HTTP/1.1 431")
}

func TestAnAdmissionThatWaitsForTheClusterIsNotEvicted(t *testing.T) {
	handler := newTestHandler(t, "{}", &fakeCluster{}, io.Discard)
	handler.bodies = connlimit.NewBudget(connlimit.Limit{Name: "bodies", Capacity: 2 * int64(len(agentReview))})
	injector := handler.options.Injector()
	handler.options.Injector = func() *inject.Injector {
		// With an ended context, another request tries once to make room.
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		assert.False(t, handler.bodies.Acquire(ended, &connlimit.Conn{}, int64(len(agentReview))))
		return injector
	}
	server := startServer(t, ClientAuth{}, handler.ServeHTTP)

	headers := postHeaders(fmt.Sprintf("Connection: close\r\nContent-Length: %d", len(agentReview)))
	answer, err := io.ReadAll(server.send(t, headers+agentReview))

	require.NoError(t, err)
	assert.Contains(t, string(answer), "JSONPatch")
}
