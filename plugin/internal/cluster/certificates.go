package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
)

// ServedCertificates is what could be learnt of the certificates that a webhook's replicas serve.
type ServedCertificates struct {
	Chains []ServedChain
	// Authority is the CA that the configuration's annotation names. It is set only if there are no Chains.
	Authority *x509.Certificate
	// AuthorityFrom says where Authority was found, such as "Secret ns/name".
	AuthorityFrom string
	// Gaps say what could not be looked at, and why.
	Gaps []string
	// NoPodSpeaksTLS is set if a port-forward reached every ready Pod, and none sent a certificate.
	NoPodSpeaksTLS bool
}

// ServedChain is a certificate chain that a webhook serves.
type ServedChain struct {
	// From says where the chain was found, such as "handshake with Pod x".
	From string
	// Pod is empty unless the chain came from a handshake with a Pod.
	Pod string
	// Chain starts with the leaf.
	Chain []*x509.Certificate
}

const maxConcurrentHandshakes = 32

// readCertificates finds the certificates that each webhook serves. It tries a TLS handshake,
// and falls back on the webhook's Secret.
func (r *reader) readCertificates() {
	r.progress("reading the webhooks' certificates")
	verified := lists.Filter(r.Callees(), func(w *Webhook) bool { return !w.SkipsVerification })

	// Each server is contacted once, however many webhooks share it.
	concurrently(lists.GroupBy(verified, (*Webhook).Server), maxConcurrentHandshakes, func(sharing []*Webhook) {
		served := r.handshakeWithServer(sharing[0])
		for _, w := range sharing {
			w.Certificates = served
		}
	})

	unanswered := lists.Filter(verified, func(w *Webhook) bool { return len(w.Certificates.Chains) == 0 })
	secrets := r.readCertificateSecrets(unanswered)
	for _, w := range unanswered {
		secrets.fillIn(w)
	}
}

func (r *reader) handshakeWithServer(w *Webhook) ServedCertificates {
	peers := r.peersOf(w)
	if len(peers) == 0 {
		return ServedCertificates{Gaps: []string{"no Pod is ready for a TLS handshake"}}
	}
	served := ServedCertificates{NoPodSpeaksTLS: w.Backend != nil}
	for _, p := range peers {
		chain, err := handshake(r.ctx, w.Host(), p.dial)
		if !errors.Is(err, errNoCertificate) {
			served.NoPodSpeaksTLS = false
		}
		if err != nil {
			served.Gaps = append(served.Gaps, fmt.Sprintf("no handshake with %s: %.200v", p.name, err))
			continue
		}
		served.Chains = append(served.Chains, ServedChain{From: "handshake with " + p.name, Pod: p.pod, Chain: chain})
	}
	return served
}

// peer is the other end of a handshake.
type peer struct {
	// name is how findings refer to it.
	name string
	// pod is empty for a URL.
	pod  string
	dial dialFunc
}

// peersOf returns the address in the webhook's URL, or else its ready Pods in order of name.
func (r *reader) peersOf(w *Webhook) []peer {
	if w.Backend == nil {
		address := net.JoinHostPort(w.Host(), cmp.Or(w.URL().Port(), "443"))
		dial := func(ctx context.Context) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
		return []peer{{name: address, dial: dial}}
	}

	servicePort := w.ServicePort()
	if servicePort == nil {
		return nil
	}
	var peers []peer
	for _, endpoint := range w.Backend.Ready {
		podPort, hasPort := endpoint.Ports[servicePort.Name]
		if !hasPort || endpoint.Pod == "" {
			continue
		}
		dial := func(ctx context.Context) (net.Conn, error) {
			return r.portForward(ctx, w.Backend.Service.Namespace, endpoint.Pod, podPort)
		}
		peers = append(peers, peer{name: "Pod " + endpoint.Pod, pod: endpoint.Pod, dial: dial})
	}
	slices.SortFunc(peers, func(a, b peer) int { return cmp.Compare(a.pod, b.pod) })
	return peers
}

const handshakeTimeout = 5 * time.Second

