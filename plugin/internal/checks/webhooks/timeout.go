package webhooks

import (
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var timeoutCheck = checks.Check{
	Name:          "timeouts",
	Title:         "Timeouts",
	Needs:         []cluster.Source{cluster.SourceConfigurations},
	WhyNoEvidence: noWebhooks,
	Run:           checks.ByCause(checkTimeouts),
}

// defaultTimeoutSeconds is the API's default. A write gets 34 s for all of its webhooks together.
const defaultTimeoutSeconds = 10

// checkTimeouts finds the webhooks that may take more than their share of a request's time.
func checkTimeouts(in *checks.Input) checks.Faults {
	var found checks.Faults
	for _, w := range in.Webhooks {
		if *w.TimeoutSeconds <= defaultTimeoutSeconds || checks.IsNeverCalled(w) {
			continue
		}
		found.Add(checks.Fault{
			Code:     codes.LongTimeout,
			Severity: checks.WarningIf(hasBroadRules(w)),
			Webhook:  w,
			Cause: fmt.Sprintf(
				"when it hangs, each request waits %d s of the 34 s that the API server allows for all webhooks",
				*w.TimeoutSeconds),
			Fix: checks.PatchFix(in, timeoutChange(in, "set timeoutSeconds to 10 or less")),
		})
	}
	return found
}

func timeoutChange(in *checks.Input, advice string) checks.FieldChange {
	return checks.FieldChange{
		Advice: advice,
		Field:  "timeoutSeconds",
		Value:  func(w *cluster.Webhook) any { return advisedTimeout(in, w) },
	}
}

// advisedTimeout is the one value that every fix gives the webhook's timeoutSeconds.
func advisedTimeout(in *checks.Input, w *cluster.Webhook) int32 {
	timeout := min(*w.TimeoutSeconds, defaultTimeoutSeconds)
	for _, slow := range slowChains(in) {
		if slices.Contains(slow, w) {
			timeout = min(timeout, slow.shareOf(w))
		}
	}
	if onNodeStatus := checks.Once(in, "nodeStatusChain", findNodeStatusChain); slices.Contains(onNodeStatus, w) {
		timeout = min(timeout, max((heartbeatSeconds-1)/onNodeStatus.steps(), 1))
	}
	return timeout
}

func findNodeStatusChain(in *checks.Input) Chain {
	return Chain(in.Webhooks).Matching(nodeStatusWrite(in).Request)
}
