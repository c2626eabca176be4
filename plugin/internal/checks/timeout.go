package checks

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var timeoutCheck = Check{
	Name:          "timeouts",
	Title:         "Timeouts",
	needs:         []cluster.Source{cluster.SourceConfigurations},
	whyNoEvidence: noWebhooks,
	run:           byCause(checkTimeouts),
}

// defaultTimeoutSeconds is the API's default. A write gets 34 s for all of its webhooks together.
const defaultTimeoutSeconds = 10

// checkTimeouts finds the webhooks that may take more than their share of a request's time.
func checkTimeouts(in *input) webhookFaults {
	var found webhookFaults
	for _, w := range in.Webhooks {
		if *w.TimeoutSeconds <= defaultTimeoutSeconds || isNeverCalled(w) {
			continue
		}
		found.add(webhookFault{
			code:     codes.LongTimeout,
			severity: warningIf(hasBroadRules(w)),
			webhook:  w,
			cause: fmt.Sprintf(
				"when it hangs, each request waits %d s of the 34 s that the API server allows for all webhooks",
				*w.TimeoutSeconds),
			fix: patchFix(in, fieldChange{
				advice: "set timeoutSeconds to 10 or less",
				field:  "timeoutSeconds",
				value:  in.advisedTimeout,
			}),
		})
	}
	return found
}
