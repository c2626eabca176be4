package checks

import (
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

// withoutDuplicates drops each finding about this chart's rossoctl webhook that its first webhook has too.
// The two share their server and their values, so that is one fault with one fix.
func (in *input) withoutDuplicates(found finding.List) finding.List {
	for _, w := range in.Webhooks {
		if w.Name != snapshot.RossoctlInjectorName {
			continue
		}
		first := in.WebhooksOfInjector(w)[0]
		if first == w {
			continue
		}
		all := slices.Clone(found)
		found = slices.DeleteFunc(found, func(f finding.Finding) bool {
			aboutFirst := f
			aboutFirst.Subject = first.Subject
			return f.Subject == w.Subject && slices.Contains(all, aboutFirst)
		})
	}
	return found
}
