package webhooks

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var serviceCheck = checks.Check{
	Name:          "services",
	Title:         "Services and ports",
	Needs:         []cluster.Source{cluster.SourceConfigurations, cluster.SourceServices},
	AlsoReads:     checks.ExtensionSources,
	WhyNoEvidence: noServices,
	Run:           checkServices,
}

// checkServices finds the webhooks whose Service is missing, or has no port that leads to its Pods.
func checkServices(in *checks.Input) finding.List {
	var faults checks.Faults
	var notInInput []string
	for _, w := range in.Callees() {
		if w.Backend == nil {
			continue
		}
		switch {
		case w.Backend.Service != nil:
			faults.Add(servicePortFaults(in, w)...)
		case in.Live:
			faults.Add(checks.Fault{
				Code:       codes.ServiceMissing,
				Severity:   checks.SeverityIfUnreachable(w),
				Webhook:    w,
				Cause:      "Service " + serviceName(w) + " does not exist",
				FailsCalls: true,
				Culprit:    serviceSubject(w),
				Fix:        checks.DeleteLeftoversFix("reinstall its server"),
			})
		case slices.Contains(in.ServiceNamespaces, w.ClientConfig.Service.Namespace):
			faults.Add(checks.Fault{
				Code:     codes.ServiceMissing,
				Severity: finding.Warning,
				Webhook:  w,
				Cause:    "the input has other Services of that namespace, but not " + serviceName(w),
				Fix:      checks.Advise("correct clientConfig.service, or add the Service"),
			})
		default:
			notInInput = append(notInInput, serviceName(w))
		}
	}

	found := in.MergeByCause(faults)
	if len(notInInput) > 0 {
		found.Add(checks.NotChecked(finding.Subject{Object: "Services"},
			"the input does not have "+lists.Summarize(notInInput),
			"audit the whole manifest, with -n for objects that name no namespace"))
	}
	return found
}

func serviceSubject(w *cluster.Webhook) finding.Subject {
	return finding.About("Service", w.ClientConfig.Service.Namespace, w.ClientConfig.Service.Name)
}

func serviceName(w *cluster.Webhook) string {
	return w.ClientConfig.Service.Namespace + "/" + w.ClientConfig.Service.Name
}

func servicePortFaults(in *checks.Input, w *cluster.Webhook) checks.Faults {
	// The API server calls an ExternalName Service's host directly, whatever ports it lists.
	if w.Backend.Service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	port := w.ServicePort()
	if port == nil {
		return checks.Faults{{
			Code:       codes.ServicePortMismatch,
			Severity:   checks.SeverityIfUnreachable(w),
			Webhook:    w,
			Cause:      fmt.Sprintf("Service %s has no TCP port %d", serviceName(w), *w.ClientConfig.Service.Port),
			FailsCalls: true,
			Fix:        servicePortFix(in, w),
		}}
	}
	return targetPortFaults(w, port)
}

// servicePortFix has a command only if the Service has one port, which must be the one that was meant.
func servicePortFix(in *checks.Input, w *cluster.Webhook) checks.FixFunc {
	const advice = "make clientConfig.service.port one of the Service's ports"
	ports := w.Backend.Service.Spec.Ports
	if len(ports) != 1 || !in.Live {
		return checks.Advise(advice)
	}
	return func(affected []*cluster.Webhook) finding.Remedy {
		return finding.Remedy{
			Advice:  advice + ", in its chart or manifest. For now",
			Command: checks.ClientConfigCommand(affected, "service", map[string]int32{"port": ports[0].Port}),
		}
	}
}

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

var serviceSelectorCheck = checks.Check{
	Name:          "service-selectors",
	Title:         "Service selectors",
	Needs:         []cluster.Source{cluster.SourceConfigurations, cluster.SourceServices, cluster.SourceBackends},
	AlsoReads:     checks.ExtensionSources,
	WhyNoEvidence: noServerPods,
	Run:           checks.ByCause(checkServiceSelectors),
}

// checkServiceSelectors finds the Services that send a share of the calls to Pods of some other program.
func checkServiceSelectors(in *checks.Input) checks.Faults {
	var found checks.Faults
	for _, w := range in.Callees() {
		strangers := workloadsWithoutPort(w)
		if len(strangers) == 0 {
			continue
		}
		target := targetPortOf(w.ServicePort())
		found.Add(checks.Fault{
			Code:     codes.SelectorTooWide,
			Severity: severityOfSuspect(w, hasFailedCalls(in, w)),
			Webhook:  w,
			Cause: fmt.Sprintf("Service %s also selects the Pods of %s, which do not declare port %d, "+
				"so the calls that reach them fail", serviceName(w), lists.Summarize(strangers), target.IntVal),
			Culprit: serviceSubject(w),
			Fix:     narrowServiceFix(in, w),
		})
	}
	return found
}

// workloadsWithoutPort returns nothing unless some other workload does declare the port, since none has to.
// A named targetPort is safe, because a Pod without that name is no endpoint for it.
func workloadsWithoutPort(w *cluster.Webhook) []string {
	port := w.ServicePort()
	if port == nil {
		return nil
	}
	target := targetPortOf(port)
	if target.Type == intstr.String || !anyDeclaresPort(w.Backend, target) {
		return nil
	}

	var names []string
	for _, workload := range w.Backend.Workloads {
		if declaredPort(workload.Pod, target) == nil {
			names = append(names, workload.String())
		}
	}
	return names
}

func narrowServiceFix(in *checks.Input, w *cluster.Webhook) checks.FixFunc {
	const advice = "add a label that only the webhook's Pods have to the Service's selector"
	label := distinguishingLabel(w)
	if !in.Live || label == nil {
		return checks.Advise(advice)
	}
	service := w.Backend.Service
	patch := checks.NestedPatch(label, "spec", "selector")
	return checks.AdviseCommand(advice+", in its chart or manifest. For now",
		finding.Kubectl(service.Namespace, "patch", "service", service.Name, "-p", patch))
}

// distinguishingLabel returns a label that exactly the workloads with the webhook's port have, or nil.
func distinguishingLabel(w *cluster.Webhook) labels.Set {
	target := targetPortOf(w.ServicePort())
	for _, candidate := range w.Backend.Workloads {
		for _, key := range slices.Sorted(maps.Keys(candidate.Pod.Labels)) {
			value := candidate.Pod.Labels[key]
			isMisjudged := func(workload *workloads.Workload) bool {
				actual, hasKey := workload.Pod.Labels[key]
				hasLabel := hasKey && actual == value
				hasPort := declaredPort(workload.Pod, target) != nil
				return hasLabel != hasPort
			}
			if !slices.ContainsFunc(w.Backend.Workloads, isMisjudged) {
				return labels.Set{key: value}
			}
		}
	}
	return nil
}
