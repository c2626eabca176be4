package cluster

import (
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

// WorkloadName names a Pod or a workload. Resource is any name that kubectl accepts for its kind.
type WorkloadName struct {
	Resource  string
	Namespace string
	Name      string
}

func (r *reader) readWorkload(name WorkloadName) error {
	kind, err := r.kindFor(name.Resource)
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("the cluster has no kind %q; see kubectl api-resources", name.Resource)
	}
	if err != nil {
		return fmt.Errorf("cannot look up the kind %q: %w", name.Resource, err)
	}

	object := new(unstructured.Unstructured)
	object.SetGroupVersionKind(kind)
	err = r.client.Get(r.ctx, client.ObjectKey{Namespace: name.Namespace, Name: name.Name}, object)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("namespace %s has no %s named %q; check the name, and -n", name.Namespace, kind.Kind, name.Name)
	}
	if err != nil {
		return err
	}

	r.Named = workloads.From(manifests.Object{Unstructured: object}, &r.Problems)
	if r.Named == nil {
		return fmt.Errorf("%s %s has no Pod template; name one of its Pods, or the workload that it points to", kind.Kind, name.Name)
	}
	return nil
}

// kindFor resolves a resource's singular, plural or short name, with or without its API group.
func (r *reader) kindFor(resource string) (schema.GroupVersionKind, error) {
	discovery := memory.NewMemCacheClient(r.clientset.Discovery())
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(discovery), discovery, nil)
	groupResource := schema.ParseGroupResource(strings.ToLower(resource))
	return mapper.KindFor(groupResource.WithVersion(""))
}
