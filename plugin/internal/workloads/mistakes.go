package workloads

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/typos"
)

// Mislabelled finds a workload that was meant to be an agent. The webhook never sees its Pods, so cannot warn.
func (w *Workload) Mislabelled() (found finding.List) {
	if Labelled(w.Pod.Labels) {
		return nil
	}
	report := func(cause string, args ...any) finding.List {
		found.Add(finding.Finding{
			Code:     finding.Mislabelled,
			Severity: finding.Warning,
			Subject:  w.Object.Subject(),
			Message:  fmt.Sprintf("it is not injected: %s", fmt.Sprintf(cause, args...)),
			Fix:      "label the Pod template " + TypeLabel + ": agent, or tool",
		})
		return found
	}
	switch value := w.Pod.Labels[TypeLabel]; {
	case typos.Suggest(value, []string{"agent", "tool"}) != "":
		return report("its label %s is %q", TypeLabel, value)
	case Labelled(w.Pod.Annotations):
		return report("%s is an annotation, not a label", TypeLabel)
	case Labelled(w.Object.GetLabels()):
		return report("%s is on the %s, not on its Pod template", TypeLabel, w.Kind)
	}
	for _, key := range slices.Sorted(maps.Keys(w.Pod.Labels)) {
		if strings.HasPrefix(key, "kagent") && typos.Suggest(key, []string{TypeLabel}) != "" && Labelled(map[string]string{TypeLabel: w.Pod.Labels[key]}) {
			return report("its label %s is misspelt", key)
		}
	}
	return nil
}

// runtimeFields are the keys of an AgentRuntime that we read, by their parent.
var runtimeFields = map[string][]string{
	"spec": {"type", "targetRef", "trace", "identity"}, "spec.trace": {"endpoint", "protocol", "sampling"}, "spec.trace.sampling": {"rate"},
	"spec.identity": {"spiffe"}, "spec.identity.spiffe": {"trustDomain"},
}

// MisspeltFields finds near misses in an AgentRuntime. The CRD must store unknown fields, since they may be the operator's.
func MisspeltFields(runtime manifests.Object) (found finding.List) {
	for parent, known := range runtimeFields {
		path := strings.Split(parent, ".")
		value, _, _ := unstructured.NestedFieldNoCopy(runtime.Object, path...)
		fields, _ := value.(map[string]any)
		for key := range fields {
			if meant := typos.Suggest(key, known); meant != "" && meant != key && fields[meant] == nil {
				found.Add(finding.Finding{
					Code:     finding.MisspeltField,
					Severity: finding.Warning,
					Subject:  runtime.Subject(append(path, key)...),
					Message:  fmt.Sprintf("%s.%s has no effect", parent, key),
					Fix:      "did you mean " + meant + "?",
				})
			}
		}
	}
	return found
}

// Rejection is the error with which a Deployment's or ReplicaSet's Pods are being turned away.
func (w *Workload) Rejection() (found finding.List) {
	conditions, _, _ := unstructured.NestedFieldNoCopy(w.Object.Object, "status", "conditions")
	for _, condition := range mappings(conditions) {
		if condition["type"] == "ReplicaFailure" && condition["status"] == "True" {
			found.Add(finding.Finding{
				Code:     finding.PodsRejected,
				Severity: finding.Error,
				Subject:  w.Subject(),
				Message:  fmt.Sprintf("its last Pod could not be created: %v", condition["message"]),
				Fix:      "remove that cause, then restart the workload; for a quota or a LimitRange, the sidecars' resources count too",
			})
		}
	}
	return found
}
