package follow

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// compacted is an API server whose history is gone by the time that the second page is asked for.
type compacted struct{ total int64 }

func (c compacted) List(_ context.Context, options metav1.ListOptions) (*corev1.ConfigMapList, error) {
	if options.Continue != "" {
		return nil, apierrors.NewResourceExpired("the continue token is too old")
	}
	list, count := new(corev1.ConfigMapList), c.total
	if options.Limit > 0 {
		list.Continue, count = "more", options.Limit
	}
	for i := range count {
		list.Items = append(list.Items, corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: fmt.Sprint(i)}})
	}
	return list, nil
}

func (compacted) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return watch.NewFake(), nil
}

func TestAnExpiredPageDoesNotCutTheListShort(t *testing.T) {
	synced := make(chan struct{}, 1)
	objects := New[*corev1.ConfigMap](compacted{1000}, Options{Changed: func() { synced <- struct{}{} }})
	go objects.Run(t.Context())
	<-synced
	assert.NotNil(t, objects.Get("a", "999"))
}
