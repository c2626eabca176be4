package agentruntimes

import (
	"context"
	"log/slog"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
)

// convertingClient lists and watches AgentRuntimes. It converts them one at a time, because
// a typed client would fail the whole list over one that a later operator shaped differently.
type convertingClient struct {
	resource dynamic.ResourceInterface
}

func (c convertingClient) List(ctx context.Context, options metav1.ListOptions) (*v1alpha1.AgentRuntimeList, error) {
	page, err := c.resource.List(ctx, options)
	if err != nil {
		return nil, err
	}
	list := &v1alpha1.AgentRuntimeList{
		ListMeta: metav1.ListMeta{ResourceVersion: page.GetResourceVersion(), Continue: page.GetContinue()},
	}
	for i := range page.Items {
		agentRuntime := convert(&page.Items[i])
		list.Items = append(list.Items, *agentRuntime)
	}
	return list, nil
}

func (c convertingClient) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	events, err := c.resource.Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	return watch.Filter(events, convertEvent), nil
}

// convertEvent is a watch.FilterFunc that keeps every event. An error event holds a Status, which stays as it is.
func convertEvent(event watch.Event) (watch.Event, bool) {
	object, ok := event.Object.(*unstructured.Unstructured)
	if ok && event.Type != watch.Error {
		event.Object = convert(object)
	}
	return event, true
}

// convert returns the fields that can be read, and logs the rest.
func convert(object *unstructured.Unstructured) *v1alpha1.AgentRuntime {
	agentRuntime, err := v1alpha1.FromUnstructured(object)
	if err != nil {
		slog.Warn("ignoring part of an AgentRuntime",
			"namespace", agentRuntime.Namespace, "name", agentRuntime.Name, "error", err)
	}
	return agentRuntime
}
