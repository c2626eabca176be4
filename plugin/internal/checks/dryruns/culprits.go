package dryruns

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	webhookchecks "github.com/kagenti/kagenti-webhook/plugin/internal/checks/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/rejection"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// describeRejection names the culprit of a group of rejections with one cause, and gives the fix.
func describeRejection(in *checks.Input, group []rejectedPod) finding.List {
	if known := predictedRejections(in, group); len(known) > 0 {
		return known
	}

	first := group[0]
	f := finding.New(codes.PodsRejected, first.affected(), "the API server rejects its Pods: "+first.Reason)
	if first.isOwner {
		f.Message = "the API server rejects the ReplicaSet or Job for its new Pods: " + first.Reason
	}
	var affected []finding.Subject
	for _, rejected := range group {
		affected = append(affected, rejected.affected())
	}
	if first.isDryRun && (first.IsCallFailure() || first.workload == nil) {
		f.Code = codes.DryRunFailed
		f.Subject = dryRunSubject(first.namespace)
		f.Message = "this dry-run Pod was rejected: " + first.Reason
	}

	var remedy finding.Remedy
	switch first.Kind {
	case rejection.FailedCall:
		f.Culprit, remedy = blameFailedCall(in, first)
	case rejection.Timeout:
		f.Message, remedy = blameTimeout(in, first)
	case rejection.Denial:
		f.Culprit, remedy = blameDenial(in, first)
	case rejection.FailedCondition:
		f.Culprit, remedy = blameCondition(in, first)
	case rejection.QuotaExceeded:
		f.Culprit = finding.About("ResourceQuota", first.namespace, first.Name)
		remedy = raiseQuotaFix(group)
		if !slices.ContainsFunc(group, func(r rejectedPod) bool { return r.missing > 0 }) {
			f.Severity = finding.Warning
			f.Message = "it has all of its Pods, but the next one, as in a rolling update, would not fit: " + first.Reason
		}
	default:
		f.Culprit, remedy = blameByKind(first)
	}
	return finding.List{f.WithRemedy(remedy).WithAffected(affected)}
}

// predictedRejections returns the findings that foresee these rejections from the namespace's own objects,
// and that have more to say than the API server's error. It returns none unless they cover every workload.
func predictedRejections(in *checks.Input, group []rejectedPod) finding.List {
	var predicted finding.List
	switch {
	case in.Injector == nil:
		return nil
	case group[0].Kind == rejection.PodSecurity:
		predicted = PodSecurity(in)
	case group[0].Kind == rejection.LimitRange:
		predicted = LimitRanges(in)
	}

	var found finding.List
	for _, rejected := range group {
		before := len(found)
		for _, f := range predicted {
			if f.Concerns(rejected.affected()) {
				found.Add(f)
			}
		}
		if len(found) == before {
			return nil
		}
	}
	return found.Sorted()
}

// webhookNamed returns the webhook that an error names, or nil if it is not known.
// Two configurations may use one name, so it prefers a webhook that the Pod reaches.
func webhookNamed(in *checks.Input, rejected rejectedPod) *cluster.Webhook {
	var namesake *cluster.Webhook
	for _, w := range in.Webhooks {
		if w.Name != rejected.Name {
			continue
		}
		if in.Selects(w, rejected.pod).Answer != webhooks.No {
			return w
		}
		namesake = cmp.Or(namesake, w)
	}
	return namesake
}

func blameFailedCall(in *checks.Input, rejected rejectedPod) (culprit finding.Subject, remedy finding.Remedy) {
	w := webhookNamed(in, rejected)
	if w == nil {
		advice := "ask the owner of the webhook " + rejected.Name + " to repair it: " +
			webhookchecks.FailedCallAdvice("its Service", rejected.Reason)
		return finding.Subject{Object: "webhook " + rejected.Name, Webhook: rejected.Name}, finding.Remedy{Advice: advice}
	}

	remedy = webhookchecks.FailedCallFix(w, rejected.Reason)([]*cluster.Webhook{w})
	if causes := webhookchecks.OutagesOf(in, w); len(causes) > 0 && !webhookchecks.IsOurs(w.Name) {
		remedy = causes[0].Remedy()
	}
	if !webhookchecks.IsOurs(w.Name) {
		remedy.Advice = "another webhook, " + w.ID() + ", stops these Pods; " + remedy.Advice
	}
	return w.Subject, remedy
}

func blameTimeout(in *checks.Input, rejected rejectedPod) (message string, remedy finding.Remedy) {
	called := webhookchecks.PodWebhooks(in).Matching(webhooks.CreatePod(rejected.pod, in.NamespaceLabels(rejected.namespace)))
	message = fmt.Sprintf("the API server gave up on the Pod after %d s (%s)", webhookchecks.RequestSeconds, rejected.Reason)
	if called.Seconds() < webhookchecks.RequestSeconds {
		return message, finding.Remedy{Advice: "look for webhooks that hang, and check the health of the API server"}
	}

	message += fmt.Sprintf(", and its webhooks may take %d s together: %s", called.Seconds(), lists.Summarize(called.IDs()))
	fix := checks.WithPrefix("repair those that hang, and ", webhookchecks.ShortenChainsFix(in))
	involved := lists.FirstOfEach(slices.Concat(webhookchecks.InSlowChains(in), called),
		func(w *cluster.Webhook) finding.Subject { return w.Subject })
	return message, fix(involved)
}

