package checks

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var endpointsCheck = Check{
	Name:  "endpoints",
	Title: "Ready endpoints",
	needs: []cluster.Source{
		cluster.SourceConfigurations,
		cluster.SourceServices,
		cluster.SourceEndpoints,
		cluster.SourceBackends,
	},
	alsoReads:     extensionSources,
	whyNoEvidence: noCountedReplicas,
	run:           byCause(checkEndpoints),
}

// checkEndpoints finds the webhooks that have no replica, and those that fail closed and have only one.
func checkEndpoints(in *input) webhookFaults {
	var found webhookFaults
	for _, w := range in.Callees() {
		if hasEndpoints(w) {
			found.add(endpointFaults(in, w)...)
		}
	}
	return found
}

// hasEndpoints is false for an ExternalName Service, and for a missing Service or port, which checkServices reports.
func hasEndpoints(w *cluster.Webhook) bool {
	return w.ServicePort() != nil && w.Backend.Service.Spec.Type != corev1.ServiceTypeExternalName
}

func noCountedReplicas(in *input) string {
	isCounted := func(w *cluster.Webhook) bool {
		if !hasEndpoints(w) {
			return false
		}
		_, known := countReplicas(in, w.Backend)
		return known
	}
	return unlessFound(slices.ContainsFunc(in.Callees(), isCounted), "no webhook has a Service with known replicas")
}

func endpointFaults(in *input, w *cluster.Webhook) webhookFaults {
	count, known := countReplicas(in, w.Backend)
	if !known {
		return nil
	}
	if count == 0 {
		service := w.Backend.Service
		return webhookFaults{{
			code:       codes.NoReadyEndpoints,
			severity:   severityIfUnreachable(w),
			webhook:    w,
			cause:      "Service " + serviceName(w) + " has no ready endpoint",
			failsCalls: true,
			culprit:    serviceSubject(w),
			fix:        startServerFix(in, service),
		}}
	}
	if count == 1 && w.FailsClosed() && !isNeverCalled(w) {
		return webhookFaults{{
			code:     codes.SingleReplica,
			severity: warningIf(hasBroadRules(w)),
			webhook:  w,
			cause:    "it fails closed and has one replica, so requests are rejected whenever that replica restarts",
			culprit:  serviceSubject(w),
			fix:      addReplicaFix(in, w.Backend),
		}}
	}
	return nil
}

// countReplicas returns the number of ready endpoints in a cluster, or of the replicas that manifests ask for.
// Manifests do not tell it if they have no workload for the backend, or a DaemonSet.
func countReplicas(in *input, backend *cluster.Backend) (count int, known bool) {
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

func startServerFix(in *input, service *corev1.Service) fixFunc {
	if !in.Live || len(service.Spec.Selector) == 0 {
		return advise("start the webhook's server")
	}
	selector := labels.Set(service.Spec.Selector).String()
	return adviseCommand("get its Pods running", finding.Kubectl(service.Namespace, "describe", "pods", "-l", selector))
}

func addReplicaFix(in *input, backend *cluster.Backend) fixFunc {
	isOneDeployment := len(backend.Workloads) == 1 && backend.Workloads[0].Kind == "Deployment"
	if !in.Live || !isOneDeployment {
		return advise("run at least two replicas")
	}
	deployment := backend.Workloads[0]
	scale := finding.Kubectl(deployment.Namespace, "scale", "deployment/"+deployment.Name, "--replicas=2")
	return adviseCommand("set at least two replicas, in its chart or manifest. For now", scale)
}
