package relay

import (
	"context"
	"sync"
	"time"
)

// minInterval is the least time between the starts of two calls. It is far below a probe's shortest timeout of 1 s.
const minInterval = 50 * time.Millisecond

// Shared is a call to the app that anyone may ask for. Those who ask at the same time get the result of one call,
// so that strangers cannot multiply the load on the app.
type Shared[Result any] struct {
	// Call must end by itself. It never runs twice at once.
	Call func() Result

	mutex     sync.Mutex
	current   *flight[Result]
	lastStart time.Time
}

type flight[Result any] struct {
	done   chan struct{}
	result Result
}

// Await returns the result of the call in progress, or of a new one. The context ends only the wait.
func (s *Shared[Result]) Await(ctx context.Context) (Result, error) {
	s.mutex.Lock()
	if s.current == nil {
		s.current = &flight[Result]{done: make(chan struct{})}
		go s.run(s.current)
	}
	current := s.current
	s.mutex.Unlock()

	select {
	case <-current.done:
		return current.result, nil
	case <-ctx.Done():
		var none Result
		return none, ctx.Err()
	}
}

func (s *Shared[Result]) run(f *flight[Result]) {
	time.Sleep(time.Until(s.lastStart.Add(minInterval)))
	s.lastStart = time.Now()
	f.result = s.Call()

	s.mutex.Lock()
	s.current = nil
	s.mutex.Unlock()
	close(f.done)
}
