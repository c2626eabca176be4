package webhooks

import (
	"fmt"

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
