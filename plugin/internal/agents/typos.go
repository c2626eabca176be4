package agents

import (
	"reflect"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
)

// Typos reports the labels, annotations and AgentRuntimes that have no effect, being misspelt, misplaced or repeated.
func Typos(s *cluster.Snapshot) finding.List {
	var found finding.List
	for _, namespace := range s.NamespaceObjects {
		found.Add(keysOnNamespace(s, namespace)...)
	}
	for _, workload := range s.Suspects {
		found.Add(workload.TypeLabelTypos()...)
		found.Add(workload.MisplacedKeys()...)
	}
	earlier := map[workloads.Key]manifests.Object{}
	for _, runtime := range s.RuntimeObjects {
		if !workloads.IsRuntime(runtime) {
			found.Add(workloads.RuntimeGroupTypos(runtime)...)
			continue
		}
		found.Add(workloads.RuntimeFieldTypos(runtime)...)
		if replaced, isRepeated := earlier[workloads.KeyOf(runtime)]; isRepeated {
			found.Add(repeatedRuntime(replaced, runtime))
		}
		earlier[workloads.KeyOf(runtime)] = runtime
	}
	return found
}

func repeatedRuntime(earlier, later manifests.Object) finding.Finding {
	severity := finding.Warning
	if auth := earlier.Field("spec", "auth"); auth != nil && !reflect.DeepEqual(auth, later.Field("spec", "auth")) {
		severity = finding.Error
	}
	return finding.New(codes.DuplicateRuntime, earlier.Subject(),
		"a later document has the same name and replaces all of this one, here as in a cluster").
		WithSeverity(severity).
		WithFix("merge the two, or rename one if they are for different workloads")
}

// keysOnNamespace reports the Pod settings on a Namespace, where Istio and Linkerd would read them and we do not.
// A label by which some webhook selects namespaces has an effect after all. Read the webhooks first.
func keysOnNamespace(s *cluster.Snapshot, namespace manifests.Object) finding.List {
	var keys []string
	for key := range namespace.GetLabels() {
		selectsByIt := func(w *cluster.Webhook) bool { return w.Namespaces.HasKey(key) }
		if settings.IsKey(key) && !slices.ContainsFunc(s.Webhooks, selectsByIt) {
			keys = append(keys, key)
		}
	}
	for key := range namespace.GetAnnotations() {
		if settings.IsKey(key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	var found finding.List

	for _, key := range slices.Compact(keys) {
		found.Add(finding.New(codes.NoEffect, namespace.Subject(),
			key+" has no effect on a Namespace, because the webhook reads it only from Pods").
			WithFix("move it to the Pod templates; to configure a whole namespace, add an entry to defaults.overrides, " +
				"or list it in webhook.excludeNamespaces"))
	}
	return found
}
