package checks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
)

// FieldChange is a change to one field of admission webhooks.
type FieldChange struct {
	// Advice describes the change in words.
	Advice string
	Field  string
	Value  func(*cluster.Webhook) any
}

// Always is the value of a fieldChange that is the same for every webhook.
func Always(value any) func(*cluster.Webhook) any {
	return func(*cluster.Webhook) any { return value }
}

// PatchFix returns the fix that makes the changes. For a cluster it has the kubectl command.
// Two fixes that change one field must give it the same value, so that they work in either order.
func PatchFix(in *Input, changes ...FieldChange) FixFunc {
	var steps []string
	for _, change := range changes {
		steps = append(steps, change.Advice)
	}
	advice := strings.Join(steps, " and ")

	return func(affected []*cluster.Webhook) finding.Remedy {
		if !in.Live {
			return finding.Remedy{Advice: advice}
		}
		return finding.Remedy{
			Advice:  advice + ", in its chart or manifest. For now",
			Command: patchCommand(affected, changes...),
		}
	}
}

// patchCommand has one kubectl patch for each configuration.
func patchCommand(affected []*cluster.Webhook, changes ...FieldChange) string {
	var commands []string
	for _, group := range byConfiguration(affected) {
		var entries []string
		for _, w := range group {
			entry := `{"name":` + ToJSON(w.Name)
			for _, change := range changes {
				entry += fmt.Sprintf(`,%q:%s`, change.Field, ToJSON(change.Value(w)))
			}
			entries = append(entries, entry+"}")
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
	patch := NestedPatch(value, append([]string{"spec"}, path...)...)
	return finding.Kubectl("", "patch", strings.ToLower(w.Configuration.GetKind()), w.Name, "--type=merge", "-p", patch)
}

// ClientConfigCommand sets one field of the client configuration, wherever each kind keeps that.
func ClientConfigCommand(affected []*cluster.Webhook, field string, value any) string {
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
		change := FieldChange{Field: "clientConfig", Value: Always(map[string]any{field: value})}
		commands = slices.Insert(commands, 0, patchCommand(admission, change))
	}
	return strings.Join(commands, " && ")
}

func byConfiguration(all []*cluster.Webhook) [][]*cluster.Webhook {
	return lists.GroupBy(all, func(w *cluster.Webhook) string {
		return w.Configuration.GetKind() + "/" + w.Configuration.GetName()
	})
}

// DeleteLeftoversFix follows the advice with the command that deletes the webhooks' configurations and APIServices.
// It never deletes a CRD, which would take its objects with it.
func DeleteLeftoversFix(advice string) FixFunc {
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
