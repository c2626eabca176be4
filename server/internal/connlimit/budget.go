package connlimit

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

// retryInterval is how often a waiting connection looks for room. Waiters poll rather than
// queue, so that a small request never waits behind a large one.
const retryInterval = 20 * time.Millisecond

// Limit describes a Budget.
type Limit struct {
	// Name is the limit label of metrics.ConnectionEvictions.
	Name     string
	Capacity int64
	// FreeShare is the largest share that is granted without being counted.
	// The limit on connections bounds such shares.
	FreeShare int64
	// GracePeriod is how long a holder may stall before it can be evicted.
	GracePeriod time.Duration
}

// Budget shares a fixed amount, such as bytes, among connections.
// When there is no room, it evicts the holder that has stalled the longest, by closing its connection.
type Budget struct {
	limit     Limit
	evictions prometheus.Counter

	mutex  sync.Mutex
	used   int64
	shares map[*Conn]int64
}

// NewBudget returns an unused Budget.
func NewBudget(limit Limit) *Budget {
	return &Budget{
		limit:     limit,
		evictions: metrics.ConnectionEvictions.WithLabelValues(limit.Name),
		shares:    map[*Conn]int64{},
	}
}

// Acquire waits for a share, and reports whether it got one. It gives up when the context
// ends or the connection is closed. A connection may hold one share at a time.
func (b *Budget) Acquire(ctx context.Context, conn *Conn, size int64) bool {
	if size <= b.limit.FreeShare {
		return true
	}
	conn.queued.Store(true)
	defer conn.queued.Store(false)
	for !b.tryAcquire(conn, size) {
		if b.evictLongestStalled() {
			continue
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(retryInterval):
		}
		if conn.IsClosed() {
			return false
		}
	}
	return true
}

// Release returns the connection's share, if it has one.
func (b *Budget) Release(conn *Conn) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.releaseLocked(conn)
}

func (b *Budget) releaseLocked(conn *Conn) {
	b.used -= b.shares[conn]
	delete(b.shares, conn)
}

func (b *Budget) tryAcquire(conn *Conn, size int64) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	// Half as much again must be free, so that shares of one size always leave room for a smaller one.
	if b.used+size+size/2 > b.limit.Capacity {
		return false
	}
	b.used += size
	b.shares[conn] = size
	// The wait for the share was not the client's stall.
	conn.markProgress()
	return true
}

// evictLongestStalled reports whether any holder had stalled for longer than the grace period.
func (b *Budget) evictLongestStalled() bool {
	conn := b.releaseLongestStalled()
	if conn == nil {
		return false
	}
	b.evictions.Inc()
	_ = conn.Close() // The client may have closed it first.
	return true
}

func (b *Budget) releaseLongestStalled() *Conn {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	var stalled *Conn
	longest := b.limit.GracePeriod
	now := time.Now()
	for conn := range b.shares {
		stallTime := conn.stallTime(now)
		if stallTime > longest && !conn.waitsForServer() {
			stalled = conn
			longest = stallTime
		}
	}
	b.releaseLocked(stalled)
	return stalled
}
