package watch

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Client lists and watches one resource. client-go's typed clients satisfy it.
type Client[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (apiwatch.Interface, error)
}

// newListWatch adapts a client to the reflector, and adds the cache's selectors to each request.
// It calls onWatch when a watch has been established.
func newListWatch[List runtime.Object](
	client Client[List], options Options, onWatch func(context.Context),
) pagedListWatch {
	return pagedListWatch{ListWatch: &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, listOptions metav1.ListOptions) (runtime.Object, error) {
			// A list from the API server's cache can be stale, and comes in one piece however large.
			listOptions.ResourceVersion = ""
			return client.List(ctx, options.withSelectors(listOptions))
		},
		WatchFuncWithContext: func(ctx context.Context, listOptions metav1.ListOptions) (apiwatch.Interface, error) {
			events, err := client.Watch(ctx, options.withSelectors(listOptions))
			if err != nil {
				return nil, withoutReflectorRetry(err)
			}
			onWatch(ctx)
			return events, nil
		},
	}}
}

// withoutReflectorRetry hides the type of the errors that the reflector would retry without reporting them.
func withoutReflectorRetry(err error) error {
	if utilnet.IsConnectionRefused(err) || apierrors.IsTooManyRequests(err) {
		return errors.New(err.Error())
	}
	return err
}

func (o Options) withSelectors(listOptions metav1.ListOptions) metav1.ListOptions {
	listOptions.LabelSelector = o.LabelSelector
	if o.Name != "" {
		listOptions.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, o.Name).String()
	}
	return listOptions
}

// pagedListWatch opts out of streamed lists, which older etcd versions cannot serve.
type pagedListWatch struct {
	*cache.ListWatch
}

// IsWatchListSemanticsUnSupported is the method that the reflector looks for.
func (pagedListWatch) IsWatchListSemanticsUnSupported() bool {
	return true
}

// Map returns a watch whose events are those of the source, converted. It replaces apimachinery's
// Filter, which leaks its goroutine when the watch is stopped with an event pending.
func Map(source apiwatch.Interface, convert func(apiwatch.Event) apiwatch.Event) apiwatch.Interface {
	events := make(chan apiwatch.Event)
	mapped := apiwatch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer source.Stop()
		for {
			select {
			case event, open := <-source.ResultChan():
				if !open {
					return
				}
				select {
				case events <- convert(event):
				case <-mapped.StopChan():
					return
				}
			case <-mapped.StopChan():
				return
			}
		}
	}()
	return mapped
}
