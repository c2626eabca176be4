package checks

import (
	"fmt"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiadmission "k8s.io/apiserver/pkg/admission"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

var workloadKinds = []schema.GroupVersionKind{
	{Group: "apps", Version: "v1", Kind: "Deployment"}, {Group: "apps", Version: "v1", Kind: "StatefulSet"},
	{Group: "apps", Version: "v1", Kind: "DaemonSet"}, {Group: "batch", Version: "v1", Kind: "Job"}, {Group: "batch", Version: "v1", Kind: "CronJob"},
}

var workloadDrift = Check{
	Title: "no webhook changes workloads",
	needs: needs(snapshot.SourceConfigurations),
	run: func(in *input, found *finding.List) {
		object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "default"}}
		for _, w := range in.Webhooks {
			var kinds []string
			for _, kind := range workloadKinds {
				for _, operation := range []apiadmission.Operation{apiadmission.Create, apiadmission.Update} {
					if w.Mutating() && w.RuleFor(webhooks.Request{Operation: operation, Kind: kind, Object: object}) != nil {
						kinds = append(kinds, kind.Kind)
					}
				}
			}
			if len(kinds) > 0 && !dormant(w) {
				// A policy engine matches everything, and may have no rule that touches a workload.
				found.Add(finding.Finding{
					Code:     finding.MutatesWorkloads,
					Severity: warnIf(!hasWildcard(w)),
					Subject:  w.Subject,
					Message:  fmt.Sprintf("it may change workloads (%s), which then differ from Git", some(kinds)),
					Fix:      "have it change Pods instead, or tell Argo CD and Flux to ignore those fields",
				})
			}
		}
	},
}
