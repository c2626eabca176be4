package checks

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var endpointsCheck = Check{
	Title: "each webhook has a server, and one to spare",
	needs: []snapshot.Source{
		snapshot.SourceConfigurations,
		snapshot.SourceServices,
		snapshot.SourceEndpoints,
		snapshot.SourceBackends,
	},
	run: checkEndpoints,
}

// checkEndpoints finds the webhooks that have no replica, and those that fail closed and have only one.
func checkEndpoints(in *input) finding.List {
	var found finding.List
	for _, w := range in.Webhooks {
		// checkServices reports a missing Service or port, and an ExternalName Service has no endpoints.
		if w.ServicePort() == nil || w.Backend.Service.Spec.Type == corev1.ServiceTypeExternalName {
			continue
		}
		found.Add(endpointFindings(in, w)...)
	}
	return found
}

func endpointFindings(in *input, w *snapshot.Webhook) finding.List {
	count, known := countReplicas(in, w.Backend)
	if !known {
		return nil
	}
	if count == 0 {
		service := w.Backend.Service
		return finding.List{{
			Code:     finding.NoReadyEndpoints,
			Severity: severityIfUnreachable(w),
			Subject:  w.Subject,
			Message: fmt.Sprintf("Service %s/%s has no ready endpoint, so %s",
				service.Namespace, service.Name, effectOfFailure(w)),
			Fix: startServerFix(in, service),
		}}
	}
	if count == 1 && w.FailsClosed() && !isNeverCalled(w) {
		return finding.List{{
			Code:     finding.SingleReplica,
			Severity: warningIf(hasBroadRules(w)),
			Subject:  w.Subject,
			Message:  "it fails closed and has one replica, so it rejects requests whenever that restarts",
			Fix:      addReplicaFix(in, w.Backend),
		}}
	}
	return nil
}

// countReplicas returns the number of ready endpoints in a cluster, or of the replicas that manifests ask for.
// Manifests do not tell it if they have no workload for the backend, or a DaemonSet.
func countReplicas(in *input, backend *snapshot.Backend) (count int, known bool) {
	if in.Live {
		return len(backend.Ready), true
	}
	for _, workload := range backend.Workloads {
		replicas, fixed := workload.Replicas()
		if !fixed {
			return 0, false
		}
		count += replicas
	}
	return count, len(backend.Workloads) > 0
}

func startServerFix(in *input, service *corev1.Service) string {
	if !in.Live || len(service.Spec.Selector) == 0 {
		return "run its server"
	}
	return fmt.Sprintf("get its Pods running: kubectl -n %s describe pods -l %s",
		service.Namespace, labels.Set(service.Spec.Selector))
}

func addReplicaFix(in *input, backend *snapshot.Backend) string {
	isOneDeployment := len(backend.Workloads) == 1 && backend.Workloads[0].Kind == "Deployment"
	if !in.Live || !isOneDeployment {
		return "run at least two"
	}
	deployment := backend.Workloads[0]
	return fmt.Sprintf("run at least two, in its chart or manifest. For now: kubectl -n %s scale %s --replicas=2",
		deployment.Namespace, strings.ToLower(deployment.String()))
}
