package snapshot

import (
	"cmp"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

// ReadWorkload gets one Pod or workload. The resource is any name that kubectl accepts for its kind.
func (r *Reader) ReadWorkload(resource, namespace, name string) (*workloads.Workload, error) {
	kind, err := r.kindFor(resource)
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the cluster has no kind %q; see kubectl api-resources", resource)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot look up the kind %q: %w", resource, err)
	}

	object := new(unstructured.Unstructured)
	object.SetGroupVersionKind(kind)
	err = r.client.Get(r.ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("namespace %s has no %s named %q; check the name, and -n", namespace, kind.Kind, name)
	}
	if err != nil {
		return nil, err
	}

	workload := workloads.From(manifests.Object{Unstructured: object}, &r.Problems)
	if workload == nil {
		return nil, fmt.Errorf("%s %s has no Pod template; name one of its Pods, or the workload that it points to",
			kind.Kind, name)
	}
	if kind == podKind && workloads.HasRetiredSidecars(workload.Pod) {
		return cmp.Or(workloadOfPod(workload.Pod), workload), nil
	}
	return workload, nil
}

// kindFor resolves a resource's singular, plural or short name, with or without its API group.
func (r *Reader) kindFor(resource string) (schema.GroupVersionKind, error) {
	discovery := memory.NewMemCacheClient(r.clientset.Discovery())
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(discovery), discovery, nil)
	groupResource := schema.ParseGroupResource(strings.ToLower(resource))
	return mapper.KindFor(groupResource.WithVersion(""))
}
