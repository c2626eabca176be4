package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/inbound"
)

const (
	// drainIdleTime is how long a connection must be quiet to be closed. A busy client may be sending its next request.
	drainIdleTime = time.Second
	drainInterval = 100 * time.Millisecond
	drained       = "drained\n"
)

// drainSocket names an abstract Unix socket. It exists only in the Pod's network namespace, and no packet leads to it.
func drainSocket(c *config.Config) string {
	return fmt.Sprintf("@kagenti-proxy-drain-%d", c.HealthPort)
}

// requestDrain is the preStop hook. The kubelet sends SIGTERM only after it has returned.
func requestDrain(getenv func(string) string) error {
	c, err := readVariable(getenv, config.Variable, config.Decode)
	if err != nil {
		return err
	}
	conn, err := net.Dial("unix", drainSocket(c))
	if err != nil {
		return fmt.Errorf("no proxy is running to be drained: %w", err)
	}
	defer conn.Close()
	if answer, _ := io.ReadAll(conn); string(answer) != drained { // A failed read leaves the answer short.
		return errors.New("the proxy ended before the app stopped listening")
	}
	return nil
}

// serveDrain drains on the first connection, and answers each once that is over. It returns when the listener closes.
func serveDrain(listener net.Listener, drain func()) {
	drain = sync.OnceFunc(drain)
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// The process may be out of file descriptors for a moment.
			time.Sleep(drainInterval)
			continue
		}
		drain()
		_, _ = io.WriteString(conn, drained) // The hook may have been killed.
		conn.Close()
	}
}

// drain moves callers to other Pods, and serves those that still come for as long as the app would.
func (p *proxy) drain(server *http.Server, listener *inbound.Listener) {
	slog.Info("draining until the app stops listening")
	listener.Drain()
	started := time.Now()
	isSidecars := func(port int32) bool { return slices.Contains(p.app.SidecarPorts, port) }
	open := slices.DeleteFunc(slices.Clone(p.app.Ports), isSidecars)
	for ; ; time.Sleep(drainInterval) {
		index := slices.IndexFunc(open, p.isListening)
		if index < 0 {
			break
		}
		// The next round then takes one dial.
		open[0], open[index] = open[index], open[0]
		if time.Since(started) >= drainIdleTime {
			p.pool.CloseIdle(drainIdleTime)
		}
	}

	// With an ended context, Shutdown closes the listener and the idle connections, and does not wait for the others.
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = server.Shutdown(ended)
	p.isDrained.Store(true)
	slog.Info("drained")
}

// isListening is also true of an app that is too busy to accept a connection.
func (p *proxy) isListening(port int32) bool {
	return !errors.Is(p.checkPort(context.Background(), port), syscall.ECONNREFUSED)
}
