package connlimit

import (
	"context"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/internal/metrics/metricstest"
)

// Time is simulated in these tests, so elapsed times are exact.

const gracePeriod = time.Second

func newTestBudget() *Budget {
	return NewBudget(Limit{Name: "test", Capacity: 100, FreeShare: 2, GracePeriod: gracePeriod})
}

func newConn() *Conn {
	pipe, _ := net.Pipe()
	return &Conn{Conn: pipe, connections: newTestBudget()}
}

// hold returns a new connection that has a share, and whose client sends nothing.
func hold(t *testing.T, budget *Budget, size int64) *Conn {
	conn := newConn()
	require.True(t, budget.Acquire(t.Context(), conn, size))
	conn.reading.Store(true)
	return conn
}

func TestAWaiterGetsAReleasedShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newTestBudget()
		first := hold(t, budget, 60)
		time.AfterFunc(gracePeriod/2, func() { budget.Release(first) })

		hold(t, budget, 60)

		assert.False(t, first.IsClosed())
		assert.EqualValues(t, 60, budget.used)
	})
}

func TestOnlyTheLongestStallIsEvictedAndOnlyAfterTheGracePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		series := metricstest.Series{
			Name:   "kagenti_webhook_connection_evictions_total",
			Labels: map[string]string{"limit": "test"},
		}
		evictions := series.Track(t)
		budget := newTestBudget()
		start := time.Now()
		older := hold(t, budget, 40)
		<-time.After(time.Millisecond)
		newer := hold(t, budget, 40)

		hold(t, budget, 40)

		assert.Greater(t, time.Since(start), gracePeriod)
		assert.True(t, older.IsClosed())
		assert.False(t, newer.IsClosed())
		assert.Equal(t, 1, evictions())

		budget.Release(older)
		assert.EqualValues(t, 80, budget.used, "an evicted share is returned once")
	})
}

func TestABusyConnectionIsEvictedOnlyOnceItWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newTestBudget()
		busy := hold(t, budget, 60)
		busy.MarkBusy()
		ctx, cancel := context.WithTimeout(t.Context(), 10*gracePeriod)
		defer cancel()

		assert.False(t, budget.Acquire(ctx, newConn(), 60))
		assert.False(t, busy.IsClosed())

		go func() {
			_, err := busy.Write([]byte("an answer that nobody reads"))
			assert.Error(t, err)
		}()
		hold(t, budget, 60)
		assert.True(t, busy.IsClosed())
	})
}

func TestAConnectionThatWaitsForACPUIsNotEvicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newTestBudget()
		hold(t, budget, 60).reading.Store(false)
		ctx, cancel := context.WithTimeout(t.Context(), 10*gracePeriod)
		defer cancel()

		assert.False(t, budget.Acquire(ctx, newConn(), 60))
	})
}

func TestARequestThatWaitsForMemoryCanLoseItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		connections, memory := newTestBudget(), newTestBudget()
		hold(t, memory, 60).MarkBusy()
		queued := hold(t, connections, 60)
		queued.reading.Store(false)
		acquired := make(chan bool)
		go func() { acquired <- memory.Acquire(t.Context(), queued, 60) }()

		hold(t, connections, 60)

		assert.False(t, <-acquired)
	})
}

func TestSmallerSharesDoNotWaitBehindLargeOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newTestBudget()
		for range 10 {
			go budget.Acquire(t.Context(), newConn(), 20)
		}
		synctest.Wait()
		start := time.Now()

		hold(t, budget, 10)
		for range 100 {
			hold(t, budget, budget.limit.FreeShare)
		}

		assert.Zero(t, time.Since(start))
	})
}

func TestClosingAConnectionEndsItsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newTestBudget()
		hold(t, budget, 60).MarkBusy()
		waiter := newConn()
		time.AfterFunc(time.Minute, func() { assert.NoError(t, waiter.Close()) })

		assert.False(t, budget.Acquire(t.Context(), waiter, 60))
	})
}

func TestClosingTheListenerEndsAnAcceptThatWaitsForRoom(t *testing.T) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	listener := NewListener(inner, &http.Server{}, NewBudget(Limit{Name: "test"}))
	client, err := net.Dial("tcp", inner.Addr().String())
	require.NoError(t, err)
	defer client.Close()
	accepted := make(chan error)
	go func() {
		_, err := listener.Accept()
		accepted <- err
	}()

	require.NoError(t, listener.Close())

	assert.ErrorIs(t, <-accepted, net.ErrClosed)
}
