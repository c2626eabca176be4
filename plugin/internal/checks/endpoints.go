package checks

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var endpoints = Check{
	Title: "each webhook has a server, and one to spare",
	needs: needs(snapshot.SourceConfigurations, snapshot.SourceServices, snapshot.SourceEndpoints, snapshot.SourceBackends),
	run: func(in *input, found *finding.List) {
		for _, w := range in.Webhooks {
			if w.ServicePort() == nil || w.Backend.Service.Spec.Type == corev1.ServiceTypeExternalName {
				continue
			}
			b, count, fixed := w.Backend, 0, len(w.Backend.Workloads) > 0
			for _, workload := range b.Workloads {
				replicas, known := workload.Replicas()
				count, fixed = count+replicas, fixed && known
			}
			if in.Live {
				count, fixed = len(b.Ready), true
			}
			switch {
			case !fixed:
			case count == 0:
				found.Add(finding.Finding{
					Code:     finding.NoReadyEndpoints,
					Severity: unreachable(w),
					Subject:  w.Subject,
					Message:  fmt.Sprintf("Service %s/%s has no ready endpoint, so %s", b.Service.Namespace, b.Service.Name, consequence(w)),
					Fix:      findPods(in, b),
				})
			case count == 1 && w.FailsClosed() && !dormant(w):
				found.Add(finding.Finding{
					Code:     finding.SingleReplica,
					Severity: warnIf(coversPods(w) || hasWildcard(w)),
					Subject:  w.Subject,
					Message:  "it fails closed and has one replica, so it rejects requests whenever that restarts",
					Fix:      addReplica(in, b),
				})
			}
		}
	},
}

func findPods(in *input, b *snapshot.Backend) string {
	if !in.Live || len(b.Service.Spec.Selector) == 0 {
		return "run its server"
	}
	return fmt.Sprintf("get its Pods running: kubectl -n %s describe pods -l %s", b.Service.Namespace, labels.Set(b.Service.Spec.Selector))
}

func addReplica(in *input, b *snapshot.Backend) string {
	if !in.Live || len(b.Workloads) != 1 || b.Workloads[0].Kind != "Deployment" {
		return "run at least two"
	}
	w := b.Workloads[0]
	return fmt.Sprintf("run at least two, in its chart or manifest. For now: kubectl -n %s scale %s --replicas=2", w.Namespace, strings.ToLower(w.String()))
}
