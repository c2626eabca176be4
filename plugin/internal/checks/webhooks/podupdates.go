package webhooks

import (
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apiadmission "k8s.io/apiserver/pkg/admission"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var podUpdatesCheck = checks.Check{
	Name:          "pod-updates",
	Title:         "Changes to existing Pods",
	Needs:         []cluster.Source{cluster.SourceConfigurations},
	WhyNoEvidence: noWebhooks,
	Run:           checks.ByCause(checkPodUpdates),
}

// checkPodUpdates finds the mutating webhooks that are called when a finalizer is removed from a Pod.
// It is never an error, since only the webhook's server knows what it changes then.
func checkPodUpdates(in *checks.Input) checks.Faults {
	var found checks.Faults
	for _, w := range in.Webhooks {
		// On an update, ours changes only images, which is allowed.
		if !w.Mutating() || IsOurs(w.Name) || checks.IsNeverCalled(w) {
			continue
		}
		removeFinalizer := ordinaryPodRequest(w, apiadmission.Update, false)
		removeFinalizer.User = webhooks.Controller("job-controller")
		if w.Match(removeFinalizer).Answer == webhooks.No {
			continue
		}
		found.Add(checks.Fault{
			Code: codes.MutatesPodUpdates,
			// A policy engine may have no policy for Pods, and a webhook for updates alone was written for them.
			Severity: checks.WarningIf(!hasWildcard(w) && w.CoversPods()),
			Webhook:  w,
			Cause: "it may change a Pod on UPDATE, when most of the spec is immutable. If it does, the API server rejects " +
				"the update whatever the failurePolicy, so Pods keep their finalizers and Jobs never finish",
			Fix: dropPodUpdatesFix(in, w),
		})
	}
	return found
}

func dropPodUpdatesFix(in *checks.Input, w *cluster.Webhook) checks.FixFunc {
	const advice = "unless it changes only metadata or images then, drop UPDATE of pods from its rules"
	coversSubresources := func(rule registrationv1.RuleWithOperations) bool { return slices.Contains(rule.Resources, "pods/*") }
	if hasWildcard(w) || slices.ContainsFunc(w.Rules, coversSubresources) || !w.CoversPods() {
		return checks.Advise(advice)
	}
	return checks.PatchFix(in, checks.FieldChange{Advice: advice, Field: "rules", Value: rulesWithoutPodUpdates})
}

// rulesWithoutPodUpdates gives pods a rule of their own, so that other resources keep their operations.
func rulesWithoutPodUpdates(w *cluster.Webhook) any {
	var rules []registrationv1.RuleWithOperations
	for _, rule := range w.Rules {
		if !slices.Contains(rule.Resources, "pods") {
			rules = append(rules, rule)
			continue
		}

		pods := rule
		pods.Resources = []string{"pods"}
		pods.Operations = lists.Filter([]registrationv1.OperationType{registrationv1.Create, registrationv1.Delete},
			func(op registrationv1.OperationType) bool {
				return slices.Contains(rule.Operations, op) || slices.Contains(rule.Operations, registrationv1.OperationAll)
			})
		if len(pods.Operations) > 0 {
			rules = append(rules, pods)
		}

		rule.Resources = lists.Filter(rule.Resources, func(resource string) bool { return resource != "pods" })
		if len(rule.Resources) > 0 {
			rules = append(rules, rule)
		}
	}
	return rules
}
