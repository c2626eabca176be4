package checks

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

// usualTimeout is the API's default. A whole write gets 34 s, for all its webhooks together.
const usualTimeout = 10

var timeout = Check{
	Title: "timeouts are short",
	needs: needs(snapshot.SourceConfigurations),
	run: func(in *input, found *finding.List) {
		for _, w := range in.Webhooks {
			if *w.TimeoutSeconds > usualTimeout && !dormant(w) {
				found.Add(finding.Finding{
					Code:     finding.LongTimeout,
					Severity: warnIf(coversPods(w) || hasWildcard(w)),
					Subject:  w.Subject,
					Message:  fmt.Sprintf("when it hangs, each request waits %d s of the 34 s that the API server allows for all webhooks", *w.TimeoutSeconds),
					Fix:      setField(in, w, "set timeoutSeconds to 10 or less", "timeoutSeconds", usualTimeout),
				})
			}
		}
	},
}
