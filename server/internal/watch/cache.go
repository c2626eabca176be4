// Package watch keeps API objects in memory, and a watch keeps them current.
//
// It drives client-go's reflector itself, because an informer never syncs for a
// resource that is not installed, and cannot be told to retry at once after an outage.
package watch

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

const pageSize = 250

// Connection reports when the API server is lost, and when it is back.
type Connection interface {
	OnChange(func())
}

// Options says which objects a Cache holds.
type Options struct {
	// Description names the objects in logs and metrics.
	Description string
	// Name limits the cache to one object, which RBAC can then grant by name.
	Name string
	// LabelSelector limits the cache to the objects that match it.
	LabelSelector string
	// Indexers define the indexes that ByIndex can use.
	Indexers cache.Indexers
	// OnChange, if set, is called after each change. It must not block.
	OnChange func()
	// IsCustom makes the cache list again whenever a watch ends. A change of a CRD ends it, but for a second
	// before that, the API server still prunes the events with the old schema.
	IsCustom bool
	// Connection, if set, restarts the watch at both ends of an outage. At the first the
	// watch may hang without an error, and at the second it may be waiting to retry.
	Connection Connection
}

// Cache holds the objects of one resource. It is empty for a resource that the cluster does not serve.
// The objects that it returns are shared, and must not be modified.
type Cache[Object runtime.Object] struct {
	store       *notifyingStore
	reflector   *cache.Reflector
	description string
	// lastError keeps a lasting failure from being logged on every retry.
	lastError string

	// mutex guards the fields below.
	mutex   sync.Mutex
	current bool
	// cancelWatch is nil until the cache is run.
	cancelWatch context.CancelFunc
}

// New returns a Cache that stays empty until it is run.
func New[Object, List runtime.Object](client Client[List], options Options) *Cache[Object] {
	store := &notifyingStore{
		Indexer:  cache.NewIndexer(cache.MetaNamespaceKeyFunc, options.Indexers),
		onChange: options.OnChange,
	}
	c := &Cache[Object]{store: store, description: options.Description}
	listWatch := newListWatch(client, options, func(ctx context.Context) {
		if options.IsCustom && c.IsCurrent() && ctx.Err() == nil {
			c.Relist()
		}
		c.setCurrent(ctx, true)
	})
	var expectedType Object
	c.reflector = cache.NewReflectorWithOptions(listWatch, expectedType, store,
		cache.ReflectorOptions{Name: options.Description})
	// The limit is set here and not on each request: when a page expires, the pager
	// asks for everything without a limit, and takes that one answer as complete.
	c.reflector.WatchListPageSize = pageSize
	if options.Connection != nil {
		options.Connection.OnChange(c.Relist)
	}
	return c
}

// HasSynced is true once the first list has arrived, or the resource is known not to be installed.
func (c *Cache[Object]) HasSynced() bool {
	return c.store.synced.Load()
}

// Single returns the object of a Cache that is limited by Options.Name, or nil.
func (c *Cache[Object]) Single() Object {
	items := c.store.List()
	if len(items) == 0 {
		var none Object
		return none
	}
	return items[0].(Object)
}

// Get returns one namespaced object, or nil.
func (c *Cache[Object]) Get(namespace, name string) Object {
	item, exists, _ := c.store.GetByKey(namespace + "/" + name) // A lookup in memory cannot fail.
	if !exists {
		var none Object
		return none
	}
	return item.(Object)
}

// ByIndex returns the objects that have the key in the index.
func (c *Cache[Object]) ByIndex(index, key string) []Object {
	items, _ := c.store.ByIndex(index, key) // Only an unknown index can fail.
	objects := make([]Object, len(items))
	for i, item := range items {
		objects[i] = item.(Object)
	}
	return objects
}

// notifyingStore is the reflector's store. It reports each write, and records the first full list.
type notifyingStore struct {
	cache.Indexer
	synced   atomic.Bool
	onChange func()
}

func (s *notifyingStore) Add(object any) error {
	defer s.notify()
	return s.Indexer.Add(object)
}

func (s *notifyingStore) Update(object any) error {
	defer s.notify()
	return s.Indexer.Update(object)
}

func (s *notifyingStore) Delete(object any) error {
	defer s.notify()
	return s.Indexer.Delete(object)
}

func (s *notifyingStore) Replace(objects []any, resourceVersion string) error {
	defer s.notify()
	err := s.Indexer.Replace(objects, resourceVersion)
	s.synced.Store(true)
	return err
}

func (s *notifyingStore) notify() {
	if s.onChange != nil {
		s.onChange()
	}
}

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
