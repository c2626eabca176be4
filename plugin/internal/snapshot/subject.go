package snapshot

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

// ReadWorkload gets one Pod or workload, by any name that kubectl takes for its kind.
func (r *Reader) ReadWorkload(resource, namespace, name string) (*workloads.Workload, error) {
	discovery := memory.NewMemCacheClient(r.clientset.Discovery())
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(discovery), discovery, nil)
	kind, err := mapper.KindFor(schema.ParseGroupResource(strings.ToLower(resource)).WithVersion(""))
	if err != nil {
		return nil, fmt.Errorf("the cluster has no kind %q; see kubectl api-resources", resource)
	}
	o := manifests.Object{Unstructured: new(unstructured.Unstructured)}
	o.SetGroupVersionKind(kind)
	if err := r.client.Get(r.ctx, client.ObjectKey{Namespace: namespace, Name: name}, o.Unstructured); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("namespace %s has no %s named %q; check the name, and -n", namespace, kind.Kind, name)
	} else if err != nil {
		return nil, err
	}
	if w := workloads.From(o, &r.Problems); w != nil {
		return w, nil
	}
	return nil, fmt.Errorf("%s %s has no Pod template; name one of its Pods, or the workload that it points to", kind.Kind, name)
}
