package main

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// createNumbered creates, in parallel, an object for each number from first up to but not including end.
func (b *bench) createNumbered(namespace string, manifest func(number int) string, first, end int) {
	var group errgroup.Group
	group.SetLimit(concurrency)
	for number := first; number < end; number++ {
		group.Go(func() error {
			b.create(namespace, manifest(number))
			return nil
		})
	}
	mustSucceed(group.Wait())
}

func (b *bench) create(namespace, manifest string) {
	objects := must(testenv.ParseManifest(manifest))
	object := objects[0]
	object.SetNamespace(namespace)
	mustSucceed(b.Client.Create(b.ctx, object))
}

// awaitInjectedPods waits for that many Pods in a namespace.
// It panics if one has no sidecars, or if a controller failed to create one.
func (b *bench) awaitInjectedPods(namespace string, count int) {
	allExist := func(ctx context.Context) (bool, error) {
		existing, err := b.countPods(ctx, namespace)
		return existing >= count, err
	}
	mustSucceed(wait.PollUntilContextTimeout(b.ctx, time.Second, 20*time.Minute, true, allExist))

	pods := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	mustSucceed(b.Client.List(b.ctx, pods, client.InNamespace(namespace)))
	for _, pod := range pods.Items {
		if !strings.Contains(pod.Annotations[names.StatusAnnotation], "envoy-proxy") {
			panic("Pod " + pod.Name + " was not injected")
		}
	}

	failedCreates := metav1.ListOptions{FieldSelector: "reason=FailedCreate"}
	events := must(b.CoreV1().Events(namespace).List(b.ctx, failedCreates))
	if len(events.Items) > 0 {
		panic(events.Items[0].Message)
	}
}

// countPods lists a single Pod, so that polling does not slow the API server down.
func (b *bench) countPods(ctx context.Context, namespace string) (int, error) {
	page, err := b.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return 0, err
	}
	remaining := ptr.Deref(page.RemainingItemCount, 0)
	return len(page.Items) + int(remaining), nil
}
