package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"
)

const (
	// connectTimeout is how long it takes to find a port closed. The kernel accepts a connection however busy the server is.
	// It is long enough for the SYN to be sent again, which a rule may treat differently.
	connectTimeout   = 2 * time.Second
	requestTimeout   = 30 * time.Second
	maxDatagramBytes = 512

	// These are Linux's SO_MARK and IP_TRANSPARENT, which package syscall lacks on macOS.
	socketOptionMark        = 36
	socketOptionTransparent = 19
)

// caller makes one request for the tests, from a Pod or a network namespace.
type caller struct {
	token  string
	source string
	mark   int
	// size is how many bytes to upload, or to have echoed.
	size int
	// timeout replaces requestTimeout.
	timeout time.Duration
	// connectTimeout replaces the constant.
	connectTimeout time.Duration
	// transport keeps a connection between requests. Without it, each has a new one, for which a Service chooses a Pod.
	transport *http.Transport
}

// outcome is what came of a request.
type outcome struct {
	// NoAnswer says why no connection was made, or no datagram came back.
	NoAnswer string `json:"noAnswer,omitempty"`
	Status   int    `json:"status,omitempty"`
	// GRPCCode takes the place of Status in a gRPC call.
	GRPCCode string `json:"grpcCode,omitempty"`
	Body     string `json:"body,omitempty"`
	// BodyDuration is the time from the body's first byte to its end. It is short if something held a stream back.
	BodyDuration time.Duration `json:"bodyDuration,omitempty"`
	// EchoedBytes is how much came back unchanged on a WebSocket or a gRPC stream.
	EchoedBytes int `json:"echoedBytes,omitempty"`
}

// runRequest prints the outcome of a request to an http, ws, grpc or udp URL. A closed port
// is an outcome. Any other failure is an error, so that it cannot pass for a closed port.
func runRequest(args []string, out io.Writer) error {
	var c caller
	flags := flag.NewFlagSet("request", flag.ExitOnError)
	flags.StringVar(&c.token, "token", "", "the bearer token")
	flags.StringVar(&c.source, "source", "", "the source address of a TCP connection")
	flags.IntVar(&c.mark, "mark", 0, "the mark of a TCP connection, with which the source may be another host's")
	flags.IntVar(&c.size, "size", 0, "the bytes to POST, or to have echoed on a WebSocket or a gRPC stream")
	flags.DurationVar(&c.timeout, "timeout", 0, "the time for the whole request, in place of "+requestTimeout.String())
	_ = flags.Parse(args) // It exits on an error.

	result, err := c.send(flags.Arg(0))
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(result)
}

func (c caller) send(url string) (outcome, error) {
	switch scheme, address, _ := strings.Cut(url, "://"); scheme {
	case "udp":
		return sendDatagram(address)
	case "ws":
		return c.sendOnWebSocket(url)
	case "grpc":
		return c.sendOnGRPCStream(address)
	}
	return c.sendHTTP(url)
}

func (c caller) newContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), cmp.Or(c.timeout, requestTimeout))
}

func (c caller) header() http.Header {
	if c.token == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + c.token}}
}

func (c caller) newTransport() *http.Transport {
	return &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: c.dial}
}

func (c caller) sendHTTP(url string) (outcome, error) {
	ctx, cancel := c.newContext()
	defer cancel()
	method := http.MethodGet
	if c.size > 0 {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(make([]byte, c.size)))
	if err != nil {
		return outcome{}, err
	}
	request.Header = c.header()

	if c.transport == nil {
		c.transport = c.newTransport()
		defer c.transport.CloseIdleConnections()
	}
	client := &http.Client{Transport: c.transport}
	response, err := client.Do(request)
	var networkErr *net.OpError
	if errors.As(err, &networkErr) && networkErr.Op == "dial" && isClosedPort(networkErr) {
		return outcome{NoAnswer: networkErr.Error()}, nil
	}
	if err != nil {
		return outcome{}, err
	}
	defer response.Body.Close()

	reader := bufio.NewReader(response.Body)
	if _, err := reader.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return outcome{}, err
	}
	firstByte := time.Now()
	body, err := io.ReadAll(reader)
	return outcome{Status: response.StatusCode, Body: string(body), BodyDuration: time.Since(firstByte)}, err
}

func (c caller) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: cmp.Or(c.connectTimeout, connectTimeout)}
	if c.source != "" {
		dialer.LocalAddr = &net.TCPAddr{IP: net.ParseIP(c.source)}
	}
	if c.mark != 0 {
		dialer.Control = c.markSocket
	}
	return dialer.DialContext(ctx, network, address)
}

// markSocket sets the options with which Istio's ztunnel connects to an app.
func (c caller) markSocket(_, _ string, connection syscall.RawConn) error {
	var markErr, transparentErr error
	err := connection.Control(func(fd uintptr) {
		markErr = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, socketOptionMark, c.mark)
		transparentErr = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_IP, socketOptionTransparent, 1)
	})
	return errors.Join(err, markErr, transparentErr)
}

func sendDatagram(address string) (outcome, error) {
	connection, err := net.Dial("udp", address)
	if err != nil {
		return outcome{}, err
	}
	defer connection.Close()
	if err := connection.SetDeadline(time.Now().Add(connectTimeout)); err != nil {
		return outcome{}, err
	}
	if _, err := io.WriteString(connection, "ping"); err != nil {
		return outcome{}, err
	}

	buffer := make([]byte, maxDatagramBytes)
	size, err := connection.Read(buffer)
	if isClosedPort(err) {
		return outcome{NoAnswer: err.Error()}, nil
	}
	return outcome{Body: string(buffer[:size])}, err
}

// isClosedPort reports whether the packets were dropped or refused.
func isClosedPort(err error) bool {
	return os.IsTimeout(err) || errors.Is(err, syscall.ECONNREFUSED)
}
