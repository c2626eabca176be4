package webhooks

import (
	"fmt"
	"regexp"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var overlapCheck = checks.Check{
	Name:          "overlap",
	Title:         "Overlap between injectors",
	Needs:         []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
	WhyNoEvidence: noPodMutators,
	Run:           checks.ByCause(checkOverlap),
}

// injectorWords tell an injector by its name or path, because a configuration does not say what its webhook adds.
var injectorWords = regexp.MustCompile(`inject|sidecar`)

// checkOverlap finds sidecar injectors that select the same Pods. It reports each pair on the one called first.
func checkOverlap(in *checks.Input) checks.Faults {
	injectors := lists.Filter(PodMutators(in), func(w *cluster.Webhook) bool {
		return injectorWords.MatchString(w.ID()+w.Path()) && !w.InjectionIsOff
	})

	var found checks.Faults
	for i, w := range injectors {
		// The webhooks of one server are one injector, unless the same webhook is registered twice.
		later := lists.Filter(injectors[i+1:], func(other *cluster.Webhook) bool {
			return other.Server() != w.Server() || other.Name == w.Name
		})
		shared := findOverlap(in, w, later)
		if len(shared.ids) == 0 {
			continue
		}
		found.Add(checks.Fault{
			Code:     codes.OverlappingInjectors,
			Severity: checks.WarningIf(shared.automatic),
			Webhook:  w,
			Cause:    fmt.Sprintf("it and %s both select some Pods for injection", lists.Summarize(shared.ids)),
			Fix:      checks.Advise("if the sidecars are not meant to run together, narrow the selectors of one"),
		})
	}
	return found
}
