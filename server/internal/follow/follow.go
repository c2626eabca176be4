// Package follow keeps a local copy of API objects current.
//
// It drives client-go's reflector itself, because an informer never syncs for a
// resource that is not installed, and backs off for up to a minute after an outage.
package follow

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const retryEvery = time.Second

// Source lists and watches one resource. Typed clients satisfy it.
type Source[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Options says what to follow.
type Options struct {
	// What names the objects in logs.
	What string
	// Name limits the copy to one object, which RBAC can then grant by name.
	Name string
	// Labels limits it to the objects that match this selector.
	Labels   string
	Indexers cache.Indexers
	// Changed is called after each change. It must not block.
	Changed func()
}

// Copy is the local copy. A resource that the cluster does not serve is an empty one.
type Copy[Object runtime.Object] struct {
	store     *notifyingStore
	reflector *cache.Reflector
	what      string
}

// New returns a Copy that stays empty until it is run.
func New[Object, List runtime.Object](source Source[List], options Options) *Copy[Object] {
	narrow := func(list metav1.ListOptions) metav1.ListOptions {
		list.LabelSelector = options.Labels
		if options.Name != "" {
			list.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, options.Name).String()
		}
		return list
	}
	listWatch := pagedListWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, list metav1.ListOptions) (runtime.Object, error) {
			// A list from the API server's cache can be stale, and comes in one piece however large.
			list.ResourceVersion = ""
			return source.List(ctx, narrow(list))
		},
		WatchFuncWithContext: func(ctx context.Context, list metav1.ListOptions) (watch.Interface, error) {
			return source.Watch(ctx, narrow(list))
		},
	}}
	store := &notifyingStore{Indexer: cache.NewIndexer(cache.MetaNamespaceKeyFunc, options.Indexers), changed: options.Changed}
	var example Object
	reflector := cache.NewReflectorWithOptions(listWatch, example, store,
		cache.ReflectorOptions{Name: options.What, Backoff: &wait.Backoff{Duration: retryEvery, Jitter: 0.2}})
	// Not set on each request: when a page expires, the pager asks for everything and takes one answer as complete.
	reflector.WatchListPageSize = 250
	return &Copy[Object]{store: store, what: options.What, reflector: reflector}
}

// Run follows the objects until the context ends.
func (c *Copy[Object]) Run(ctx context.Context) {
	lastProblem := ""
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		err := c.reflector.ListAndWatchWithContext(ctx)
		if err == nil || ctx.Err() != nil {
			lastProblem = ""
			return
		}
		notInstalled := apierrors.IsNotFound(err)
		if notInstalled {
			_ = c.store.Replace(nil, "") // only an item without a key can fail
		}
		switch {
		case err.Error() == lastProblem:
		case notInstalled:
			slog.Info("the resource is not installed; carrying on without it", "resource", c.what)
		default:
			slog.Warn("cannot watch; retrying", "resource", c.what, "error", err)
		}
		lastProblem = err.Error()
	}, retryEvery, 0.2, false)
}

// Synced is true once the first list has arrived.
func (c *Copy[Object]) Synced() bool { return c.store.synced.Load() }

// Only returns the object of a Copy made with a Name, or nil. Do not modify it.
func (c *Copy[Object]) Only() (object Object) {
	if all := c.store.List(); len(all) > 0 {
		return all[0].(Object)
	}
	return object
}

// Get returns one object, or nil. Do not modify it.
func (c *Copy[Object]) Get(namespace, name string) (object Object) {
	if found, exists, _ := c.store.GetByKey(namespace + "/" + name); exists { // a lookup in memory cannot fail
		return found.(Object)
	}
	return object
}

// ByIndex returns the objects filed under a key. Do not modify them.
func (c *Copy[Object]) ByIndex(index, key string) []Object {
	found, _ := c.store.ByIndex(index, key) // only an unknown index can fail
	objects := make([]Object, len(found))
	for i, object := range found {
		objects[i] = object.(Object)
	}
	return objects
}

// pagedListWatch opts out of streamed lists, which older etcd versions cannot serve.
type pagedListWatch struct{ *cache.ListWatch }

func (pagedListWatch) IsWatchListSemanticsUnSupported() bool { return true }

type notifyingStore struct {
	cache.Indexer
	synced  atomic.Bool
	changed func()
}

func (s *notifyingStore) Add(object any) error    { return s.notify(s.Indexer.Add(object)) }
func (s *notifyingStore) Update(object any) error { return s.notify(s.Indexer.Update(object)) }
func (s *notifyingStore) Delete(object any) error { return s.notify(s.Indexer.Delete(object)) }

func (s *notifyingStore) Replace(objects []any, resourceVersion string) error {
	err := s.Indexer.Replace(objects, resourceVersion)
	s.synced.Store(true)
	return s.notify(err)
}

func (s *notifyingStore) notify(err error) error {
	if s.changed != nil {
		s.changed()
	}
	return err
}
