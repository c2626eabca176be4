package checks

import (
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/rejection"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

var callsCheck = Check{
	Name:          "calls",
	Title:         "Calls from the API server",
	needs:         []cluster.Source{cluster.SourceConfigurations},
	alsoReads:     []cluster.Source{cluster.SourceConversions},
	whyNoEvidence: noCalledWebhooks,
	run:           checkCalls,
}

// calledWebhooks leaves out the aggregated APIs, which the API server probes itself.
func (in *input) calledWebhooks() []*cluster.Webhook {
	return slices.DeleteFunc(slices.Concat(in.Webhooks, in.Extensions), func(w *cluster.Webhook) bool {
		return w.IsAPIService() || isNeverCalled(w)
	})
}

func noCalledWebhooks(in *input) string {
	return unlessFound(len(in.calledWebhooks()) > 0, "no webhook can be called")
}

// checkCalls finds the webhooks whose calls fail, from the dry runs and from the API server's counters.
// It names those for which neither says anything.
func checkCalls(in *input) finding.List {
	var seenFailing finding.List
	for _, rejected := range in.rejections() {
		if rejected.isCallFailure {
			seenFailing.Add(rejected.Finding)
		}
	}

	answering := in.answeringWebhooks()
	answeringServers := sets.New[string]()
	for w := range answering {
		answeringServers.Insert(w.Server())
	}

	found := slices.Clone(seenFailing)
	var faults webhookFaults
	var untried chain
	for _, w := range in.calledWebhooks() {
		isReported := slices.ContainsFunc(seenFailing, func(f finding.Finding) bool { return f.Culprit == w.Subject })
		if isReported || answering.Has(w) {
			continue
		}
		if causes := in.outagesOf(w); len(causes) > 0 {
			found.Add(causes...)
			continue
		}

		serverAnswers := answeringServers.Has(w.Server())
		counted := counterFaults(in, w, serverAnswers)
		faults.add(counted...)
		switch {
		case len(counted) > 0 || serverAnswers:
		case refusesConnections(w):
			faults.add(refusedConnectionFault(w))
		case !in.hasCountedCalls(w):
			untried = append(untried, w)
		}
	}
	found.Add(in.mergeByCause(faults)...)
	found.Add(untriedFindings(in, untried)...)
	return found
}

// answeringWebhooks returns those that are known to have answered while the doctor ran.
func (in *input) answeringWebhooks() sets.Set[*cluster.Webhook] {
	answering := sets.New[*cluster.Webhook]()
	dryRuns := in.AllDryRuns()
	for _, w := range in.calledWebhooks() {
		var counts cluster.CallCounts
		if in.Counters != nil {
			counts = in.Counters.DuringRun(w)
		}
		answered := counts.Total > 0 || slices.ContainsFunc(dryRuns, func(d *cluster.DryRun) bool { return in.proves(d, w) })
		if answered && counts.Failed == 0 {
			answering.Insert(w)
		}
	}
	return answering
}

// proves reports whether the dry run could not have ended as it did without an answer from the webhook.
func (in *input) proves(dryRun *cluster.DryRun, w *cluster.Webhook) bool {
	if dryRun.Err != nil {
		rejected := dryRun.Rejection()
		return rejected.Kind == rejection.Denial && rejected.Name == w.Name
	}
	if w == in.InstalledWebhookFor(dryRun.Sent) && wasInjected(dryRun) {
		return true
	}

	// Matching takes the user to be a controller, and the dry run came from someone else.
	asksForUser := slices.ContainsFunc(w.MatchConditions, func(condition registrationv1.MatchCondition) bool {
		return strings.Contains(condition.Expression, "userInfo")
	})
	return w.IsAdmission() && w.FailsClosed() && !asksForUser && in.Selects(w, dryRun.Sent).Answer == webhooks.Yes
}

// wasInjected reports whether the Pod came back with a status that it was not sent with.
func wasInjected(dryRun *cluster.DryRun) bool {
	return dryRun.Sent.Annotations[names.StatusAnnotation] == "" &&
		dryRun.Admitted.Annotations[names.StatusAnnotation] != ""
}

func (in *input) hasCountedCalls(w *cluster.Webhook) bool {
	return in.Counters != nil && in.Counters.SinceStart(w).Total > 0
}

// counterFaults grades the counted failures by what is known of their time, since the counters never go back.
func counterFaults(in *input, w *cluster.Webhook, serverAnswers bool) webhookFaults {
	if in.Counters == nil {
		return nil
	}
	recent := in.Counters.DuringRun(w)
	all := in.Counters.SinceStart(w)
	started := "since the API server started on " + in.Counters.Started.UTC().Format(timeLayout)

	fault := webhookFault{code: codes.CallsFailing, webhook: w, fix: countedFailureFix(w)}
	switch {
	case recent.Failed > 0 && w.FailsClosed() && in.anyDryRunTimedOut():
		return nil // The webhooks before it may have used up its time.
	case recent.Failed > 0 && recent.Failed >= recent.Total:
		fault.severity = severityIfUnreachable(w)
		fault.cause = "the API server counted only failed calls to it while the doctor ran"
		fault.failsCalls = true
	case recent.Failed > 0:
		fault.severity = finding.Warning
		fault.cause = "the API server counted both failed and answered calls to it while the doctor ran"
	case all.Failed > 0 && all.Failed >= all.Total && refusesHandshake(w):
		fault.severity = severityIfUnreachable(w)
		fault.cause = "every call to it " + started + " failed, and a TLS handshake with it fails now"
		fault.failsCalls = true
	case all.Failed > 0 && all.Failed >= all.Total:
		fault.severity = finding.Warning
		fault.cause = "every call to it " + started + " failed; " +
			"if it has been repaired, the next call will show that"
	case all.Failed > 0 && !serverAnswers:
		fault.severity = finding.Info
		fault.cause = fmt.Sprintf("%d of the %d calls to it %s failed, and the metrics do not say when",
			all.Failed, all.Total, started)
	default:
		return nil
	}
	return webhookFaults{fault}
}

// refusesHandshake is only for a URL. A handshake with a Pod can also fail for lack of the right to port-forward.
func refusesHandshake(w *cluster.Webhook) bool {
	return w.Backend == nil && len(w.Certificates.Chains) == 0 && len(w.Certificates.Gaps) > 0
}

func refusesConnections(w *cluster.Webhook) bool {
	return refusesHandshake(w) && strings.Contains(w.Certificates.Gaps[0], "connection refused")
}

// refusedConnectionFault is only a warning, because the same URL may lead elsewhere from the API server's machine.
func refusedConnectionFault(w *cluster.Webhook) webhookFault {
	return webhookFault{
		code:     codes.CallsFailing,
		severity: finding.Warning,
		webhook:  w,
		cause:    "its URL refuses connections from this machine, and no call from the API server was seen to succeed just now",
		fix:      failedCallFix(w, w.Certificates.Gaps[0]),
	}
}

func countedFailureFix(w *cluster.Webhook) fixFunc {
	if refusesConnections(w) {
		return failedCallFix(w, w.Certificates.Gaps[0])
	}
	advice := "find the cause in the log of the webhook's server, or in the API server's log"
	if isOurs(w.Name) {
		return advise(advice)
	}
	return deleteLeftoversFix(advice + ". Repair its server")
}

func (in *input) anyDryRunTimedOut() bool {
	return slices.ContainsFunc(in.AllDryRuns(), func(dryRun *cluster.DryRun) bool {
		return dryRun.Err != nil && dryRun.Rejection().Kind == rejection.Timeout
	})
}

func untriedFindings(in *input, untried chain) finding.List {
	if len(untried) == 0 {
		return nil
	}
	if gaps := dryRunGaps(in); len(gaps) > 0 {
		// The reason is the same as for the other checks that need a dry run.
		return gaps
	}

	cause := "no call to it could be tried: no dry-run Pod needed its answer, and the API server has counted no call"
	fix := "send a request that it matches, for example with kubectl apply --dry-run=server, and run this again"
	if in.Counters == nil {
		cause = fmt.Sprintf("no call to it could be tried: no dry-run Pod needed its answer, "+
			"and the API server's metrics could not be read: %v", in.Unread[cluster.SourceMetrics])
		fix = "run this as a user who may get /metrics"
	}
	return finding.List{notChecked(untried[0].Subject, cause, fix).WithAffected(untried.subjects())}
}
