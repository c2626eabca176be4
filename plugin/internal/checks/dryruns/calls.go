package dryruns

import (
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	webhookchecks "github.com/kagenti/kagenti-webhook/plugin/internal/checks/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/rejection"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

var callsCheck = checks.Check{
	Name:          "calls",
	Title:         "Calls from the API server",
	Needs:         []cluster.Source{cluster.SourceConfigurations},
	AlsoReads:     []cluster.Source{cluster.SourceConversions},
	WhyNoEvidence: noCalledWebhooks,
	Run:           checkCalls,
}

// calledWebhooks leaves out the aggregated APIs, which the API server probes itself.
func calledWebhooks(in *checks.Input) []*cluster.Webhook {
	return slices.DeleteFunc(slices.Concat(in.Webhooks, in.Extensions), func(w *cluster.Webhook) bool {
		return w.IsAPIService() || checks.IsNeverCalled(w)
	})
}

func noCalledWebhooks(in *checks.Input) string {
	return checks.UnlessFound(len(calledWebhooks(in)) > 0, "no webhook can be called")
}

// checkCalls finds the webhooks whose calls fail, from the dry runs and from the API server's counters.
// It names those for which neither says anything.
func checkCalls(in *checks.Input) finding.List {
	var seenFailing finding.List
	for _, rejected := range Rejections(in) {
		if rejected.isCallFailure {
			seenFailing.Add(rejected.Finding)
		}
	}

	answering := answeringWebhooks(in)
	answeringServers := sets.New[string]()
	for w := range answering {
		answeringServers.Insert(w.Server())
	}

	found := slices.Clone(seenFailing)
	var faults checks.Faults
	var untried webhookchecks.Chain
	for _, w := range calledWebhooks(in) {
		isReported := slices.ContainsFunc(seenFailing, func(f finding.Finding) bool { return f.Culprit == w.Subject })
		if isReported || answering.Has(w) {
			continue
		}
		if causes := webhookchecks.OutagesOf(in, w); len(causes) > 0 {
			found.Add(causes...)
			continue
		}

		serverAnswers := answeringServers.Has(w.Server())
		counted := counterFaults(in, w, serverAnswers)
		faults.Add(counted...)
		switch {
		case len(counted) > 0 || serverAnswers:
		case refusesConnections(w):
			faults.Add(refusedConnectionFault(w))
		case !hasCountedCalls(in, w):
			untried = append(untried, w)
		}
	}
	found.Add(in.MergeByCause(faults)...)
	found.Add(untriedFindings(in, untried)...)
	return found
}

// answeringWebhooks returns those that are known to have answered while the doctor ran.
func answeringWebhooks(in *checks.Input) sets.Set[*cluster.Webhook] {
	answering := sets.New[*cluster.Webhook]()
	dryRuns := in.AllDryRuns()
	for _, w := range calledWebhooks(in) {
		var counts cluster.CallCounts
		if in.Counters != nil {
			counts = in.Counters.DuringRun(w)
		}
		answered := counts.Total > 0 || slices.ContainsFunc(dryRuns, func(d *cluster.DryRun) bool { return proves(in, d, w) })
		if answered && counts.Failed == 0 {
			answering.Insert(w)
		}
	}
	return answering
}

// proves reports whether the dry run could not have ended as it did without an answer from the webhook.
func proves(in *checks.Input, dryRun *cluster.DryRun, w *cluster.Webhook) bool {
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

func hasCountedCalls(in *checks.Input, w *cluster.Webhook) bool {
	return in.Counters != nil && in.Counters.SinceStart(w).Total > 0
}

// counterFaults grades the counted failures by what is known of their time, since the counters never go back.
func counterFaults(in *checks.Input, w *cluster.Webhook, serverAnswers bool) checks.Faults {
	if in.Counters == nil {
		return nil
	}
	recent := in.Counters.DuringRun(w)
	all := in.Counters.SinceStart(w)
	started := "since the API server started on " + in.Counters.Started.UTC().Format(checks.TimeLayout)

	fault := checks.Fault{Code: codes.CallsFailing, Webhook: w, Fix: countedFailureFix(w)}
	switch {
	case recent.Failed > 0 && w.FailsClosed() && anyDryRunTimedOut(in):
		return nil // The webhooks before it may have used up its time.
	case recent.Failed > 0 && recent.Failed >= recent.Total:
		fault.Severity = checks.SeverityIfUnreachable(w)
		fault.Cause = "the API server counted only failed calls to it while the doctor ran"
		fault.FailsCalls = true
	case recent.Failed > 0:
		fault.Severity = checks.SeverityIfUnreachable(w)
		fault.Cause = "the API server counted both failed and answered calls to it while the doctor ran"
	case all.Failed > 0 && all.Failed >= all.Total && webhookchecks.RefusesHandshake(w):
		fault.Severity = checks.SeverityIfUnreachable(w)
		fault.Cause = "every call to it " + started + " failed, and a TLS handshake with it fails now"
		fault.FailsCalls = true
	case all.Failed > 0 && all.Failed >= all.Total:
		fault.Severity = checks.SeverityIfUnreachable(w)
		fault.Cause = "every call to it " + started + " failed; " +
			"if it has been repaired, the next call will show that"
	case all.Failed > 0 && !serverAnswers:
		fault.Severity = finding.Info
		fault.Cause = fmt.Sprintf("%d of the %d calls to it %s failed, and the metrics do not say when",
			all.Failed, all.Total, started)
	default:
		return nil
	}
	return checks.Faults{fault}
}

func refusesConnections(w *cluster.Webhook) bool {
	return webhookchecks.RefusesHandshake(w) && strings.Contains(w.Certificates.Gaps[0], "connection refused")
}

// refusedConnectionFault is only a warning, because the same URL may lead elsewhere from the API server's machine.
func refusedConnectionFault(w *cluster.Webhook) checks.Fault {
	return checks.Fault{
		Code:     codes.CallsFailing,
		Severity: finding.Warning,
		Webhook:  w,
		Cause:    "its URL refuses connections from this machine, and no call from the API server was seen to succeed just now",
		Fix:      webhookchecks.FailedCallFix(w, w.Certificates.Gaps[0]),
	}
}

func countedFailureFix(w *cluster.Webhook) checks.FixFunc {
	if refusesConnections(w) {
		return webhookchecks.FailedCallFix(w, w.Certificates.Gaps[0])
	}
	advice := "find the cause in the log of the webhook's server, or in the API server's log"
	if bypassSidecar := webhookchecks.BypassSidecarFix(w); bypassSidecar != nil {
		// The counters do not say how the calls failed.
		return checks.WithPrefix(advice+". If the calls end in EOF or a reset: ", bypassSidecar)
	}
	if webhookchecks.IsOurs(w.Name) {
		return checks.Advise(advice)
	}
	return checks.DeleteLeftoversFix(advice + ". Repair its server")
}

func anyDryRunTimedOut(in *checks.Input) bool {
	return slices.ContainsFunc(in.AllDryRuns(), func(dryRun *cluster.DryRun) bool {
		return dryRun.Err != nil && dryRun.Rejection().Kind == rejection.Timeout
	})
}

func untriedFindings(in *checks.Input, untried webhookchecks.Chain) finding.List {
	if len(untried) == 0 {
		return nil
	}
	if gaps := DryRunGaps(in); len(gaps) > 0 {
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
	return finding.List{checks.NotChecked(untried[0].Subject, cause, fix).WithAffected(untried.Subjects())}
}
