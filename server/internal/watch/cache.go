// Package watch keeps API objects in memory, and a watch keeps them current.
//
// It drives client-go's reflector itself, because an informer never syncs for a
// resource that is not installed, and cannot be told to retry at once after an outage.
package watch

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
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
