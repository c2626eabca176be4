package dryruns

import (
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	webhookchecks "github.com/kagenti/kagenti-webhook/plugin/internal/checks/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/rejection"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// rejectedPod is one Pod that the API server would not create.
type rejectedPod struct {
	rejection.Rejection
	namespace string
	// pod is the Pod as it was sent.
	pod *corev1.Pod
	// workload is nil for a Pod that the plugin made up.
	workload *workloads.Workload
	// missing is the number of Pods that the workload lacks.
	missing int
	// isOwner is true when it is the Pod's ReplicaSet or Job that was rejected.
	isOwner bool
	// isDryRun is false when all that is known is a controller's report.
	isDryRun bool
	// isAgent is false for a plain Pod that was sent only to reach a webhook.
	isAgent bool
}

// affected is what the rejection stops.
func (r rejectedPod) affected() finding.Subject {
	if r.workload == nil {
		return checks.NamespaceSubject(r.namespace)
	}
	return r.workload.Top().Subject()
}

// Rejection reports one cause for which Pods are rejected. More than one check may list it.
type Rejection struct {
	finding.Finding
	isCallFailure bool
	StopsAgents   bool
}

// RejectionsOf returns the causes for which the API server rejects the Pods of one workload.
func RejectionsOf(fleet *agents.Fleet, workload *workloads.Workload) finding.List {
	var found finding.List
	for _, rejected := range Rejections(checks.NewInput(fleet, 0)) {
		if rejected.Concerns(workload.Top().Subject()) {
			found.Add(rejected.Finding)
		}
	}
	return found
}

// Rejections returns a finding for each culprit that rejects Pods.
func Rejections(in *checks.Input) []Rejection {
	return checks.Once(in, "rejections", findRejections)
}

// findRejections returns one finding for each culprit, from the dry runs and from the controllers' reports.
func findRejections(in *checks.Input) []Rejection {
	rejected, recovering := rejectedPods(in)

	var found []Rejection
	for _, group := range lists.GroupBy(rejected, causeOf) {
		stopsAgents := slices.ContainsFunc(group, func(r rejectedPod) bool { return r.isAgent })
		for _, f := range describeRejection(in, group) {
			found = append(found, Rejection{
				Finding:       f,
				isCallFailure: group[0].IsCallFailure(),
				StopsAgents:   stopsAgents,
			})
		}
	}
	for _, blocked := range recovering {
		found = append(found, Rejection{Finding: recoveringFinding(blocked), StopsAgents: true})
	}
	return found
}

// rejectedPods prefers a dry run to a controller's report, which may be old.
// A workload is recovering if its controller reports a failure, and its dry run passes.
func rejectedPods(in *checks.Input) (rejected []rejectedPod, recovering []cluster.BlockedWorkload) {
	missing := map[workloads.Key]int{}
	for _, blocked := range in.Blocked {
		missing[blocked.Key] = blocked.Missing
	}

	tried := map[workloads.Key]*cluster.DryRun{}
	addDryRun := func(dryRun *cluster.DryRun, isAgent bool) {
		if dryRun == nil || dryRun.WasNotTried() {
			return
		}
		pod := rejectedPod{namespace: dryRun.Namespace, pod: dryRun.Sent, isDryRun: true, isAgent: isAgent}
		if workload := dryRun.Workload; workload != nil {
			tried[workload.Key] = dryRun
			pod.workload = workload
			pod.missing = missing[workload.Key]
		}
		if dryRun.Err != nil {
			pod.Rejection = dryRun.Rejection()
			rejected = append(rejected, pod)
		}
	}
	addDryRun(in.ExampleDryRun, true)
	for _, dryRun := range in.AgentDryRuns {
		addDryRun(dryRun, true)
	}
	for _, dryRun := range in.WebhookDryRuns {
		addDryRun(dryRun, false)
	}

	for _, blocked := range in.Blocked {
		dryRun, wasTried := tried[blocked.Key]
		switch {
		case blocked.Failure == "":
		case !wasTried || stopsBeforeThePod(in, blocked.Failure):
			rejected = append(rejected, rejectedPod{
				Rejection: rejection.Parse(blocked.Failure),
				namespace: blocked.Namespace,
				pod:       blocked.Pod,
				workload:  blocked.Workload,
				missing:   blocked.Missing,
				isOwner:   intermediateFailure.MatchString(blocked.Failure),
				isAgent:   true,
			})
		case dryRun.Err == nil:
			recovering = append(recovering, blocked)
		}
	}
	return slices.DeleteFunc(rejected, func(pod rejectedPod) bool { return provesNothing(in, pod) }), recovering
}

// intermediateFailure matches a controller's report that it could not create a ReplicaSet or a Job.
var intermediateFailure = regexp.MustCompile(`^(Failed to create new replica set|Error creating job)`)

// stopsBeforeThePod reports whether a dry-run Pod says nothing about the failure, and its cause may still be there.
func stopsBeforeThePod(in *checks.Input, failure string) bool {
	rejected := rejection.Parse(failure)
	namesWebhook := rejected.Kind == rejection.FailedCall || rejected.Kind == rejection.Denial
	hasThatName := func(w *cluster.Webhook) bool { return w.Name == rejected.Name }
	isGone := namesWebhook && !in.IsUnread(cluster.SourceConfigurations) && !slices.ContainsFunc(in.Webhooks, hasThatName)
	return intermediateFailure.MatchString(failure) && !isGone
}

// provesNothing reports whether the rejection is of no interest, or is reported by another check.
func provesNothing(in *checks.Input, rejected rejectedPod) bool {
	isOurDenial := rejected.Kind == rejection.Denial && webhookchecks.IsOurs(rejected.Name)
	switch {
	case rejected.IsCallFailure() || rejected.Kind == rejection.FailedCondition:
		return false
	case rejected.workload == nil:
		// A quota or a policy may reject a made-up Pod, and admit every real one.
		return !isOurDenial || !rejected.isAgent
	case isOurDenial && in.Injector != nil && !in.ConfigIsUnknown:
		// The engine gives the same refusal, with its own code.
		admission, err := in.AdmitWorkload(rejected.workload)
		return err == nil && admission.Outcome == inject.Refused
	default:
		return false
	}
}

// rejectionCause is the same for the rejections that have one fix.
type rejectionCause struct {
	kind      rejection.Kind
	name      string
	namespace string
	reason    string
}

func causeOf(rejected rejectedPod) rejectionCause {
	cause := rejectionCause{kind: rejected.Kind, name: rejected.Name}
	switch rejected.Kind {
	case rejection.FailedCall, rejection.Timeout:
	case rejection.QuotaExceeded, rejection.QuotaNeedsResources, rejection.MissingAccount:
		cause.namespace = rejected.namespace
	case rejection.LimitRange, rejection.PodSecurity:
		cause.namespace = rejected.namespace
		cause.reason = rejected.Reason
	default:
		cause.reason = rejected.Reason
	}
	return cause
}

// recoveringFinding is only a warning: the cause is gone, or it stops the controller and not this user.
func recoveringFinding(blocked cluster.BlockedWorkload) finding.Finding {
	f := finding.New(codes.PodsRejected, blocked.Top().Subject(),
		"its last Pod could not be created, though a dry run of it passes now: "+
			rejection.Parse(blocked.Failure).Reason).
		WithSeverity(finding.Warning)
	remedy := finding.Remedy{
		Advice: "its controller tries again within 17 minutes; " +
			"if that fails too, a rule rejects the controller's user and not yours",
	}
	if blocked.Group == appsv1.GroupName && blocked.Kind != "ReplicaSet" {
		remedy.Advice += ". To try now"
		remedy.Command = agents.RestartFix(blocked.Key, nil).Command
	}
	return f.WithRemedy(remedy)
}
