package admission

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newCertificate returns a self-signed certificate for loopback, which can serve as its own CA.
func newCertificate(t *testing.T, commonName string) *tls.Certificate {
	publicKey, privateKey, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: commonName},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter:    time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, publicKey, privateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: privateKey, Leaf: leaf}
}

func writeCAFile(t *testing.T, certificates ...*tls.Certificate) string {
	var data []byte
	for _, certificate := range certificates {
		data = append(data, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Leaf.Raw})...)
	}
	path := filepath.Join(t.TempDir(), "ca.crt")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func respondOK(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "ok")
}

// testServer is a running Server on loopback.
type testServer struct {
	*Server
	certificate *tls.Certificate
	stop        context.CancelFunc
	stopped     chan struct{}
}

func startServer(t *testing.T, clientAuth ClientAuth, handler http.HandlerFunc) *testServer {
	certificate := newCertificate(t, "webhook")
	server, err := Listen(ServerOptions{
		Address:        "127.0.0.1:0",
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate, nil },
		ClientAuth:     clientAuth,
		Handler:        handler,
		ErrorObserver:  io.Discard,
	})
	require.NoError(t, err)

	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		assert.NoError(t, server.Start(ctx))
	}()
	t.Cleanup(func() { <-stopped })
	return &testServer{Server: server, certificate: certificate, stop: stop, stopped: stopped}
}

type httpResult struct {
	protocol         string
	status           int
	body             string
	closesConnection bool
}

var okResult = httpResult{protocol: "HTTP/1.1", status: http.StatusOK, body: "ok"}

// call makes one request on a new connection that offers HTTP/2. The client certificate may be nil.
func (s *testServer) call(clientCertificate *tls.Certificate) (httpResult, error) {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(s.certificate.Leaf)
	if clientCertificate != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return clientCertificate, nil
		}
	}
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}}
	defer client.CloseIdleConnections()

	response, err := client.Get("https://" + s.listener.Addr().String())
	if err != nil {
		return httpResult{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return httpResult{
		protocol:         response.Proto,
		status:           response.StatusCode,
		body:             string(body),
		closesConnection: response.Close,
	}, err
}

func TestClientAuth(t *testing.T) {
	apiServer := newCertificate(t, "apiserver")
	other := newCertificate(t, "other")
	caFile := writeCAFile(t, apiServer, other)
	names := []string{"aggregator", "apiserver"}

	tests := []struct {
		name        string
		caFile      string
		commonNames []string
		certificate *tls.Certificate
		wantAllowed bool
	}{
		{name: "no client check", wantAllowed: true},
		{name: "any certificate of the CA", caFile: caFile, certificate: other, wantAllowed: true},
		{name: "listed name", caFile: caFile, commonNames: names, certificate: apiServer, wantAllowed: true},
		{name: "unlisted name", caFile: caFile, commonNames: names, certificate: other},
		{name: "no certificate", caFile: caFile},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			clientAuth, err := NewClientAuth(test.caFile, test.commonNames)
			require.NoError(t, err)
			rejections := admissionsTotal("bad-request", "unknown-caller").Track(t)

			result, err := startServer(t, clientAuth, respondOK).call(test.certificate)

			require.NoError(t, err)
			if test.wantAllowed {
				assert.Equal(t, okResult, result)
				assert.Zero(t, rejections())
				return
			}
			assert.Equal(t, http.StatusUnauthorized, result.status)
			assert.Equal(t, "present the API server's client certificate\n", result.body)
			assert.Equal(t, 1, rejections())
		})
	}
}

func TestACertificateOfAnotherCAFailsTheHandshake(t *testing.T) {
	clientAuth, err := NewClientAuth(writeCAFile(t, newCertificate(t, "apiserver")), []string{"apiserver"})
	require.NoError(t, err)

	_, err = startServer(t, clientAuth, respondOK).call(newCertificate(t, "apiserver"))

	assert.Error(t, err)
}

func TestAClientCAFileMustHoldCertificates(t *testing.T) {
	_, err := NewClientAuth(writeCAFile(t), nil)

	assert.ErrorContains(t, err, "--client-ca-path must hold PEM certificates")
}

func TestListenFailsOnABusyPort(t *testing.T) {
	first := startServer(t, ClientAuth{}, respondOK)

	_, err := Listen(ServerOptions{Address: first.listener.Addr().String()})

	var listenErr *net.OpError
	require.ErrorAs(t, err, &listenErr)
	assert.Equal(t, "listen", listenErr.Op)
}

func TestADrainingServerAnswersAndClosesConnections(t *testing.T) {
	server := startServer(t, ClientAuth{}, respondOK)
	require.NoError(t, server.Ready())

	server.Drain()

	require.EqualError(t, server.Ready(), "shutting down")
	result, err := server.call(nil)
	require.NoError(t, err)
	assert.Equal(t, "ok", result.body)
	assert.True(t, result.closesConnection)
}

func TestShutdownLetsARequestInFlightFinish(t *testing.T) {
	received := make(chan struct{})
	shuttingDown := make(chan struct{})
	server := startServer(t, ClientAuth{}, func(w http.ResponseWriter, r *http.Request) {
		close(received)
		<-shuttingDown
		assert.NoError(t, r.Context().Err(), "the request may still need the API server")
		respondOK(w, r)
	})
	server.httpServer.RegisterOnShutdown(func() { close(shuttingDown) })
	go func() {
		<-received
		server.stop()
	}()

	result, err := server.call(nil)

	require.NoError(t, err)
	assert.Equal(t, "ok", result.body)
	<-server.stopped
}
