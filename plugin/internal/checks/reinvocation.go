package checks

import (
	"fmt"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var reinvocationCheck = Check{
	Name:          "reinvocation",
	Title:         "Reinvocation of Pod mutators",
	needs:         []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
	whyNoEvidence: noPodMutators,
	run:           byCause(checkReinvocation),
}

// checkReinvocation finds the Pod mutators that are called only once, before others that may add containers.
func checkReinvocation(in *input) webhookFaults {
	var found webhookFaults
	mutators := in.podMutators()
	for i, w := range mutators {
		if *w.ReinvocationPolicy == registrationv1.IfNeededReinvocationPolicy {
			continue
		}
		var later []*cluster.Webhook
		for _, other := range mutators[i+1:] {
			// The webhooks of one configuration were written with each other in mind.
			if !inSameConfiguration(w, other) {
				later = append(later, other)
			}
		}
		shared := findOverlap(in, w, later)
		if len(shared.ids) == 0 {
			continue
		}
		found.add(webhookFault{
			code:     codes.ReinvocationNever,
			severity: warningIf(shared.automatic),
			webhook:  w,
			cause: fmt.Sprintf("it is called once, before %s, and so misses the containers added after it",
				lists.Summarize(shared.ids)),
			fix: patchFix(in, fieldChange{
				advice: "if its changes are safe to repeat, set reinvocationPolicy to IfNeeded",
				field:  "reinvocationPolicy",
				value:  always(registrationv1.IfNeededReinvocationPolicy),
			}),
		})
	}
	return found
}
