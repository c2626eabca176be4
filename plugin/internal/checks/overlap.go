package checks

import (
	"fmt"
	"regexp"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var overlapCheck = Check{
	Name:          "overlap",
	Title:         "Overlap between injectors",
	needs:         []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
	whyNoEvidence: noPodMutators,
	run:           byCause(checkOverlap),
}

// injectorWords tell an injector by its name or path, because a configuration does not say what its webhook adds.
var injectorWords = regexp.MustCompile(`inject|sidecar`)

// checkOverlap finds sidecar injectors that select the same Pods. It reports each pair on the one called first.
func checkOverlap(in *input) webhookFaults {
	var injectors []*cluster.Webhook
	for _, w := range in.podMutators() {
		if injectorWords.MatchString(w.ID()+w.Path()) && !w.InjectionIsOff {
			injectors = append(injectors, w)
		}
	}

	var found webhookFaults
	for i, w := range injectors {
		var later []*cluster.Webhook
		for _, other := range injectors[i+1:] {
			// The webhooks of one server are one injector, unless the same webhook is registered twice.
			if other.Server() != w.Server() || other.Name == w.Name {
				later = append(later, other)
			}
		}
		shared := findOverlap(in, w, later)
		if len(shared.ids) == 0 {
			continue
		}
		found.add(webhookFault{
			code:     codes.OverlappingInjectors,
			severity: warningIf(shared.automatic),
			webhook:  w,
			cause:    fmt.Sprintf("it and %s both select some Pods for injection", lists.Summarize(shared.ids)),
			fix:      advise("if the sidecars are not meant to run together, narrow the selectors of one"),
		})
	}
	return found
}
