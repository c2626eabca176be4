package workload

import (
	"context"
	"errors"
	"log/slog"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/internal/follow"
)

const byTarget = "target"

// Runtimes holds the cluster's AgentRuntimes, indexed by namespace and target.
type Runtimes struct {
	*follow.Copy[*v1alpha1.AgentRuntime]
}

// NewRuntimes returns an index that fills once it is started, with or without the CRD.
func NewRuntimes(client dynamic.Interface) Runtimes {
	return Runtimes{follow.New[*v1alpha1.AgentRuntime](runtimeSource{client.Resource(v1alpha1.AgentRuntimes)}, follow.Options{
		What: v1alpha1.AgentRuntimes.GroupResource().String(),
		Indexers: cache.Indexers{byTarget: func(object any) ([]string, error) {
			runtime := object.(*v1alpha1.AgentRuntime)
			return []string{targetKey(runtime.Namespace, inject.Target(runtime))}, nil
		}},
	})}
}

// Start keeps the index current until the context ends.
func (r Runtimes) Start(ctx context.Context) error {
	r.Run(ctx)
	return nil
}

// Ready is nil once the AgentRuntimes have been read, or their CRD is known to be absent.
func (r Runtimes) Ready() error {
	if !r.Synced() {
		return errors.New("the AgentRuntimes have not been read yet")
	}
	return nil
}

// Targeting returns the AgentRuntimes of a namespace that name the target.
func (r Runtimes) Targeting(namespace string, target inject.Link) []*v1alpha1.AgentRuntime {
	return r.ByIndex(byTarget, targetKey(namespace, target))
}

func targetKey(namespace string, target inject.Link) string {
	return namespace + "/" + target.Group + "/" + target.Kind + "/" + target.Name
}

// runtimeSource converts objects one at a time, so that one which a later operator
// shaped differently cannot fail the whole list.
type runtimeSource struct{ client dynamic.ResourceInterface }

func (s runtimeSource) List(ctx context.Context, options metav1.ListOptions) (*v1alpha1.AgentRuntimeList, error) {
	page, err := s.client.List(ctx, options)
	if err != nil {
		return nil, err
	}
	list := &v1alpha1.AgentRuntimeList{ListMeta: metav1.ListMeta{ResourceVersion: page.GetResourceVersion(), Continue: page.GetContinue()}}
	for i := range page.Items {
		list.Items = append(list.Items, *convert(&page.Items[i]))
	}
	return list, nil
}

func (s runtimeSource) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	events, err := s.client.Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	return watch.Filter(events, func(event watch.Event) (watch.Event, bool) {
		if object, ok := event.Object.(*unstructured.Unstructured); ok && event.Type != watch.Error {
			event.Object = convert(object)
		}
		return event, true
	}), nil
}

func convert(object *unstructured.Unstructured) *v1alpha1.AgentRuntime {
	runtime, err := v1alpha1.FromUnstructured(object)
	if err != nil {
		slog.Warn("ignoring part of an AgentRuntime", "namespace", runtime.Namespace, "name", runtime.Name, "error", err)
	}
	return runtime
}
