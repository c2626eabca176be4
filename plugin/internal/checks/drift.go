package checks

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiadmission "k8s.io/apiserver/pkg/admission"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var driftCheck = Check{
	Name:          "workload-drift",
	Title:         "Changes to workloads",
	needs:         []cluster.Source{cluster.SourceConfigurations},
	whyNoEvidence: noWebhooks,
	run:           byCause(checkDrift),
}

var workloadKinds = []schema.GroupVersionKind{
	{Group: "apps", Version: "v1", Kind: "Deployment"},
	{Group: "apps", Version: "v1", Kind: "StatefulSet"},
	{Group: "apps", Version: "v1", Kind: "DaemonSet"},
	{Group: "batch", Version: "v1", Kind: "Job"},
	{Group: "batch", Version: "v1", Kind: "CronJob"},
}

// checkDrift finds the webhooks that may mutate workloads, which Argo CD and Flux then report as drift.
func checkDrift(in *input) webhookFaults {
	var found webhookFaults
	for _, w := range in.Webhooks {
		if !w.Mutating() || isNeverCalled(w) {
			continue
		}
		kinds := coveredWorkloadKinds(w)
		if len(kinds) == 0 {
			continue
		}
		found.add(webhookFault{
			code: codes.MutatesWorkloads,
			// A policy engine matches everything, and may have no policy that touches a workload.
			severity: warningIf(!hasWildcard(w)),
			webhook:  w,
			cause:    fmt.Sprintf("it may change workloads (%s), which then differ from Git", lists.Summarize(kinds)),
			fix:      advise("make the webhook change Pods instead, or tell Argo CD and Flux to ignore those fields"),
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