// dialFunc opens a connection to one server.
type dialFunc func(context.Context) (net.Conn, error)

// errNoCertificate means that the connection was made, and the handshake then failed.
var errNoCertificate = errors.New("its port sent no certificate")

// handshake returns the certificate chain that a server presents. It sends the server no request.
func handshake(ctx context.Context, host string, dial dialFunc) ([]*x509.Certificate, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()

	var chain []*x509.Certificate
	config := &tls.Config{
		ServerName: host,
		// The checks verify the chain themselves, so that they can say what is wrong with it.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			chain = state.PeerCertificates
			return nil
		},
	}
	err = tls.Client(conn, config).HandshakeContext(ctx)
	// A server that requires a client certificate fails the handshake, but only after it has sent its chain.
	if len(chain) > 0 {
		return chain, nil
	}
	return nil, fmt.Errorf("%w: %w", errNoCertificate, err)
}

// portForward opens one connection to a Pod's port through the API server, with no local listener.
func (r *reader) portForward(ctx context.Context, namespace, pod string, port int32) (net.Conn, error) {
	type dialResult struct {
		conn net.Conn
		err  error
	}
	// client-go's dialers take no context, so the dial runs in a goroutine that can be abandoned.
	results := make(chan dialResult)
	go func() {
		conn, err := r.dialPod(namespace, pod, port)
		select {
		case results <- dialResult{conn: conn, err: err}:
		case <-ctx.Done():
			if err == nil {
				conn.Close()
			}
		}
	}()
	select {
	case result := <-results:
		return result.conn, result.err
	case <-ctx.Done():
		return nil, errors.New("the port-forward timed out")
	}
}

func (r *reader) dialPod(namespace, pod string, port int32) (net.Conn, error) {
	tunnel, err := r.openTunnel(namespace, pod)
	if err != nil {
		return nil, err
	}
	// The protocol requires an error stream before the data stream.
	if _, err := tunnel.CreateStream(streamHeaders(corev1.StreamTypeError, port)); err != nil {
		return nil, errors.Join(err, tunnel.Close())
	}
	stream, err := tunnel.CreateStream(streamHeaders(corev1.StreamTypeData, port))
	if err != nil {
		return nil, errors.Join(err, tunnel.Close())
	}
	return streamAsConn(tunnel, stream), nil
}

// openTunnel connects to a Pod's portforward subresource. It tries WebSockets first, because proxies in front
// of an API server pass them. It falls back on SPDY, which is all that Kubernetes speaks before 1.31.
func (r *reader) openTunnel(namespace, pod string) (httpstream.Connection, error) {
	url := r.clientset.CoreV1().RESTClient().Post().
		Namespace(namespace).
		Resource("pods").
		Name(pod).
		SubResource("portforward").
		URL()
	transport, upgrader, spdyErr := spdy.RoundTripperFor(r.config)
	websocketDialer, websocketErr := portforward.NewSPDYOverWebsocketDialerForStreaming(url, r.config)
	if err := errors.Join(spdyErr, websocketErr); err != nil {
		return nil, err
	}
	spdyDialer := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	onAnyError := func(error) bool { return true }
	dialer := portforward.NewFallbackDialerForStreaming(websocketDialer, spdyDialer, onAnyError)

	tunnel, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	return tunnel, err
}

func streamHeaders(streamType string, port int32) http.Header {
	headers := http.Header{}
	headers.Set(corev1.StreamType, streamType)
	headers.Set(corev1.PortHeader, fmt.Sprint(port))
	headers.Set(corev1.PortForwardRequestIDHeader, "0")
	return headers
}

// streamAsConn adapts a stream to the net.Conn that TLS needs. Closing the result closes the tunnel.
func streamAsConn(tunnel httpstream.Connection, stream httpstream.Stream) net.Conn {
	local, remote := net.Pipe()
	// Each copy ends when one side closes. Its error is dropped, because the handshake reports the cause.
	go func() {
		_, _ = io.Copy(remote, stream)
		remote.Close()
	}()
	go func() {
		_, _ = io.Copy(stream, remote)
		tunnel.Close()
	}()
	return local
}
