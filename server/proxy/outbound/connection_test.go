package outbound

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
)

func TestHostThatIgnoresTheAppsEndDoesNotHoldTheShutdown(t *testing.T) {
	const agreement = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
	w := newWorld(t, func(writer http.ResponseWriter, _ *http.Request) {
		if conn, _, err := forward.Hijack(writer); assert.NoError(t, err) {
			defer conn.Close()
			fmt.Fprint(conn, agreement)
			<-t.Context().Done()
		}
	}).start()
	deaf, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer deaf.Close()
	relayed, socket := w.tunnel(deaf.Addr().String()), w.tunnel(w.host.Listener.Addr().String())
	fmt.Fprint(relayed, "\x16")
	fmt.Fprint(socket, "GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	expect(t, socket, agreement)

	relayed.Close()
	socket.Close()
	w.proxy.AwaitQuiet(true)

	// A call is logged once its connection to the host has ended too.
	w.awaitLog(`"status":200,"reason":"tunnel"`)
	w.awaitLog(`"status":101`)
}

// halfClosed is the connection of an app that has sent all that it had.
type halfClosed struct{ net.Conn }

func (halfClosed) Read([]byte) (int, error)       { return 0, io.EOF }
func (halfClosed) Write(data []byte) (int, error) { return len(data), nil }
func (halfClosed) Close() error                   { return nil }

func TestSlowAnswerReachesAnAppThatHasStoppedSending(t *testing.T) {
	for isStopping, limit := range map[bool]time.Duration{false: maxSilence, true: maxSilenceWhenStopping} {
		synctest.Test(t, func(t *testing.T) {
			var u usage
			u.isStopping.Store(isStopping)
			conn := newAppConn(halfClosed{}, &u)
			_, err := conn.Read(nil)
			require.ErrorIs(t, err, io.EOF)

			for range 10 {
				time.Sleep(limit - time.Second)
				fmt.Fprint(conn, "more")
			}
			require.NoError(t, conn.lifetime.Err())
			silentSince := time.Now()
			<-conn.lifetime.Done()

			assert.Equal(t, limit, time.Since(silentSince))
		})
	}
}

func TestHowLongAStoppingProxyWaitsForTheApp(t *testing.T) {
	for _, test := range []struct {
		hasAppStopped, hasSent bool
		idle, want             time.Duration
	}{
		{hasAppStopped: false, hasSent: true, idle: time.Hour, want: quietTime},
		{hasAppStopped: true, hasSent: true, idle: quietTime, want: 0},
		{hasAppStopped: true, hasSent: true, idle: time.Second, want: quietTime - time.Second},
		{hasAppStopped: true, hasSent: false, idle: 0, want: 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var p Proxy
			app, ours := net.Pipe()
			conn := newAppConn(ours, &p.usage)
			if test.hasSent {
				go fmt.Fprint(app, "GET")
				expect(t, conn, "GET")
			}
			conn.Close()
			time.Sleep(test.idle)
			signalled := time.Now()

			p.AwaitQuiet(test.hasAppStopped)

			assert.Equal(t, test.want, time.Since(signalled), test)
		})
	}
}
