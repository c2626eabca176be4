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

// TypeLabelTypos reports a workload that was probably meant to be an agent or a tool.
// The webhook cannot warn about it, because the API server never sends it those Pods.
func (w *Workload) TypeLabelTypos() finding.List {
	if IsAgentOrTool(w.Pod.Labels) {
		return nil
	}
	cause := w.typeLabelMistake()
	if cause == "" {
		return nil
	}
	return finding.List{{
		Code:     finding.Mislabelled,
		Severity: finding.Warning,
		Subject:  w.Object.Subject(),
		Message:  "it is not injected: " + cause,
		Fix:      "label the Pod template " + TypeLabel + ": agent, or tool",
	}}
}

// typeLabelMistake describes a misspelt or misplaced TypeLabel, or returns "" if there is none.
func (w *Workload) typeLabelMistake() string {
	value := w.Pod.Labels[TypeLabel]
	if typos.Suggest(value, typeValues) != "" {
		return fmt.Sprintf("its label %s is %q", TypeLabel, value)
	}
	if IsAgentOrTool(w.Pod.Annotations) {
		return TypeLabel + " is an annotation, not a label"
	}
	if IsAgentOrTool(w.Object.GetLabels()) {
		return fmt.Sprintf("%s is on the %s, not on its Pod template", TypeLabel, w.Kind)
	}
	for _, key := range slices.Sorted(maps.Keys(w.Pod.Labels)) {
		if resemblesTypeLabel(key) && slices.Contains(typeValues, w.Pod.Labels[key]) {
			return fmt.Sprintf("its label %s is misspelt", key)
		}
	}
	return ""
}

// resemblesTypeLabel checks the prefix too, so that another project's "type" label is not taken for a typo.
func resemblesTypeLabel(key string) bool {
	return strings.HasPrefix(key, "kagent") && typos.Suggest(key, []string{TypeLabel}) != ""
}

// runtimeFields are the fields of an AgentRuntime that the engine reads, by the path of their parent.
var runtimeFields = map[string][]string{
	"spec":                 {"type", "targetRef", "trace", "identity"},
	"spec.trace":           {"endpoint", "protocol", "sampling"},
	"spec.trace.sampling":  {"rate"},
	"spec.identity":        {"spiffe"},
	"spec.identity.spiffe": {"trustDomain"},
}

// RuntimeFieldTypos reports the likely typos among an AgentRuntime's fields. The API server
// cannot reject them: the CRD keeps unknown fields, because they may be kagenti-operator's.
func RuntimeFieldTypos(runtime manifests.Object) finding.List {
	var findings finding.List
	for parent, knownFields := range runtimeFields {
		parentPath := strings.Split(parent, ".")
		value, _, _ := unstructured.NestedFieldNoCopy(runtime.Object, parentPath...)
		fields, _ := value.(map[string]any)
		for field := range fields {
			suggestion := typos.Suggest(field, knownFields)
			isTypo := suggestion != "" && suggestion != field && fields[suggestion] == nil
			if !isTypo {
				continue
			}
			path := slices.Concat(parentPath, []string{field})
			findings.Add(finding.Finding{
				Code:     finding.MisspeltField,
				Severity: finding.Warning,
				Subject:  runtime.Subject(path...),
				Message:  fmt.Sprintf("%s.%s has no effect", parent, field),
				Fix:      "did you mean " + suggestion + "?",
			})
		}
	}
	return findings
}
