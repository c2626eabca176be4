package webhooks

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// targetPortFaults reports a Service port that does not lead to the webhook's server. A dry run cannot be
// relied on to show this, because the API server keeps using the connections that it already has.
func targetPortFaults(w *cluster.Webhook, port *corev1.ServicePort) checks.Faults {
	if len(w.Backend.Workloads) == 0 {
		return nil
	}
	target := targetPortOf(port)
	isDeclared := anyDeclaresPort(w.Backend, target)
	listening := missedListeningPort(w, target)
	route := fmt.Sprintf("Service %s sends port %d to ", serviceName(w), port.Port)
	fault := checks.Fault{
		Code:       codes.ServicePortMismatch,
		Severity:   checks.SeverityIfUnreachable(w),
		Webhook:    w,
		FailsCalls: true,
		Culprit:    serviceSubject(w),
		Fix:        checks.Advise("make the Service's targetPort one of its Pods' ports"),
	}

	switch {
	case listening != "":
		fault.Cause = route + describeTarget(target) + ", but the server listens on port " + listening
		fault.Fix = checks.Advise("restore the Service and the Deployment: " + finding.ReapplyChart)
	case target.Type == intstr.String && !isDeclared:
		fault.Cause = route + describeTarget(target) + ", which its Pods do not have"
	case !isDeclared && w.Certificates.NoPodSpeaksTLS:
		// A Pod need not declare a numbered port, and a port-forward misses a server that binds only to the Pod's IP.
		fault.Cause = route + describeTarget(target) + ", which its Pods neither declare nor answer on"
		fault.Severity = finding.Warning
		fault.FailsCalls = false
	default:
		return nil
	}
	return checks.Faults{fault}
}

func describeTarget(target intstr.IntOrString) string {
	if target.Type == intstr.String {
		return strconv.Quote(target.StrVal)
	}
	return "port " + target.String()
}

// missedListeningPort returns the port on which our own server listens, if the target is another one.
func missedListeningPort(w *cluster.Webhook, target intstr.IntOrString) string {
	if !IsOurs(w.Name) {
		return ""
	}
	for _, workload := range w.Backend.Workloads {
		reached := target.String()
		if declared := declaredPort(workload.Pod, target); declared != nil {
			reached = strconv.Itoa(int(declared.ContainerPort))
		}
		listening := listeningPort(workload.Pod)
		if listening != "" && listening != reached {
			return listening
		}
	}
	return ""
}

// listeningPort returns the port in the server's flag, or "". As in the server, the last such flag wins.
func listeningPort(pod *corev1.Pod) string {
	for _, container := range pod.Spec.Containers {
		for _, arg := range slices.Backward(container.Args) {
			if address, found := strings.CutPrefix(arg, "--webhook-bind-address="); found {
				_, port, _ := net.SplitHostPort(address) // With a bad address the server stops, which other checks report.
				return port
			}
		}
	}
	return ""
}

func anyDeclaresPort(backend *cluster.Backend, target intstr.IntOrString) bool {
	return slices.ContainsFunc(backend.Workloads, func(workload *workloads.Workload) bool {
		return declaredPort(workload.Pod, target) != nil
	})
}

// declaredPort returns the port of one of the Pod's containers that has that name or number, or nil.
func declaredPort(pod *corev1.Pod, target intstr.IntOrString) *corev1.ContainerPort {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, port := range container.Ports {
			if target == intstr.FromString(port.Name) || target == intstr.FromInt32(port.ContainerPort) {
				return &port
			}
		}
	}
	return nil
}

// targetPortOf fills in the default, which a Service from a file does not have yet.
func targetPortOf(port *corev1.ServicePort) intstr.IntOrString {
	if port.TargetPort == (intstr.IntOrString{}) {
		return intstr.FromInt32(port.Port)
	}
	return port.TargetPort
}
