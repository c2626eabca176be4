package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"
)

// requestTimeout ends a stuck call, so that the next Pod can try again.
const requestTimeout = 10 * time.Second

// maxCalls bounds the calls in flight, which outlast the admissions that give up on them.
// It is above the number of admissions that the server takes at once.
const maxCalls = 1_200

// errNoAnswer means that the caller's context ended before the call did.
var errNoAnswer = errors.New("no answer from the API server")

var (
	errTooManyCalls = fmt.Errorf("%d calls already wait for the API server, which is the limit", maxCalls)
	errPanicked     = errors.New("the webhook failed, which is a bug; its log has the stack")
)

// sharedCalls lets admissions that need the same object share one call to the API server.
// The zero value is ready to use.
//
// singleflight.Group does not fit, because a panic in its DoChan ends the process, and
// because it keeps a channel for every caller that gave up, and has no limit on calls.
type sharedCalls[Result any] struct {
	mutex sync.Mutex
	calls map[string]*call[Result]
}

// call has its result and error once done is closed.
type call[Result any] struct {
	done   chan struct{}
	result Result
	err    error
}

// Do starts the function, or joins the call in flight for the key, and waits until it or the context ends.
func (g *sharedCalls[Result]) Do(ctx context.Context, key string, function func() (Result, error)) (Result, error) {
	var none Result
	shared, err := g.startOrJoin(key, function)
	if err != nil {
		return none, err
	}
	select {
	case <-shared.done:
		return shared.result, shared.err
	case <-ctx.Done():
		return none, errNoAnswer
	}
}

func (g *sharedCalls[Result]) startOrJoin(key string, function func() (Result, error)) (*call[Result], error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if shared, ok := g.calls[key]; ok {
		return shared, nil
	}
	if len(g.calls) >= maxCalls {
		return nil, errTooManyCalls
	}

	if g.calls == nil {
		g.calls = map[string]*call[Result]{}
	}
	shared := &call[Result]{done: make(chan struct{})}
	g.calls[key] = shared
	go g.run(key, shared, function)
	return shared, nil
}

func (g *sharedCalls[Result]) run(key string, shared *call[Result], function func() (Result, error)) {
	defer g.finish(key, shared)
	shared.result, shared.err = function()
}

// finish ends a call, and turns a panic into its error. It must be deferred.
func (g *sharedCalls[Result]) finish(key string, shared *call[Result]) {
	value := recover()
	if value != nil {
		slog.Error("a call to the API server panicked",
			"panic", fmt.Sprintf("%.2000s", fmt.Sprint(value)), "stack", string(debug.Stack()))
		shared.err = errPanicked
	}

	g.mutex.Lock()
	defer g.mutex.Unlock()
	delete(g.calls, key)
	close(shared.done)
}
