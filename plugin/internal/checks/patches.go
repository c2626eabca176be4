package checks

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
)

// fieldChange is a change to one field of admission webhooks.
type fieldChange struct {
	// advice describes the change in words.
	advice string
	field  string
	value  func(*cluster.Webhook) any
}

// always is the value of a fieldChange that is the same for every webhook.
func always(value any) func(*cluster.Webhook) any {
	return func(*cluster.Webhook) any { return value }
}

// patchFix returns the fix that makes a change. For a cluster it has the kubectl command.
// Two fixes that change one field must give it the same value, so that they work in either order.
func patchFix(in *input, change fieldChange) fixFunc {
	return func(affected []*cluster.Webhook) finding.Remedy {
		if !in.Live {
			return finding.Remedy{Advice: change.advice}
		}
		return finding.Remedy{
			Advice:  change.advice + ", in its chart or manifest. For now",
			Command: patchCommand(affected, change),
		}
	}
}

// patchCommand has one kubectl patch for each configuration.
func patchCommand(affected []*cluster.Webhook, change fieldChange) string {
	var commands []string
	for _, group := range byConfiguration(affected) {
		var entries []string
		for _, w := range group {
			entries = append(entries,
				fmt.Sprintf(`{"name":%s,%q:%s}`, toJSON(w.Name), change.field, toJSON(change.value(w))))
		}
		patch := `{"webhooks":[` + strings.Join(entries, ",") + `]}`
		configuration := group[0].Configuration
		kind := strings.ToLower(configuration.GetKind())
		commands = append(commands, finding.Kubectl("", "patch", kind, configuration.GetName(), "-p", patch))
	}
	return strings.Join(commands, " && ")
}

// mergePatchCommand sets one field in the spec of a CRD or an APIService.
func mergePatchCommand(w *cluster.Webhook, value any, path ...string) string {
	if w.IsConversion() {
		path = append([]string{"conversion", "webhook", "clientConfig"}, path...)
	}
	patch := nestedPatch(value, append([]string{"spec"}, path...)...)
	return finding.Kubectl("", "patch", strings.ToLower(w.Configuration.GetKind()), w.Name, "--type=merge", "-p", patch)
}

// clientConfigCommand sets one field of the client configuration, wherever each kind keeps that.
func clientConfigCommand(affected []*cluster.Webhook, field string, value any) string {
	var admission []*cluster.Webhook
	var commands []string
	for _, w := range affected {
		if w.IsAdmission() {
			admission = append(admission, w)
		} else {
			commands = append(commands, mergePatchCommand(w, value, field))
		}
	}
	if len(admission) > 0 {
		change := fieldChange{field: "clientConfig", value: always(map[string]any{field: value})}
		commands = slices.Insert(commands, 0, patchCommand(admission, change))
	}
	return strings.Join(commands, " && ")
}

func byConfiguration(all []*cluster.Webhook) [][]*cluster.Webhook {
	return lists.GroupBy(all, func(w *cluster.Webhook) string {
		return w.Configuration.GetKind() + "/" + w.Configuration.GetName()
	})
}

// excludeNamespacesFix excludes every namespace that any finding about the webhook asks to exclude.
// A patch replaces the whole list of expressions, so it would otherwise undo the one before it.
func excludeNamespacesFix(in *input) fixFunc {
	selectorOf := func(w *cluster.Webhook) any {
		selector := new(metav1.LabelSelector)
		if w.NamespaceSelector != nil {
			selector = w.NamespaceSelector.DeepCopy()
		}
		selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
			Key:      corev1.LabelMetadataName,
			Operator: metav1.LabelSelectorOpNotIn,
			Values:   sets.List(in.exclusions()[w]),
		})
		return selector
	}

	return func(affected []*cluster.Webhook) finding.Remedy {
		namespaces := sets.New[string]()
		for _, w := range affected {
			namespaces = namespaces.Union(in.exclusions()[w])
		}
		fix := patchFix(in, fieldChange{
			advice: "exclude " + strings.Join(sets.List(namespaces), " and ") + " in its namespaceSelector",
			field:  "namespaceSelector",
			value:  selectorOf,
		})
		return fix(affected)
	}
}

// findExclusions returns the namespaces that each webhook ought to leave out.
func findExclusions(in *input) map[*cluster.Webhook]sets.Set[string] {
	exclusions := map[*cluster.Webhook]sets.Set[string]{}
	for _, f := range slices.Concat(checkDeadlocks(in), checkControlPlane(in)) {
		if f.exclude != "" {
			exclusions[f.webhook] = exclusions[f.webhook].Union(sets.New(f.exclude))
		}
	}
	return exclusions
}

// deleteLeftoversFix follows the advice with the command that deletes the webhooks' configurations and APIServices.
// It never deletes a CRD, which would take its objects with it.
func deleteLeftoversFix(advice string) fixFunc {
	return func(affected []*cluster.Webhook) finding.Remedy {
		remedy := finding.Remedy{Advice: advice}
		var leftovers []string
		for _, group := range byConfiguration(affected) {
			if w := group[0]; !w.IsConversion() {
				leftovers = append(leftovers, strings.ToLower(w.Configuration.GetKind())+"/"+w.Configuration.GetName())
			}
		}
		if len(leftovers) > 0 {
			remedy.Advice += " or, if the server was removed for good, delete the leftover registration"
			remedy.Command = finding.Kubectl("", append([]string{"delete", "--ignore-not-found"}, leftovers...)...)
		}
		if slices.ContainsFunc(affected, (*cluster.Webhook).IsConversion) {
			remedy.Advice = "do not delete a CRD, which would delete its objects; " + remedy.Advice
		}
		return remedy
	}
}

func (in *input) exclusions() map[*cluster.Webhook]sets.Set[string] {
	return once(in, "exclusions", findExclusions)
}
