package main

import (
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

	"github.com/kagenti/kagenti-webhook/ci/e2e/internal/jwt"
)

const (
	// connectTimeout can be short, since the kernel accepts a connection however busy the server is.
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
}

// outcome is what came of a request.
type outcome struct {
	// NoAnswer says why no connection was made, or no datagram came back.
	NoAnswer string `json:"noAnswer,omitempty"`
	Status   int    `json:"status,omitempty"`
	Body     string `json:"body,omitempty"`
}

// runRequest prints the outcome of a request to an http:// or udp:// URL. A closed port
// is an outcome. Any other failure is an error, so that it cannot pass for a closed port.
func runRequest(args []string, out io.Writer) error {
	var c caller
	flags := flag.NewFlagSet("request", flag.ExitOnError)
	flags.StringVar(&c.token, "token", "", "the bearer token")
	flags.StringVar(&c.source, "source", "", "the source address of a TCP connection")
	flags.IntVar(&c.mark, "mark", 0, "the mark of a TCP connection, with which the source may be another host's")
	_ = flags.Parse(args) // It exits on an error.

	result, err := c.send(flags.Arg(0))
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(result)
}

func (c caller) send(url string) (outcome, error) {
	if address, ok := strings.CutPrefix(url, "udp://"); ok {
		return sendDatagram(address)
	}

	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: c.dial}
	client := &http.Client{Timeout: requestTimeout, Transport: transport}
	defer client.CloseIdleConnections()
	response, err := getWithToken(client, url, c.token)
	var networkErr *net.OpError
	if errors.As(err, &networkErr) && networkErr.Op == "dial" && isClosedPort(networkErr) {
		return outcome{NoAnswer: networkErr.Error()}, nil
	}
	if err != nil {
		return outcome{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return outcome{Status: response.StatusCode, Body: string(body)}, err
}

func (c caller) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: connectTimeout}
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

func getWithToken(client *http.Client, url, token string) (*http.Response, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	jwt.SetOnRequest(request, token)
	return client.Do(request)
}
