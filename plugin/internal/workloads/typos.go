package workloads

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/typos"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
	"github.com/kagenti/kagenti-webhook/server/inject/spelling"
)

// TypeLabelTypos reports a workload that was probably meant to be an agent or a tool.
// The webhook cannot warn about it, because the API server never sends it those Pods.
func (w *Workload) TypeLabelTypos() finding.List {
	if IsAgentOrTool(w.Pod.Labels) {
		return nil
	}
	for _, platform := range AllNames {
		cause := w.typeLabelMistake(platform)
		if cause == "" {
			continue
		}
		return finding.List{finding.New(codes.Mislabelled, w.Object.Subject(), "it is not injected: "+cause).
			WithFix("label the Pod template " + platform.TypeLabel + ": agent, or tool")}
	}
	return nil
}

// typeLabelMistake describes a misspelt or misplaced type label, or returns "" if there is none.
func (w *Workload) typeLabelMistake(platform Names) string {
	label := platform.TypeLabel
	value := w.Pod.Labels[label]
	if typos.Suggest(value, typeValues) != "" {
		return fmt.Sprintf("its label %s is %q", label, value)
	}
	if platform.IsAgentOrTool(w.Pod.Annotations) {
		return label + " is an annotation, not a label"
	}
	if platform.IsAgentOrTool(w.Object.GetLabels()) {
		return fmt.Sprintf("%s is on the %s, not on its Pod template", label, w.Kind)
	}
	if key := misspeltTypeKey(w.Pod.Labels, label); key != "" {
		return fmt.Sprintf("its label %s is misspelt", key)
	}
	if key := misspeltTypeKey(w.Pod.Annotations, label); key != "" {
		return fmt.Sprintf("its annotation %s looks like the label %s", key, label)
	}
	if key := misspeltTypeKey(w.Object.GetLabels(), label); key != "" {
		return fmt.Sprintf("the %s's own label %s looks like the Pod label %s", w.Kind, key, label)
	}
	if key := misspeltTypeKey(w.Object.GetAnnotations(), label); key != "" {
		return fmt.Sprintf("the %s's own annotation %s looks like the Pod label %s", w.Kind, key, label)
	}
	return ""
}

// misspeltTypeKey returns the first key that resembles the type label and has a value like "agent" or "tool", or "".
func misspeltTypeKey(entries map[string]string, label string) string {
	first := ""
	for key, value := range entries {
		hasTypeValue := slices.ContainsFunc(typeValues, func(typeValue string) bool {
			return spelling.OneEditApart(strings.TrimSpace(value), typeValue)
		})
		if hasTypeValue && resemblesTypeLabel(key, label) && (first == "" || key < first) {
			first = key
		}
	}
	return first
}

func resemblesTypeLabel(key, label string) bool {
	project, _, _ := strings.Cut(label, ".")
	if name, ok := spelling.NameInKey(key, project); ok && spelling.OneEditApart(name, "type") {
		return true
	}
	// A key with more typos must start like the label, and must not belong to the kagent project.
	const sharedStart = 3
	startsAlike := strings.HasPrefix(key, label[:sharedStart]) && !strings.HasPrefix(key, "kagent.dev/")
	return startsAlike && typos.Suggest(key, []string{label}) != ""
}

// runtimeFields are the fields of an AgentRuntime that the engine reads, by the path of their parent.
var runtimeFields = map[string][]string{
	"spec":                 {"type", "targetRef", "trace", "identity", "auth"},
	"spec.trace":           {"endpoint", "protocol", "sampling"},
	"spec.trace.sampling":  {"rate"},
	"spec.identity":        {"spiffe", "allowedAudiences"},
	"spec.identity.spiffe": {"trustDomain"},
}

