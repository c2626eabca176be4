package snapshot

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

const handshakeTimeout = 5 * time.Second

// handshake returns the chain that a server presents, and sends it no request.
func handshake(ctx context.Context, host string, dial func(context.Context) (net.Conn, error)) (chain []*x509.Certificate, err error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	err = tls.Client(conn, &tls.Config{
		ServerName: host,
		// The checks do the verifying, so that they can say what is wrong.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			chain = state.PeerCertificates
			return nil
		},
	}).HandshakeContext(ctx)
	if len(chain) > 0 {
		return chain, nil // also from a server that went on to ask for a client certificate
	}
	return nil, err
}

// forward opens one connection to a Pod's port through the API server, with no local listener.
func (r *Reader) forward(ctx context.Context, namespace, pod string, port int32) (net.Conn, error) {
	type dialed struct {
		conn net.Conn
		err  error
	}
	// client-go's dialers take no context.
	done := make(chan dialed)
	go func() {
		conn, err := r.openTunnel(namespace, pod, port)
		select {
		case done <- dialed{conn, err}:
		case <-ctx.Done():
			if err == nil {
				conn.Close()
			}
		}
	}()
	select {
	case result := <-done:
		return result.conn, result.err
	case <-ctx.Done():
		return nil, errors.New("the port-forward timed out")
	}
}

func (r *Reader) openTunnel(namespace, pod string, port int32) (net.Conn, error) {
	url := r.clientset.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	transport, upgrader, spdyErr := spdy.RoundTripperFor(r.config)
	websocket, websocketErr := portforward.NewSPDYOverWebsocketDialerForStreaming(url, r.config)
	if err := errors.Join(spdyErr, websocketErr); err != nil {
		return nil, err
	}
	// Proxies in front of an API server pass WebSockets; Kubernetes before 1.31 speaks only SPDY.
	dialer := portforward.NewFallbackDialerForStreaming(websocket,
		spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url), func(error) bool { return true })
	tunnel, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	var stream httpstream.Stream
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, fmt.Sprint(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		if stream, err = tunnel.CreateStream(headers); err != nil {
			return nil, errors.Join(err, tunnel.Close())
		}
	}
	// TLS needs a net.Conn. Either copy ends when one side closes, and the handshake reports why.
	ours, theirs := net.Pipe()
	go func() {
		_, _ = io.Copy(theirs, stream)
		theirs.Close()
	}()
	go func() {
		_, _ = io.Copy(stream, theirs)
		tunnel.Close()
	}()
	return ours, nil
}
