// Package connections keeps what callers hold of the proxy's memory within a budget. When that is spent,
// it closes connections that serve no valid token, so that strangers cannot lock anyone out.
package connections

import (
	"container/list"
	"context"
	"errors"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"
)

// These are parts of the budget.
const (
	// pinnedPercent is for valid tokens. The rest is kept for reading new requests, and for refusing them.
	pinnedPercent = 95
	// evictablePercent is the most that strangers get, so that they cannot bring the proxy near its memory limit.
	evictablePercent = 35
)

const (
	// heavyCost is more than an ordinary connection costs before its token is checked.
	heavyCost = 256 << 10
	// burstCost is what one costs for a moment when HTTP/2 requests arrive.
	burstCost = 4 * http2HeadersCost
)

var evictions = metrics.NewCounter("kagenti_proxy_connection_evictions_total")

// Pool is the connections that share one budget. It is safe for concurrent use.
type Pool struct {
	budget int

	// mutex also guards the accounts of each Conn.
	mutex sync.Mutex
	count int
	used  int
	// pinned is the part of used that cannot be evicted.
	pinned int
	// evictable holds each *Conn that serves no valid token. The front one has waited longest for its last request.
	evictable list.List
	// heavy holds those of them that cost more than heavyCost. They go first, so that a few cannot push all others out.
	heavy list.List
}

// NewPool takes the budget in bytes.
func NewPool(budget int) *Pool {
	return &Pool{budget: budget}
}

// Count returns how many connections are open.
func (p *Pool) Count() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.count
}

// CloseIdle closes each connection that has had no request and has sent nothing for that long.
// It spares one that has never sent anything, because clients do not retry on a new connection.
func (p *Pool) CloseIdle(quiet time.Duration) {
	var idle []*Conn
	p.mutex.Lock()
	for place := p.evictable.Front(); place != nil; place = place.Next() {
		conn := place.Value.(*Conn)
		isUsed := len(conn.backlog.start) > 0
		if isUsed && conn.requests == 0 && time.Since(conn.lastUsed) >= quiet {
			idle = append(idle, conn)
		}
	}
	p.mutex.Unlock()

	for _, conn := range idle {
		_ = conn.Close() // The caller may have closed it first.
	}
}

func (p *Pool) isOverBudget() bool {
	return p.used > p.budget || p.used-p.pinned > p.budget/100*evictablePercent
}

// nextVictim spares the connection that has just grown, unless it has grown past a burst.
func (p *Pool) nextVictim(grown *Conn) *Conn {
	if front := p.heavy.Front(); front != nil && (front.Value != grown || grown.charged > burstCost) {
		return front.Value.(*Conn)
	}
	return p.evictable.Front().Value.(*Conn)
}

type connKey struct{}

// Serve is server.Serve with connections that belong to the pool.
func (p *Pool) Serve(server *http.Server, inner net.Listener) error {
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	server.ConnState = func(accepted net.Conn, state http.ConnState) {
		if conn := accepted.(*Conn); state == http.StateIdle {
			conn.update(conn.backlog.noteIdle)
		}
	}
	return server.Serve(listener{Listener: inner, pool: p})
}

type listener struct {
	net.Listener
	pool *Pool
}

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.pool.add(accepted), nil
}

func (p *Pool) add(accepted net.Conn) *Conn {
	conn := &Conn{Conn: accepted, pool: p}
	conn.update(func() {
		p.count++
		conn.place = p.evictable.PushBack(conn)
	})
	return conn
}

// Conn is a caller's connection.
type Conn struct {
	net.Conn
	pool *Pool

	// place is its entry in the pool's evictable list. It is nil while the connection is pinned, and once it is closed.
	place      *list.Element
	heavyPlace *list.Element
	isClosed   bool
	// charged is what the pool has counted for it.
	charged int
	// lastUsed is when its accounts last changed.
	lastUsed time.Time

	backlog backlog
	// requests is the cost of those in progress, of which pins have a valid token.
	requests int
	pins     int
}

func (c *Conn) cost() int {
	if c.isClosed {
		return 0
	}
	cost := connectionCost + c.requests
	if c.backlog.isHTTP2() {
		cost += http2Cost
	}
	// A caller with a valid token is trusted not to stall.
	if c.pins == 0 {
		cost += c.backlog.cost()
	}
	return cost
}

