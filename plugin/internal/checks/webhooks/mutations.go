package webhooks

import (
	"fmt"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiadmission "k8s.io/apiserver/pkg/admission"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var driftCheck = checks.Check{
	Name:          "workload-drift",
	Title:         "Changes to workloads",
	Needs:         []cluster.Source{cluster.SourceConfigurations},
	WhyNoEvidence: noWebhooks,
	Run:           checks.ByCause(checkDrift),
}

var workloadKinds = []schema.GroupVersionKind{
	{Group: "apps", Version: "v1", Kind: "Deployment"},
	{Group: "apps", Version: "v1", Kind: "StatefulSet"},
	{Group: "apps", Version: "v1", Kind: "DaemonSet"},
	{Group: "batch", Version: "v1", Kind: "Job"},
	{Group: "batch", Version: "v1", Kind: "CronJob"},
}

// checkDrift finds the webhooks that may mutate workloads, which Argo CD and Flux then report as drift.
func checkDrift(in *checks.Input) checks.Faults {
	var found checks.Faults
	for _, w := range in.Webhooks {
		if !w.Mutating() || checks.IsNeverCalled(w) {
			continue
		}
		kinds := coveredWorkloadKinds(w)
		if len(kinds) == 0 {
			continue
		}
		found.Add(checks.Fault{
			Code: codes.MutatesWorkloads,
			// A policy engine matches everything, and may have no policy that touches a workload.
			Severity: checks.WarningIf(!hasWildcard(w)),
			Webhook:  w,
			Cause:    fmt.Sprintf("it may change workloads (%s), which then differ from Git", lists.Summarize(kinds)),
			Fix:      checks.Advise("make the webhook change Pods instead, or tell Argo CD and Flux to ignore those fields"),
		})
	}
	return found
}

// coveredWorkloadKinds returns the kinds of workload whose creation or update the webhook's rules cover.
func coveredWorkloadKinds(w *cluster.Webhook) []string {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault}}
	var kinds []string
	for _, kind := range workloadKinds {
		create := webhooks.Request{Operation: apiadmission.Create, Kind: kind, Object: object}
		update := webhooks.Request{Operation: apiadmission.Update, Kind: kind, Object: object}
		if w.RuleFor(create) != nil || w.RuleFor(update) != nil {
			kinds = append(kinds, kind.Kind)
		}
	}
	return kinds
}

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
