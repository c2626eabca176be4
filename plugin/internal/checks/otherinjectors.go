package checks

import (
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var otherInjectors = Check{
	Title: "nothing else injects AuthBridge",
	needs: needs(snapshot.SourceInstalls, snapshot.SourceConfigurations),
	run: func(in *input, found *finding.List) {
		var ours *snapshot.Webhook
		if in.Install != nil {
			ours = in.Install.Webhook
		}
		for _, w := range in.Webhooks {
			isAuthBridge := w.Name == snapshot.InjectorName || w.Path() == "/mutate-workloads-authbridge"
			if !w.Mutating() || !isAuthBridge || dormant(w) || ours != nil && w.Configuration.GetName() == ours.Configuration.GetName() {
				continue
			}
			fix := fmt.Sprintf("turn it off in the chart that installed it, which is the earlier webhook's, kagenti-operator's or a second one of ours. For now: kubectl delete %s %s",
				w.Configuration.GetKind(), w.Configuration.GetName())
			switch {
			case ours == nil:
				found.Add(finding.Finding{
					Code:     finding.OtherInjector,
					Severity: finding.Warning,
					Subject:  w.Subject,
					Message:  "it injects AuthBridge already, and would compete with this chart",
					Fix:      fix,
				})
			case slices.Concat(w.Namespaces, ours.Namespaces).Satisfiable() && slices.Concat(w.Objects, ours.Objects).Satisfiable():
				found.Add(finding.Finding{
					Code:     finding.OtherInjector,
					Severity: finding.Error,
					Subject:  w.Subject,
					Message:  "it also injects AuthBridge, so call order decides whose settings a Pod gets",
					Fix:      fix,
				})
			}
		}
	},
}
