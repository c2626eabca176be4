package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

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
