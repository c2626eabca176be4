package checks

import (
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var otherInjectorsCheck = Check{
	Title: "nothing else injects AuthBridge",
	needs: []snapshot.Source{snapshot.SourceInstalls, snapshot.SourceConfigurations},
	run:   checkOtherInjectors,
}

// checkOtherInjectors finds other webhooks that inject AuthBridge into the same Pods as ours, or would once
// ours is installed.
func checkOtherInjectors(in *input) finding.List {
	ours := in.InstalledWebhook()
	var found finding.List
	for _, w := range in.Webhooks {
		if !injectsAuthBridge(w) {
			continue
		}
		f := finding.Finding{
			Code:    finding.OtherInjector,
			Subject: w.Subject,
			Fix: "turn it off in the chart that installed it, which is the earlier webhook's, " +
				"kagenti-operator's or a second one of ours. For now: " + deleteConfigurationCommand(w),
		}
		switch {
		case ours == nil:
			f.Severity = finding.Warning
			f.Message = "it injects AuthBridge already, and would compete with this chart"
		case !inSameConfiguration(w, ours) && selectorsIntersect(w, ours):
			f.Severity = finding.Error
			f.Message = "it also injects AuthBridge, so call order decides whose settings a Pod gets"
		default:
			continue
		}
		found.Add(f)
	}
	return found
}

func injectsAuthBridge(w *snapshot.Webhook) bool {
	isAuthBridge := w.Name == snapshot.InjectorName || w.Path() == "/mutate-workloads-authbridge"
	return isAuthBridge && w.Mutating() && !isNeverCalled(w)
}

// selectorsIntersect reports whether some labels satisfy the selectors of both webhooks.
func selectorsIntersect(a, b *snapshot.Webhook) bool {
	namespaces := slices.Concat(a.Namespaces, b.Namespaces)
	objects := slices.Concat(a.Objects, b.Objects)
	return namespaces.Satisfiable() && objects.Satisfiable()
}
