package checks

import (
	"fmt"
	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var reinvocation = Check{
	Title: "Pod mutators see what later ones add",
	needs: needs(snapshot.SourceConfigurations, snapshot.SourceNamespaces),
	run: func(in *input, found *finding.List) {
		mutators := in.podMutators()
		for i, w := range mutators {
			if *w.ReinvocationPolicy == registrationv1.IfNeededReinvocationPolicy {
				continue
			}
			// The entries of one configuration were written with each other in mind.
			foreign := func(other *snapshot.Webhook) bool { return other.Configuration.GetName() != w.Configuration.GetName() }
			if later, certain := sharingPods(in, w, mutators[i+1:], foreign); len(later) > 0 {
				found.Add(finding.Finding{
					Code:     finding.ReinvocationNever,
					Severity: warnIf(certain),
					Subject:  w.Subject,
					Message:  fmt.Sprintf("it is called once, before %s, and so misses the containers added after it", some(later)),
					Fix:      setField(in, w, "if its changes are safe to repeat, set reinvocationPolicy to IfNeeded", "reinvocationPolicy", registrationv1.IfNeededReinvocationPolicy),
				})
			}
		}
	},
}
