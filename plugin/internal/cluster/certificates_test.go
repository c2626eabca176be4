package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// newTLSServer starts a webhook server that fails the test if it gets a request.
func newTLSServer(t *testing.T, clientAuth tls.ClientAuthType) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the webhook got a request")
	}))
	// In TLS 1.2, a missing client certificate fails the client's side of the handshake too.
	server.TLS = &tls.Config{ClientAuth: clientAuth, MaxVersion: tls.VersionTLS12}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func readCertificates(t *testing.T, cluster fakeCluster) *reader {
	reader := cluster.connect(t)
	reader.readBackends()
	reader.readCertificates()
	return reader
}

func TestReadCertificatesFromAURL(t *testing.T) {
	tests := []struct {
		name       string
		clientAuth tls.ClientAuthType
	}{
		{name: "any client may connect", clientAuth: tls.NoClientCert},
		{name: "a client certificate is required", clientAuth: tls.RequireAnyClientCert},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			server := newTLSServer(t, test.clientAuth)
			clientConfig := fmt.Sprintf("url: %q", server.URL)
			reader := readCertificates(t, fakeCluster{objects: []string{
				webhookConfiguration("name: a", clientConfig),
				webhookConfiguration("name: b", clientConfig),
			}})

			want := ServedCertificates{Chains: []ServedChain{{
				From:  "handshake with " + server.Listener.Addr().String(),
				Chain: []*x509.Certificate{server.Certificate()},
			}}}
			assert.Equal(t, want, reader.Webhooks[0].Certificates)
			assert.Equal(t, want, reader.Webhooks[1].Certificates)
		})
	}
}

func TestReadCertificatesFromPods(t *testing.T) {
	server := newTLSServer(t, tls.NoClientCert)
	var endpoints []string
	for _, pod := range []string{"b", "gone", "a"} {
		endpoints = append(endpoints, "{targetRef: {kind: Pod, name: "+pod+"}}")
	}
	reader := readCertificates(t, fakeCluster{
		objects: []string{
			webhookConfiguration("name: a", viaService),
			serverService,
			endpointSlice(strings.Join(endpoints, ", ")),
		},
		handlers: map[string]http.HandlerFunc{
			"POST /api/v1/namespaces/hooks/pods/a/portforward": forwardTo(t, server),
			"POST /api/v1/namespaces/hooks/pods/b/portforward": forwardTo(t, server),
		},
	})

	served := reader.Webhooks[0].Certificates
	chain := []*x509.Certificate{server.Certificate()}
	want := []ServedChain{
		{From: "handshake with Pod a", Pod: "a", Chain: chain},
		{From: "handshake with Pod b", Pod: "b", Chain: chain},
	}
	assert.Equal(t, want, served.Chains)
	require.Len(t, served.Gaps, 1)
	assert.Contains(t, served.Gaps[0], "no handshake with Pod gone: ")
	assert.False(t, served.NoPodSpeaksTLS)
}

func TestAPodThatSpeaksNoTLSIsToldFromOneThatCannotBeReached(t *testing.T) {
	plainServer := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(plainServer.Close)

	for pod, want := range map[string]bool{"plain": true, "unreachable": false} {
		reader := readCertificates(t, fakeCluster{
			objects: []string{
				webhookConfiguration("name: a", viaService),
				serverService,
				endpointSlice("{targetRef: {kind: Pod, name: " + pod + "}}"),
			},
			handlers: map[string]http.HandlerFunc{
				"POST /api/v1/namespaces/hooks/pods/plain/portforward": forwardTo(t, plainServer),
			},
		})

		assert.Equal(t, want, reader.Webhooks[0].Certificates.NoPodSpeaksTLS, pod)
	}
}

// forwardTo serves the portforward subresource over SPDY, and connects its data stream to the server.
func forwardTo(t *testing.T, server *httptest.Server) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		_, err := httpstream.Handshake(request, w, []string{portforward.PortForwardProtocolV1Name})
		assert.NoError(t, err)

		dataStreams := make(chan httpstream.Stream)
		onStream := func(stream httpstream.Stream, replySent <-chan struct{}) error {
			assert.Equal(t, "9443", stream.Headers().Get(corev1.PortHeader))
			if stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeData {
				go func() {
					<-replySent
					dataStreams <- stream
				}()
			}
			return nil
		}
		tunnel := spdy.NewResponseUpgrader().UpgradeResponse(w, request, onStream)
		defer tunnel.Close()

		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if !assert.NoError(t, err) {
			return
		}
		defer conn.Close()
		stream := <-dataStreams
		go func() { _, _ = io.Copy(stream, conn) }()
		_, _ = io.Copy(conn, stream)
	}
}
