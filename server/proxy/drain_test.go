package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/podnet"
)

func (p *pod) drainCommand() *exec.Cmd {
	return commandWith(p.t, []string{config.DrainCommand}, p.env()...)
}

// startDrain returns a channel for the hook's result.
func (p *pod) startDrain() <-chan error {
	result := make(chan error, 1)
	cmd := p.drainCommand()
	go func() { result <- cmd.Run() }()
	p.await(func() bool { return strings.Contains(p.log(), `"msg":"draining`) })
	return result
}

func (p *pod) dial() net.Conn {
	conn, err := net.Dial("tcp", podnet.Join(proxyHost, p.config.InboundPort))
	require.NoError(p.t, err)
	p.t.Cleanup(func() { conn.Close() })
	require.NoError(p.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

// closesAfterCall reports whether the answer to a request on the connection asks to close it.
func (p *pod) closesAfterCall(conn net.Conn) bool {
	fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: agent\r\nAuthorization: Bearer %s\r\n\r\n", p.issuer.Token(audience, nil))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(p.t, err)
	defer response.Body.Close()
	require.Equal(p.t, http.StatusOK, response.StatusCode)
	return response.Close
}

func TestDrainServesUntilTheAppStopsListening(t *testing.T) {
	p := newPod(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/socket" {
			return
		}
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			conn := websocket.NetConn(r.Context(), socket, websocket.MessageText)
			_, _ = io.Copy(conn, conn) // It ends with the test.
		}
	})
	second, secondPort := listen(t)
	_, sidecarPort := listen(t)
	p.spec.Ports = append(p.spec.Ports, secondPort, sidecarPort)
	p.spec.SidecarPorts = []int32{sidecarPort}
	p.spec.Probes = map[string]config.Call{probePath: {Protocol: config.HTTP, Port: p.spec.Ports[0], TimeoutSeconds: 60}}
	p.start(config.ReadyPath)
	dialHTTP2 := func() net.Conn {
		conn := p.dial()
		fmt.Fprint(conn, http2.ClientPreface)
		require.NoError(t, http2.NewFramer(conn, nil).WriteSettings())
		return conn
	}
	unused, idle, idleHTTP2 := p.dial(), p.dial(), dialHTTP2()
	require.False(t, p.closesAfterCall(idle))

	hook := p.startDrain()

	assert.True(t, p.closesAfterCall(p.dial()))
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + p.issuer.Token(audience, nil)}}}
	url := fmt.Sprintf("ws://%s:%d/socket", proxyHost, p.config.InboundPort)
	socket, _, err := websocket.Dial(t.Context(), url, options) //nolint:bodyclose // The library closes it.
	require.NoError(t, err)
	for _, conn := range []net.Conn{idle, idleHTTP2} {
		_, err = io.ReadAll(conn)
		require.NoError(t, err, "an idle connection is closed")
	}
	assert.True(t, p.closesAfterCall(unused), "a first request that comes late is served")
	p.awaitHealth(probePath, http.StatusOK)
	p.awaitHealth(config.ReadyPath, http.StatusOK)

	p.app.Listener.Close()
	_, err = io.ReadAll(dialHTTP2())
	require.NoError(t, err)
	require.Empty(t, hook, "the second port is still open")

	second.Close()
	require.NoError(t, <-hook)
	_, err = net.Dial("tcp", podnet.Join(proxyHost, p.config.InboundPort))
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
	require.NoError(t, p.drainCommand().Run(), "a second hook returns too")
	p.awaitHealth(config.ReadyPath, http.StatusServiceUnavailable)

	stream := websocket.NetConn(t.Context(), socket, websocket.MessageText)
	fmt.Fprintln(stream, "still there")
	echo, _ := bufio.NewReader(stream).ReadString('\n')
	assert.Equal(t, "still there\n", echo)
	require.NoError(t, stream.Close())
	p.awaitHealth(config.LivePath, http.StatusOK)
	require.NoError(t, p.process.Process.Signal(syscall.SIGTERM))
	require.NoError(t, p.process.Wait())
}

func TestDrainSendsGOAWAYAndFinishesTheStream(t *testing.T) {
	arrived, finish := make(chan struct{}), make(chan struct{})
	p := newPod(t, func(http.ResponseWriter, *http.Request) {
		close(arrived)
		<-finish
	})
	p.config.OpenPaths = config.Paths{"/"}
	p.start(config.ReadyPath)
	conn := p.dial()
	fmt.Fprint(conn, http2.ClientPreface)
	frames := http2.NewFramer(conn, conn)
	require.NoError(t, frames.WriteSettings())
	// These are GET, http and / in HPACK's static table.
	getRoot := []byte{0x82, 0x86, 0x84}
	require.NoError(t, frames.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: getRoot, EndHeaders: true, EndStream: true}))
	<-arrived

	p.startDrain()
	close(finish)

	var types []http2.FrameType
	for frame, err := frames.ReadFrame(); err == nil; frame, err = frames.ReadFrame() {
		types = append(types, frame.Header().Type)
	}
	assert.Subset(t, types, []http2.FrameType{http2.FrameGoAway, http2.FrameHeaders})
}

func TestDrainWithoutAProxyFails(t *testing.T) {
	output, err := newPod(t, answerOK).drainCommand().CombinedOutput()

	require.Error(t, err)
	assert.Contains(t, string(output), "no proxy is running to be drained")
}

func TestAppWithoutPortsGetsNoListenerAndDrainsAtOnce(t *testing.T) {
	p := newPod(t, answerOK)
	p.spec.Ports = nil
	p.start(config.ReadyPath)

	assert.Zero(t, p.call("/", audience))
	assert.Nil(t, p.status().App)
	assert.NoError(t, p.drainCommand().Run())
}
