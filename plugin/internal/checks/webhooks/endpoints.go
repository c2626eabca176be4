package webhooks

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var endpointsCheck = checks.Check{
	Name:  "endpoints",
	Title: "Ready endpoints",
	Needs: []cluster.Source{
		cluster.SourceConfigurations,
		cluster.SourceServices,
		cluster.SourceEndpoints,
		cluster.SourceBackends,
	},
	AlsoReads:     checks.ExtensionSources,
	WhyNoEvidence: noCountedReplicas,
	Run:           checks.ByCause(checkEndpoints),
}

// checkEndpoints finds the webhooks that have no replica, and those that fail closed and have only one.
func checkEndpoints(in *checks.Input) checks.Faults {
	var found checks.Faults
	for _, w := range in.Callees() {
		if hasEndpoints(w) {
			found.Add(endpointFaults(in, w)...)
		}
	}
	return found
}

// hasEndpoints is false for an ExternalName Service, and for a missing Service or port, which checkServices reports.
func hasEndpoints(w *cluster.Webhook) bool {
	return w.ServicePort() != nil && w.Backend.Service.Spec.Type != corev1.ServiceTypeExternalName
}

func noCountedReplicas(in *checks.Input) string {
	isCounted := func(w *cluster.Webhook) bool {
		if !hasEndpoints(w) {
			return false
		}
		_, known := countReplicas(in, w.Backend)
		return known
	}
	return checks.UnlessFound(slices.ContainsFunc(in.Callees(), isCounted), "no webhook has a Service with known replicas")
}

func endpointFaults(in *checks.Input, w *cluster.Webhook) checks.Faults {
	count, known := countReplicas(in, w.Backend)
	if !known {
		return nil
	}
	if count == 0 {
		service := w.Backend.Service
		return checks.Faults{{
			Code:       codes.NoReadyEndpoints,
			Severity:   checks.SeverityIfUnreachable(w),
			Webhook:    w,
			Cause:      "Service " + serviceName(w) + " has no ready endpoint",
			FailsCalls: true,
			Culprit:    serviceSubject(w),
			Fix:        startServerFix(in, service),
		}}
	}
	if count == 1 && w.FailsClosed() && !checks.IsNeverCalled(w) {
		return checks.Faults{{
			Code:     codes.SingleReplica,
			Severity: checks.WarningIf(hasBroadRules(w)),
			Webhook:  w,
			Cause:    "it fails closed and has one replica, so requests are rejected whenever that replica restarts",
			Culprit:  serviceSubject(w),
			Fix:      addReplicaFix(in, w.Backend),
		}}
	}
	return nil
}

// countReplicas returns the number of ready endpoints in a cluster, or of the replicas that manifests ask for.
// Manifests do not tell it if they have no workload for the backend, or a DaemonSet.
func countReplicas(in *checks.Input, backend *cluster.Backend) (count int, known bool) {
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

func startServerFix(in *checks.Input, service *corev1.Service) checks.FixFunc {
	if !in.Live || len(service.Spec.Selector) == 0 {
		return checks.Advise("start the webhook's server")
	}
	selector := labels.Set(service.Spec.Selector).String()
	return checks.AdviseCommand("get its Pods running", finding.Kubectl(service.Namespace, "describe", "pods", "-l", selector))
}

func addReplicaFix(in *checks.Input, backend *cluster.Backend) checks.FixFunc {
	isOneDeployment := len(backend.Workloads) == 1 && backend.Workloads[0].Kind == "Deployment"
	if !in.Live || !isOneDeployment {
		return checks.Advise("run at least two replicas")
	}
	deployment := backend.Workloads[0]
	scale := finding.Kubectl(deployment.Namespace, "scale", "deployment/"+deployment.Name, "--replicas=2")
	return checks.AdviseCommand("set at least two replicas, in its chart or manifest. For now", scale)
}
