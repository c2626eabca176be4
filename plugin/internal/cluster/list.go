package cluster

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// query says where to list objects, and which.
type query struct {
	// source is marked as unread if a request fails.
	source Source
	// namespaces get one list each. If there are none, nothing is listed.
	namespaces    []string
	labelSelector string
	fieldSelector string
	// pageSize is 500 unless it is set.
	pageSize int64
}

// allNamespaces is the scope of a cluster-wide list.
var allNamespaces = []string{metav1.NamespaceAll}

// notHelmReleases is a field selector for Secrets. Helm's release records are large, and hold nothing of use.
const notHelmReleases = "type!=helm.sh/release.v1"

// maxSeparateLists is the most namespaces that are listed one by one.
const maxSeparateLists = 8

// clusterWide returns the query for every object of a kind.
func clusterWide(source Source) query {
	return query{source: source, namespaces: allNamespaces}
}

// listScope returns the scope in which to list the objects of some namespaces. A few are listed one by one,
// which reads less and needs fewer rights. Many are listed cluster-wide, so that the number of requests does
// not grow with the cluster.
func listScope(namespaces []string) []string {
	unique := slices.Compact(slices.Sorted(slices.Values(namespaces)))
	if len(unique) > maxSeparateLists {
		return allNamespaces
	}
	return unique
}

// forEach visits the items of a list page by page, so that a large list is never in memory at once.
// A kind that the cluster does not serve counts as an empty list.
func forEach[T client.Object](r *reader, emptyList client.ObjectList, q query, visit func(T)) {
	selectors := metav1.ListOptions{LabelSelector: q.labelSelector, FieldSelector: q.fieldSelector, Limit: q.pageSize}
	for _, namespace := range q.namespaces {
		pages := r.newPager(emptyList, namespace)
		err := pages.EachListItemWithAlloc(r.ctx, selectors, func(item runtime.Object) error {
			object := item.(T)
			object.SetManagedFields(nil)
			visit(object)
			return nil
		})
		if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			r.recordUnread(q.source, err)
		}
	}
}

func (r *reader) newPager(emptyList client.ObjectList, namespace string) *pager.ListPager {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page := emptyList.DeepCopyObject().(client.ObjectList)
		err := r.client.List(ctx, page, &client.ListOptions{
			Namespace: namespace,
			Limit:     options.Limit,
			Continue:  options.Continue,
			Raw:       &options,
		})
		return page, err
	})
	pages.PageBufferSize = 1
	return pages
}

// list collects what forEach visits.
func list[T client.Object](r *reader, emptyList client.ObjectList, q query) []T {
	var items []T
	forEach(r, emptyList, q, func(item T) {
		items = append(items, item)
	})
	return items
}

// forEachOfKind is forEach for unstructured objects, in the API version that the cluster prefers.
func (r *reader) forEachOfKind(kind schema.GroupKind, q query, visit func(manifests.Object)) {
	mapping, err := r.client.RESTMapper().RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return
	}
	if err != nil {
		r.recordUnread(q.source, err)
		return
	}
	emptyList := new(unstructured.UnstructuredList)
	emptyList.SetGroupVersionKind(mapping.GroupVersionKind)
	forEach(r, emptyList, q, func(item *unstructured.Unstructured) {
		visit(manifests.Object{Unstructured: item})
	})
}

// listKind collects what forEachOfKind visits.
func (r *reader) listKind(kind schema.GroupKind, q query) []manifests.Object {
	var objects []manifests.Object
	r.forEachOfKind(kind, q, func(object manifests.Object) {
		objects = append(objects, object)
	})
	return objects
}

// metadataList returns an empty list that asks the API server for the objects' metadata only.
func metadataList(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	emptyList := new(metav1.PartialObjectMetadataList)
	emptyList.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return emptyList
}

// nameIs returns the field selector for objects with that name.
func nameIs(name string) string {
	return "metadata.name=" + name
}