// update makes a change to the connection's accounts, and then evicts connections until the pool is within its budget.
func (c *Conn) update(change func()) {
	var evicted []*Conn
	c.pool.mutex.Lock()
	c.lastUsed = time.Now()
	c.recharge(change)
	for c.pool.isOverBudget() && c.pool.evictable.Len() > 0 {
		victim := c.pool.nextVictim(c)
		victim.recharge(victim.markClosed)
		evicted = append(evicted, victim)
	}
	c.pool.mutex.Unlock()

	// Closing waits for the connection's reader, which may want the mutex.
	for _, conn := range evicted {
		evictions.Inc()
		_ = conn.Conn.Close() // The caller may have closed it first.
	}
}

func (c *Conn) recharge(change func()) {
	c.pool.used -= c.charged
	if c.pins > 0 {
		c.pool.pinned -= c.charged
	}
	change()
	c.charged = c.cost()
	c.pool.used += c.charged
	if c.pins > 0 {
		c.pool.pinned += c.charged
	}

	isHeavy := c.place != nil && c.charged > heavyCost
	if isHeavy && c.heavyPlace == nil {
		c.heavyPlace = c.pool.heavy.PushBack(c)
	} else if !isHeavy && c.heavyPlace != nil {
		c.pool.heavy.Remove(c.heavyPlace)
		c.heavyPlace = nil
	}
}

func (c *Conn) markClosed() {
	if !c.isClosed {
		c.isClosed = true
		c.pool.count--
		c.leaveEvictable()
	}
}

func (c *Conn) leaveEvictable() {
	if c.place != nil {
		c.pool.evictable.Remove(c.place)
		c.place = nil
	}
}

// Read charges for what may become headers, before they are parsed.
func (c *Conn) Read(buffer []byte) (int, error) {
	count, err := c.Conn.Read(buffer)
	if count == 0 {
		return 0, err
	}
	var isAhead bool
	c.update(func() {
		c.backlog.noteRead(buffer[:count])
		isAhead = c.pins == 0 && c.backlog.pending > http2HeadersCost
	})
	if isAhead {
		// This lets the handlers start. Otherwise a burst of good HTTP/2 requests would count as stalled.
		runtime.Gosched()
	}
	return count, err
}

// Close returns the connection's share of the budget.
func (c *Conn) Close() error {
	c.update(c.markClosed)
	return c.Conn.Close()
}

// CloseWrite lets net/http end an answer without a reset, and lets a WebSocket close one direction.
func (c *Conn) CloseWrite() error {
	if conn, canHalfClose := c.Conn.(interface{ CloseWrite() error }); canHalfClose {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Share is what one request holds of the budget.
type Share struct {
	conn     *Conn
	cost     int
	isPinned bool
}

// Begin charges for a request that came through Pool.Serve. Call End when it is over.
func Begin(request *http.Request) *Share {
	conn := request.Context().Value(connKey{}).(*Conn)
	share := &Share{conn: conn, cost: costOf(request)}
	conn.update(func() {
		conn.requests += share.cost
		conn.backlog.noteRequest()
		if conn.place != nil {
			conn.pool.evictable.MoveToBack(conn.place)
		}
	})
	return share
}

// Pin keeps the request's connection from being evicted until End. It reports false if there is no room.
func (s *Share) Pin() bool {
	return s.pinWithin(pinnedPercent)
}

// PinStranger is Pin for a pool that sees no tokens. It leaves room for new connections, since anyone can get a pin.
// A request that gets none goes on, and can be evicted.
func (s *Share) PinStranger() {
	s.pinWithin(evictablePercent)
}

func (s *Share) pinWithin(percent int) bool {
	conn, pool := s.conn, s.conn.pool
	conn.update(func() {
		if pool.pinned+s.cost+connectionCost <= pool.budget/100*percent {
			s.isPinned = true
			conn.pins++
			conn.leaveEvictable()
		}
	})
	return s.isPinned
}

// End returns the share.
func (s *Share) End() {
	conn := s.conn
	conn.update(func() {
		conn.requests -= s.cost
		if !s.isPinned {
			conn.backlog.noteAnswer(s.cost)
			return
		}
		conn.pins--
		conn.backlog.noteValidToken()
		if conn.pins == 0 && !conn.isClosed {
			conn.place = conn.pool.evictable.PushBack(conn)
		}
	})
}