// RuntimeFieldTypos reports the likely typos among an AgentRuntime's fields. The API server
// cannot reject them: the CRD keeps unknown fields, because they may be kagenti-operator's.
func RuntimeFieldTypos(runtime manifests.Object) finding.List {
	findings := lostAuth(runtime)
	if namespace := runtime.Text("spec", "targetRef", "namespace"); namespace != "" && namespace != runtime.GetNamespace() {
		findings.Add(finding.New(codes.MisspeltField, runtime.Subject("spec", "targetRef", "namespace"),
			"spec.targetRef.namespace has no effect: the target is always in the AgentRuntime's own namespace").
			WithSeverity(severityIfLost(runtime)).
			WithFix("remove it, and create the AgentRuntime in the namespace of its workload"))
	}
	for parent, knownFields := range runtimeFields {
		parentPath := strings.Split(parent, ".")
		fields, _ := runtime.Field(parentPath...).(map[string]any)
		for field := range fields {
			suggestion := typos.Suggest(field, knownFields)
			isTypo := suggestion != "" && suggestion != field && fields[suggestion] == nil
			if !isTypo {
				continue
			}
			path := slices.Concat(parentPath, []string{field})
			severity := finding.Warning
			if suggestion == "auth" {
				severity = finding.Error
			}
			findings.Add(finding.New(codes.MisspeltField, runtime.Subject(path...),
				fmt.Sprintf("%s.%s has no effect", parent, field)).
				WithSeverity(severity).
				WithFix("did you mean " + suggestion + "?"))
		}
	}
	return findings
}

// RuntimeGroupTypos is for an AgentRuntime of an unknown API group. One without a targetRef is another project's.
func RuntimeGroupTypos(runtime manifests.Object) finding.List {
	if runtime.Field("spec", "targetRef") == nil {
		return nil
	}
	return finding.List{finding.New(codes.MisspeltField, runtime.Subject("apiVersion"),
		fmt.Sprintf("it has no effect: the webhook reads no AgentRuntime of apiVersion %.80q", runtime.GetAPIVersion())).
		WithSeverity(severityIfLost(runtime)).
		WithFix("write apiVersion: " + v1alpha1.AgentRuntimes.GroupVersion().String())}
}

func severityIfLost(runtime manifests.Object) finding.Severity {
	if runtime.Field("spec", "auth") != nil {
		return finding.Error
	}
	return finding.Warning
}

// lostAuth reports the auth that the webhook cannot refuse, because it never sees it.
func lostAuth(runtime manifests.Object) finding.List {
	var findings finding.List
	for _, place := range []string{"auth", "metadata.auth", "spec.targetRef.auth", "spec.identity.auth", "spec.trace.auth"} {
		if path := strings.Split(place, "."); runtime.Field(path...) != nil {
			findings.Add(finding.New(codes.MisspeltField, runtime.Subject(path...), place+" has no effect").
				WithSeverity(finding.Error).
				WithFix("indent it directly under spec"))
		}
	}
	for _, key := range runtime.ShadowedKeys() {
		path := strings.Join(key.Path, ".")
		if path != "spec" && !strings.HasPrefix(path+".", "spec.auth.") {
			continue
		}
		subject := runtime.Subject()
		subject.Position = key.At
		findings.Add(finding.New(codes.DuplicateKey, subject,
			path+" appears again below, and the webhook sees only the last one").
			WithFix("merge the two; if they are meant as two rules or routes, start the second with a dash"))
	}
	return findings
}

// MisplacedKeys reports the settings that an agent has on its workload, and not on its Pod template.
// The webhook cannot warn about those, because it sees only the Pod.
func (w *Workload) MisplacedKeys() finding.List {
	if w.IsPod() || !IsAgentOrTool(w.Pod.Labels) {
		return nil
	}
	var findings finding.List
	check := func(field string, onWorkload, onTemplate map[string]string) {
		for key, value := range onWorkload {
			// The platform puts the type label on both, and "enabled" is the default.
			isHarmless := strings.HasSuffix(key, "/type") || value == names.Enabled
			if _, isOnTemplate := onTemplate[key]; isOnTemplate || isHarmless || !settings.IsKey(key) {
				continue
			}
			findings.Add(finding.New(codes.Mislabelled, w.Object.Subject("metadata", field, key),
				fmt.Sprintf("%s has no effect: it is on the %s, not on its Pod template", key, w.Kind)).
				WithFix("move it to " + strings.Join(w.TemplatePath, ".") + ".metadata"))
		}
	}
	check("labels", w.Object.GetLabels(), w.Pod.Labels)
	check("annotations", w.Object.GetAnnotations(), w.Pod.Annotations)
	return findings.Sorted()
}
