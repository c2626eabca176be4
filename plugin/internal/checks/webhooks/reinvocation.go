package webhooks

import (
	"fmt"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var reinvocationCheck = checks.Check{
	Name:          "reinvocation",
	Title:         "Reinvocation of Pod mutators",
	Needs:         []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
	WhyNoEvidence: noPodMutators,
	Run:           checks.ByCause(checkReinvocation),
}

// checkReinvocation finds the Pod mutators that are called only once, before others that may add containers.
func checkReinvocation(in *checks.Input) checks.Faults {
	var found checks.Faults
	mutators := PodMutators(in)
	for i, w := range mutators {
		if *w.ReinvocationPolicy == registrationv1.IfNeededReinvocationPolicy {
			continue
		}
		// The webhooks of one configuration were written with each other in mind.
		later := lists.Filter(mutators[i+1:], func(other *cluster.Webhook) bool { return !InSameConfiguration(w, other) })
		shared := findOverlap(in, w, later)
		if len(shared.ids) == 0 {
			continue
		}
		found.Add(checks.Fault{
			Code:     codes.ReinvocationNever,
			Severity: checks.WarningIf(shared.automatic),
			Webhook:  w,
			Cause: fmt.Sprintf("it is called once, before %s, and so misses the containers added after it",
				lists.Summarize(shared.ids)),
			Fix: checks.PatchFix(in, checks.FieldChange{
				Advice: "if its changes are safe to repeat, set reinvocationPolicy to IfNeeded",
				Field:  "reinvocationPolicy",
				Value:  checks.Always(registrationv1.IfNeededReinvocationPolicy),
			}),
		})
	}
	return found
}
