// Package watchcache keeps API objects in memory, and a watch keeps them current.
//
// It drives client-go's reflector itself, because an informer never syncs for a
// resource that is not installed, and backs off for up to a minute after an outage.
package watchcache

import (
	"context"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
)

const (
	retryInterval = time.Second
	retryJitter   = 0.2
	pageSize      = 250
)

// Options says which objects a Cache holds.
type Options struct {
	// Description names the objects in logs.
	Description string
	// Name limits the cache to one object, which RBAC can then grant by name.
	Name string
	// LabelSelector limits the cache to the objects that match it.
	LabelSelector string
	// Indexers define the indexes that ByIndex can use.
	Indexers cache.Indexers
	// OnChange, if set, is called after each change. It must not block.
	OnChange func()
}

// Cache holds the objects of one resource. It is empty for a resource that the cluster does not serve.
// The objects that it returns are shared, and must not be modified.
type Cache[Object runtime.Object] struct {
	store       *notifyingStore
	reflector   *cache.Reflector
	description string
	// lastError keeps a lasting failure from being logged on every retry.
	lastError string
}

// New returns a Cache that stays empty until it is run.
func New[Object, List runtime.Object](client Client[List], options Options) *Cache[Object] {
	store := &notifyingStore{
		Indexer:  cache.NewIndexer(cache.MetaNamespaceKeyFunc, options.Indexers),
		onChange: options.OnChange,
	}
	var expectedType Object
	reflector := cache.NewReflectorWithOptions(newListWatch(client, options), expectedType, store,
		cache.ReflectorOptions{
			Name:    options.Description,
			Backoff: &wait.Backoff{Duration: retryInterval, Jitter: retryJitter},
		})
	// The limit is set here and not on each request: when a page expires, the pager
	// asks for everything without a limit, and takes that one answer as complete.
	reflector.WatchListPageSize = pageSize
	return &Cache[Object]{store: store, reflector: reflector, description: options.Description}
}

// Run keeps the cache current until the context ends.
func (c *Cache[Object]) Run(ctx context.Context) {
	// The interval includes the time spent watching, so a watch that lasted is retried at once.
	const sliding = false
	wait.JitterUntilWithContext(ctx, c.listAndWatch, retryInterval, retryJitter, sliding)
}

// listAndWatch fills the cache and returns when the watch ends.
func (c *Cache[Object]) listAndWatch(ctx context.Context) {
	err := c.reflector.ListAndWatchWithContext(ctx)
	if err == nil || ctx.Err() != nil {
		c.lastError = ""
		return
	}
	notInstalled := apierrors.IsNotFound(err)
	if notInstalled {
		_ = c.store.Replace(nil, "") // Only an item without a key can fail.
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
