package checks

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var timeoutCheck = Check{
	Title: "timeouts are short",
	needs: []snapshot.Source{snapshot.SourceConfigurations},
	run:   checkTimeouts,
}

// defaultTimeoutSeconds is the API's default. A write gets 34 s for all of its webhooks together.
const defaultTimeoutSeconds = 10

// checkTimeouts finds the webhooks that may take more than their share of a request's time.
func checkTimeouts(in *input) finding.List {
	var found finding.List
	for _, w := range in.Webhooks {
		if *w.TimeoutSeconds <= defaultTimeoutSeconds || isNeverCalled(w) {
			continue
		}
		found.Add(finding.Finding{
			Code:     finding.LongTimeout,
			Severity: warningIf(hasBroadRules(w)),
			Subject:  w.Subject,
			Message: fmt.Sprintf(
				"when it hangs, each request waits %d s of the 34 s that the API server allows for all webhooks",
				*w.TimeoutSeconds),
			Fix: patchFix(in, w, fieldChange{
				advice: "set timeoutSeconds to 10 or less",
				field:  "timeoutSeconds",
				value:  defaultTimeoutSeconds,
			}),
		})
	}
	return found
}
