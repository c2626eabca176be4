package cluster

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

const (
	probeInterval = 2 * time.Second
	probeTimeout  = 3 * time.Second
	// failureThreshold is how many probes in a row must fail, so that one slow answer is not an outage.
	failureThreshold = 3
)

// Monitor tells whether this replica can reach the API server, and assumes so until its probes show otherwise.
// It sends requests of its own, because a watch whose packets are dropped looks like one on which nothing happens.
type Monitor struct {
	client      rest.Interface
	subscribers []func()
	unreachable atomic.Bool
	// failures counts the probes that have failed in a row. Only Start uses it.
	failures int
}

// NewMonitor returns a Monitor that probes with the client once it is started.
func NewMonitor(client rest.Interface) *Monitor {
	return &Monitor{client: client}
}

// OnChange adds a function to call when the connection is lost, and when it is back.
// The function must not block. Call OnChange before Start.
func (m *Monitor) OnChange(subscriber func()) {
	m.subscribers = append(m.subscribers, subscriber)
}

// Reachable is false from the last of several failed probes until the next one that succeeds.
func (m *Monitor) Reachable() bool {
	return !m.unreachable.Load()
}

// Start probes until the context ends.
func (m *Monitor) Start(ctx context.Context) error {
	wait.NonSlidingUntilWithContext(ctx, m.probe, probeInterval)
	return nil
}

func (m *Monitor) probe(ctx context.Context) {
	probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// Every user may read /version, and the API server answers it without etcd.
	err := m.client.Get().AbsPath("/version").MaxRetries(0).Do(probeCtx).Error()
	if ctx.Err() != nil {
		return
	}
	if isAnswer(err) {
		m.recordSuccess()
		return
	}
	m.recordFailure(err)
}

// isAnswer is true when a request's result shows that the API server is there, and knows this replica.
// A server error may come from a load balancer, and a replica whose token is refused can read nothing.
func isAnswer(err error) bool {
	if err == nil {
		return true
	}
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	code := status.Status().Code
	return code != http.StatusUnauthorized && code < http.StatusInternalServerError
}

func (m *Monitor) recordSuccess() {
	m.failures = 0
	metrics.APIServerReachable.Set(1)
	wasUnreachable := m.unreachable.Swap(false)
	if wasUnreachable {
		slog.Info("the API server is reachable again")
		m.notify()
	}
}

func (m *Monitor) recordFailure(err error) {
	m.failures++
	if m.failures != failureThreshold {
		return
	}
	metrics.APIServerReachable.Set(0)
	m.unreachable.Store(true)
	slog.Warn("cannot reach the API server; check it, and the network between it and this Pod", "error", err)
	m.notify()
}

func (m *Monitor) notify() {
	for _, subscriber := range m.subscribers {
		subscriber()
	}
}
