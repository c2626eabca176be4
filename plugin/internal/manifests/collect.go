package manifests

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// collect adds the objects in the value at a path of a document. It opens arrays and Lists,
// and skips whatever is not a Kubernetes object.
func (in *Input) collect(document *Document, value any, path []string) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			in.collect(document, item, childPath(path, strconv.Itoa(i)))
		}
	case map[string]any:
		in.collectObject(Object{
			Unstructured: &unstructured.Unstructured{Object: value},
			document:     document,
			path:         path,
		})
	}
}

func (in *Input) collectObject(object Object) {
	hasKind := object.GetKind() != ""
	hasAPIVersion := object.GetAPIVersion() != ""
	if !hasKind && !hasAPIVersion {
		return
	}

	if items, ok := listItems(object); ok {
		setItemTypes(object, items)
		in.collect(object.document, items, childPath(object.path, "items"))
		return
	}

	if hasKind && hasAPIVersion {
		var metadata checkedMetadata
		valid := Decode(object, &metadata, &in.Problems, "metadata")
		if valid && in.checkKind(object) {
			in.Objects = append(in.Objects, object)
		}
		return
	}

	// Files such as Chart.yaml also have one of the two keys, but they have no metadata.
	if _, ok := object.Object["metadata"]; ok {
		subject := finding.Subject{Position: object.Subject().Position}
		in.Problems.Add(unreadableInput(subject, "an object needs both apiVersion and kind", "add the missing one"))
	}
}

// checkedMetadata lists the fields whose types are checked on reading. The getters of Unstructured
// would silently return nothing for a wrong type.
type checkedMetadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// listItems returns the items of a List, or false for any other object.
// As in kubectl, whatever has an array of items is a List.
func listItems(object Object) ([]any, bool) {
	value, hasItems := object.Object["items"]
	if items, ok := value.([]any); ok {
		return items, true
	}
	// An empty List may be written with "items: null".
	return nil, hasItems && strings.HasSuffix(object.GetKind(), "List")
}

// setItemTypes fills in the kind and apiVersion that the API server omits from the items of a typed
// list, such as a PodList.
func setItemTypes(list Object, items []any) {
	itemKind, isList := strings.CutSuffix(list.GetKind(), "List")
	if !isList || itemKind == "" {
		return
	}
	for _, item := range items {
		fields, ok := item.(map[string]any)
		if ok && fields["kind"] == nil {
			fields["kind"] = itemKind
			fields["apiVersion"] = list.GetAPIVersion()
		}
	}
}

// knownKinds are those whose objects change what the plugin reports.
var knownKinds = []string{
	"Pod", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob", "Rollout",
	"Namespace", "Service", "ServiceAccount", "ConfigMap", "LimitRange", "NetworkPolicy", "AgentRuntime",
	"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
	"Kustomization", "HelmRelease", "Application", "ApplicationSet",
}

// checkKind reports a known kind in the wrong letter case, which the API server rejects.
func (in *Input) checkKind(object Object) bool {
	for _, known := range knownKinds {
		if kind := object.GetKind(); kind != known && strings.EqualFold(kind, known) {
			in.Problems.Add(unreadableInput(object.Subject("kind"), "Kubernetes has no kind "+kind, "write "+known))
			return false
		}
	}
	return true
}

// IsManifest reports whether the document is a Kubernetes object, and not values.
func (d *Document) IsManifest() bool {
	fields, _ := d.Value.(map[string]any)
	return fields["apiVersion"] != nil && fields["kind"] != nil
}