func blameDenial(in *checks.Input, rejected rejectedPod) (culprit finding.Subject, remedy finding.Remedy) {
	culprit = finding.Subject{Object: "webhook " + rejected.Name, Webhook: rejected.Name}
	if w := webhookNamed(in, rejected); w != nil {
		culprit = w.Subject
	}
	if webhookchecks.IsOurs(rejected.Name) {
		return culprit, finding.Remedy{Advice: "follow the fix in the webhook's message"}
	}
	return culprit, finding.Remedy{Advice: "meet the rule that the webhook " + rejected.Name + " states, " + sidecarsToo}
}

// blameCondition finds the webhook by the expression, which is all that the API server's error has.
func blameCondition(in *checks.Input, rejected rejectedPod) (culprit finding.Subject, remedy finding.Remedy) {
	// Webhooks may share an expression. One that fails open rejects nothing.
	suspects := lists.Filter(in.Webhooks, func(w *cluster.Webhook) bool {
		return w.FailsClosed() && w.FailedConditionIn(rejected.Reason) != nil
	})
	if len(suspects) == 0 {
		return finding.Subject{}, finding.Remedy{
			Advice:  "that expression is a matchCondition of a webhook. Ask someone who may read webhook configurations to find it",
			Command: finding.Command("helm", "kagenti", "audit"),
		}
	}
	isReached := func(w *cluster.Webhook) bool { return in.Selects(w, rejected.pod).Answer != webhooks.No }
	w := suspects[max(slices.IndexFunc(suspects, isReached), 0)]

	condition := w.FailedConditionIn(rejected.Reason).Name
	remedy = webhookchecks.GuardConditionFix(in, w, condition)([]*cluster.Webhook{w})
	remedy.Advice = "that is the matchCondition " + condition + " of the webhook " + w.ID() + "; " + remedy.Advice
	return w.Subject, remedy
}

const sidecarsToo = "which applies to the injected sidecars too, or ask its owner for an exception"

// blameByKind covers the rejections whose fix depends on nothing else in the cluster.
func blameByKind(rejected rejectedPod) (culprit finding.Subject, remedy finding.Remedy) {
	namespace := rejected.namespace
	switch rejected.Kind {
	case rejection.QuotaNeedsResources:
		return finding.About("ResourceQuota", namespace, rejected.Name), finding.Remedy{
			Advice: "give the containers in that message those requests and limits, " +
				"or add a LimitRange with defaults for them",
		}
	case rejection.LimitRange:
		return finding.Subject{Object: "a LimitRange in " + namespace, Kind: "LimitRange", Namespace: namespace},
			finding.Remedy{
				Advice: "bring every container within that range. For a sidecar, set defaults.resources in the chart, " +
					"or annotate the Pod template, as in " + names.Prefix + names.ProxyContainer + "-cpu-request. To see the range",
				Command: finding.Kubectl(namespace, "describe", "limitranges"),
			}
	case rejection.PodSecurity:
		return checks.NamespaceSubject(namespace), finding.Remedy{
			Advice:  "make the Pod meet that Pod Security level, or lower the namespace's level",
			Command: allowPrivilegedCommand(namespace),
		}
	case rejection.Policy:
		return finding.Subject{Object: "admission policy " + rejected.Name, Name: rejected.Name},
			finding.Remedy{Advice: "meet the rule that the policy " + rejected.Name + " states, " + sidecarsToo}
	case rejection.MissingAccount:
		return finding.About("ServiceAccount", namespace, rejected.Name), finding.Remedy{
			Advice:  "create it, or correct serviceAccountName",
			Command: finding.Kubectl(namespace, "create", "serviceaccount", rejected.Name),
		}
	default:
		return finding.Subject{}, finding.Remedy{Advice: "remove that cause, then restart the workload"}
	}
}

// raiseQuotaFix makes room for every missing Pod, and for one more, which a rolling update needs.
func raiseQuotaFix(group []rejectedPod) finding.Remedy {
	used := corev1.ResourceList{}
	missing := corev1.ResourceList{}
	spare := corev1.ResourceList{}
	for _, rejected := range group {
		requested, alreadyUsed := rejected.QuotaUsage()
		for name, amount := range requested {
			used[name] = larger(used[name], alreadyUsed[name])
			spare[name] = larger(spare[name], amount)

			total := amount.DeepCopy()
			total.Mul(int64(rejected.missing))
			total.Add(missing[name])
			missing[name] = total
		}
	}

	hard := corev1.ResourceList{}
	for name, amount := range spare {
		amount = amount.DeepCopy()
		amount.Add(used[name])
		amount.Add(missing[name])
		hard[name] = amount
	}

	remedy := finding.Remedy{Advice: "the sidecars count too, so lower defaults.resources in the chart, or raise the quota"}
	if _, countsPods := hard[corev1.ResourcePods]; countsPods {
		remedy.Advice = "raise the quota"
	}
	remedy.Advice += ". The API server names one quota at a time, so check again afterwards"
	if len(hard) > 0 {
		first := group[0]
		patch := checks.NestedPatch(hard, "spec", "hard")
		remedy.Command = finding.Kubectl(first.namespace, "patch", "resourcequota/"+first.Name, "-p", patch)
	}
	return remedy
}

func larger(a, b resource.Quantity) resource.Quantity {
	if a.Cmp(b) > 0 {
		return a
	}
	return b
}
