package connections

import (
	"bufio"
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
)

const (
	testBudget = 1 << 20
	patience   = 30 * time.Second
)

type fixture struct {
	*Pool
	t       *testing.T
	address string
}

// newFixture pins each request, and holds it until its connection closes. With no room, it answers 503.
func newFixture(t *testing.T) fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		share := Begin(r)
		defer share.End()
		if !share.Pin() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})}
	f := fixture{Pool: NewPool(testBudget), t: t, address: listener.Addr().String()}
	go func() { _ = f.Serve(server, listener) }()
	t.Cleanup(func() { server.Close() })
	return f
}

func (f fixture) send(text string) net.Conn {
	conn, err := net.Dial("tcp", f.address)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	require.NoError(f.t, conn.SetDeadline(time.Now().Add(patience)))
	_, _ = io.WriteString(conn, text) // It may be evicted meanwhile.
	return conn
}

// stream returns the status line's code.
func (f fixture) stream() (conn net.Conn, status int) {
	conn = f.send("GET / HTTP/1.1\r\nHost: agent\r\n\r\n")
	_, err := fmt.Fscanf(bufio.NewReader(conn), "HTTP/1.1 %d", &status)
	require.NoError(f.t, err)
	return conn, status
}

func (f fixture) accounts() (used, pinned int) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.used, f.pinned
}

func assertEvicted(t *testing.T, conn net.Conn) {
	_, err := io.Copy(io.Discard, conn)
	assert.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestStalledConnectionsEvictOnlyEachOther(t *testing.T) {
	for name, start := range map[string]string{
		"silent":        "",
		"in a header":   "GET / HTTP/1.1\r\nCookie: " + strings.Repeat("a", 30<<10),
		"short headers": "GET / HTTP/1.1\r\n" + strings.Repeat("a:\r\n", 200),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.stream()
			_, pinnedBefore := f.accounts()
			oldest := f.send(start)

			for range 100 {
				f.send(start)
			}

			assertEvicted(t, oldest)
			used, pinned := f.accounts()
			assert.Equal(t, pinnedBefore, pinned)
			assert.LessOrEqual(t, used-pinned, testBudget*evictablePercent/100)
		})
	}
}

func TestHeavyConnectionGoesBeforeOlderOnes(t *testing.T) {
	pool := NewPool(64 << 20)
	accept := func() *Conn {
		conn, _ := net.Pipe()
		return pool.add(conn)
	}
	older, heavy := accept(), accept()

	heavy.update(func() { heavy.backlog.pending = pool.budget })

	assert.True(t, heavy.isClosed)
	assert.False(t, older.isClosed)
	assert.Equal(t, connectionCost, pool.used)
}

func TestNewRequestGetsRoomFromSilentConnections(t *testing.T) {
	f := newFixture(t)
	for range 100 {
		f.send("")
	}

	_, status := f.stream()

	assert.Equal(t, http.StatusOK, status)
}

func TestFullPoolRefusesUntilAStreamEnds(t *testing.T) {
	f := newFixture(t)
	var conns []net.Conn
	for status := http.StatusOK; status == http.StatusOK; {
		require.Less(t, len(conns), testBudget/requestCost)
		var conn net.Conn
		conn, status = f.stream()
		conns = append(conns, conn)
	}
	assert.Greater(t, len(conns), testBudget/(requestCost+connectionCost)*9/10)

	for _, conn := range conns {
		conn.Close()
	}

	require.Eventually(t, func() bool {
		used, pinned := f.accounts()
		return used == 0 && pinned == 0 && f.Count() == 0
	}, patience, time.Millisecond)
	_, status := f.stream()
	assert.Equal(t, http.StatusOK, status)
}
