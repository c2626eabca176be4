package watch

import (
	"context"
	"errors"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

const (
	// The delay before a retry doubles with each failure in a row, from minRetryDelay to maxRetryDelay.
	minRetryDelay = time.Second
	maxRetryDelay = 30 * time.Second
	retryJitter   = 0.2
	// stableWatchDuration is how long a watch must last to end a run of failures.
	stableWatchDuration = 10 * time.Second
)

// ErrNotServed is for a Client to wrap when it gets "not found" for a resource that may well have objects.
// The cache then counts as synced and keeps what it has, but its watch counts as failing.
var ErrNotServed = errors.New("the API server does not serve this version")

var errWatchEndedEarly = errors.New("the watch ended as soon as it began")

// Run keeps the cache current until the context ends.
func (c *Cache[Object]) Run(ctx context.Context) {
	for ctx.Err() == nil {
		c.watchWithRetries(c.untilRelist(ctx))
	}
}

// Relist abandons the current watch, or the wait for a retry, and reads the objects again.
func (c *Cache[Object]) Relist() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.cancelWatch == nil {
		return
	}
	c.cancelWatch()
	c.setCurrentLocked(false)
}

// IsCurrent is true while the cache has the objects and a watch on them, or the resource is known not to be installed.
func (c *Cache[Object]) IsCurrent() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.current
}

// untilRelist returns a context that the next Relist ends.
func (c *Cache[Object]) untilRelist(ctx context.Context) context.Context {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	ctx, c.cancelWatch = context.WithCancel(ctx)
	c.setCurrentLocked(false)
	return ctx
}

// setCurrent ignores what an abandoned watch reports.
func (c *Cache[Object]) setCurrent(ctx context.Context, current bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if ctx.Err() == nil {
		c.setCurrentLocked(current)
	}
}

func (c *Cache[Object]) setCurrentLocked(current bool) {
	c.current = current
	metrics.SetBool(metrics.WatchUp.WithLabelValues(c.description), current)
}

// watchWithRetries lists and watches until the context ends, and backs off while that fails.
func (c *Cache[Object]) watchWithRetries(ctx context.Context) {
	backoff := minRetryDelay
	for {
		err := c.listAndWatch(ctx)
		if ctx.Err() != nil {
			return
		}
		c.recordResult(ctx, err)

		var delay time.Duration
		switch {
		case err == nil:
			backoff = minRetryDelay
		case isNotInstalled(err):
			// This is no failure, and the first Pods may follow a new CRD within seconds.
			backoff = minRetryDelay
			delay = minRetryDelay
		default:
			delay = backoff
			backoff = min(2*backoff, maxRetryDelay)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(delay, retryJitter)):
		}
	}
}

// listAndWatch fills the cache and returns when the watch ends. It returns nil only after a watch that lasted.
func (c *Cache[Object]) listAndWatch(ctx context.Context) error {
	start := time.Now()
	err := c.reflector.ListAndWatchWithContext(ctx)
	lasted := c.IsCurrent() && time.Since(start) >= stableWatchDuration
	if err == nil && !lasted {
		return errWatchEndedEarly
	}
	return err
}

// recordResult updates the cache's state after a list and watch, and logs an error unless it repeats the last one.
func (c *Cache[Object]) recordResult(ctx context.Context, err error) {
	notInstalled := isNotInstalled(err)
	if notInstalled || errors.Is(err, ErrNotServed) && !c.HasSynced() {
		_ = c.store.Replace(nil, "") // Only an item without a key can fail.
	}
	c.setCurrent(ctx, notInstalled)

	if err == nil {
		c.lastError = ""
		return
	}
	if err.Error() == c.lastError {
		return
	}
	c.lastError = err.Error()
	if notInstalled {
		slog.Info("the resource is not installed; carrying on without it", "resource", c.description)
		return
	}
	slog.Warn("cannot watch; retrying", "resource", c.description, "error", err)
}

func isNotInstalled(err error) bool {
	return apierrors.IsNotFound(err) && !errors.Is(err, ErrNotServed)
}
