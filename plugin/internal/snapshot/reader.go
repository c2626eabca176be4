package snapshot

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// Reader fills a Snapshot from a cluster. ReadWebhooks comes first, and each other Read says what it needs.
type Reader struct {
	*Snapshot
	ctx       context.Context
	config    *rest.Config
	clientset kubernetes.Interface
	client    client.Client
	progress  func(step string)
}

// Connect fails when the cluster does not answer, or does not know the user.
func Connect(ctx context.Context, config *rest.Config, progress func(step string)) (*Reader, error) {
	r := &Reader{Snapshot: newSnapshot(), ctx: ctx, config: config, progress: progress}
	r.Live = true
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	var server *version.Info
	if server, err = clientset.ServerVersionWithContext(ctx); apierrors.IsUnauthorized(err) {
		return nil, fmt.Errorf("the cluster at %s rejects your credentials; log in again, or check --kube-context", config.Host)
	} else if err != nil {
		if request, ok := errors.AsType[*url.Error](err); ok {
			err = request.Err
		}
		return nil, fmt.Errorf("cannot reach the cluster at %s: %w; check --kube-context and KUBECONFIG", config.Host, err)
	}
	r.clientset, r.ServerVersion = clientset, server.GitVersion
	r.client, err = client.New(config, client.Options{})
	return r, err
}

// everywhere is the scope of a cluster-wide list.
var everywhere = []string{metav1.NamespaceAll}

// scope lists a few namespaces one by one, which reads less and needs fewer rights,
// and many in one go, so that the number of requests does not grow with the cluster.
func scope(namespaces []string) []string {
	const few = 8
	if namespaces = slices.Compact(slices.Sorted(slices.Values(namespaces))); len(namespaces) > few {
		return everywhere
	}
	return namespaces
}

// each visits a list page by page. A kind that the cluster does not serve is an empty list.
func each[T runtime.Object](r *Reader, source Source, empty client.ObjectList, namespaces []string, selectors metav1.ListOptions, visit func(T)) {
	for _, namespace := range namespaces {
		pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			page := empty.DeepCopyObject().(client.ObjectList)
			return page, r.client.List(ctx, page, &client.ListOptions{Namespace: namespace, Limit: options.Limit, Continue: options.Continue, Raw: &options})
		})
		pages.PageBufferSize = 1
		err := pages.EachListItemWithAlloc(r.ctx, selectors, func(item runtime.Object) error {
			item.(metav1.Object).SetManagedFields(nil)
			visit(item.(T))
			return nil
		})
		if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			r.Unread[source] = err
		}
	}
}

func list[T runtime.Object](r *Reader, source Source, empty client.ObjectList, namespaces []string, selectors metav1.ListOptions) (items []T) {
	each(r, source, empty, namespaces, selectors, func(item T) { items = append(items, item) })
	return items
}

var all metav1.ListOptions

func named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: "metadata.name=" + name}
}

// eachObject lists a kind in the version that the cluster prefers.
func (r *Reader) eachObject(source Source, kind schema.GroupKind, namespaces []string, selectors metav1.ListOptions, visit func(manifests.Object)) {
	mapping, err := r.client.RESTMapper().RESTMapping(kind)
	if err != nil {
		if !meta.IsNoMatchError(err) {
			r.Unread[source] = err
		}
		return
	}
	empty := new(unstructured.UnstructuredList)
	empty.SetGroupVersionKind(mapping.GroupVersionKind)
	each(r, source, empty, namespaces, selectors, func(item *unstructured.Unstructured) { visit(manifests.Object{Unstructured: item}) })
}

func (r *Reader) objects(source Source, kind schema.GroupKind, namespaces []string, selectors metav1.ListOptions) (objects []manifests.Object) {
	r.eachObject(source, kind, namespaces, selectors, func(o manifests.Object) { objects = append(objects, o) })
	return objects
}

func metadataOf(apiVersion, kind string) *metav1.PartialObjectMetadataList {
	return &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind + "List"}}
}
