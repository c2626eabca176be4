// Package relay makes the kubelet's calls to the app from inside the Pod, where they need no token.
package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/connections"
)

// writeTimeout is for the answer, once the probe's own timeout is over.
const writeTimeout = 10 * time.Second

// Relay has the app's probes by their paths on the health port. Serve it with connections.Pool.
type Relay map[string]*probe

// New takes config.App.Probes.
func New(calls map[string]config.Call, caller Caller) Relay {
	relay := Relay{}
	for path, call := range calls {
		p := &probe{path: path, call: call, caller: caller}
		p.passes.Call = p.run
		relay[path] = p
	}
	return relay
}

// ServeHTTP takes only the choice of a probe from the request, and tells only whether that passed.
func (relay Relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p := relay[r.URL.EscapedPath()]
	if p == nil || r.Method != http.MethodGet || r.ContentLength != 0 {
		http.NotFound(w, r)
		return
	}
	share := connections.Begin(r)
	defer share.End()
	share.PinStranger()
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(p.timeout() + writeTimeout)) // HTTP/1 supports it.

	if passes, err := p.passes.Await(r.Context()); err != nil || !passes {
		http.Error(w, "the probe failed; the proxy's log says why", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

type probe struct {
	path   string
	call   config.Call
	caller Caller
	passes Shared[bool]
	// lastCause is empty while the probe passes.
	lastCause string
	// passesUntil is when the last pass gets too old to answer with.
	passesUntil time.Time
}

func (p *probe) timeout() time.Duration {
	return time.Duration(p.call.TimeoutSeconds) * time.Second
}

// run reuses a pass for half a period, so that strangers cannot keep an app too busy for its probes.
// The kubelet alone always gets a new result. A failure is never reused, since the kubelet counts those.
func (p *probe) run() bool {
	started := time.Now()
	if started.Before(p.passesUntil) {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), p.timeout())
	defer cancel()
	err := p.caller.probe(ctx, p.call)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("the app did not answer within %s", p.timeout())
	}
	p.logChange(err)
	if err == nil {
		p.passesUntil = started.Add(time.Duration(p.call.PeriodSeconds) * time.Second / 2)
	}
	return err == nil
}

// logChange gives the cause that the kubelet's event no longer has.
func (p *probe) logChange(err error) {
	cause := causeOf(err)
	if cause == p.lastCause {
		return
	}
	p.lastCause = cause
	if err == nil {
		slog.Info("probe passes", "probe", p.path)
		return
	}
	slog.Warn("probe fails", "probe", p.path, "port", p.call.Port, "error", cause)
}

// causeOf leaves out a connection's own port, which would make each failure look new.
func causeOf(err error) string {
	if err == nil {
		return ""
	}
	if failure, isNetwork := errors.AsType[*net.OpError](err); isNetwork {
		err = failure.Err
	}
	return fmt.Sprintf("%.256s", err)
}
