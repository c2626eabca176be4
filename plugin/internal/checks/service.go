package checks

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var serviceCheck = Check{
	Title: "each webhook's Service and port exist",
	needs: []snapshot.Source{snapshot.SourceConfigurations, snapshot.SourceServices},
	run:   checkServices,
}

// checkServices finds the webhooks whose Service is missing, or has no port that leads to its Pods.
func checkServices(in *input) finding.List {
	var found finding.List
	var notInInput []string
	for _, w := range in.Webhooks {
		if w.Backend == nil {
			continue
		}
		switch {
		case w.Backend.Service != nil:
			found.Add(servicePortFindings(in, w)...)
		case in.Live:
			found.Add(finding.Finding{
				Code:     finding.ServiceMissing,
				Severity: severityIfUnreachable(w),
				Subject:  w.Subject,
				Message:  fmt.Sprintf("Service %s does not exist, so %s", serviceName(w), effectOfFailure(w)),
				Fix: "reinstall its server or, if that was removed for good, delete the leftover: " +
					deleteConfigurationCommand(w),
			})
		case slices.Contains(in.ServiceNamespaces, w.ClientConfig.Service.Namespace):
			found.Add(finding.Finding{
				Code:     finding.ServiceMissing,
				Severity: finding.Warning,
				Subject:  w.Subject,
				Message:  "the input has other Services of that namespace, but not " + serviceName(w),
				Fix:      "correct clientConfig.service, or add the Service",
			})
		default:
			notInInput = append(notInInput, serviceName(w))
		}
	}

	if len(notInInput) > 0 {
		found.Add(finding.Finding{
			Code:     finding.NotChecked,
			Severity: finding.Skipped,
			Subject:  finding.Subject{Object: "Services"},
			Message:  "the input does not have " + summarize(notInInput),
			Fix:      "audit the whole manifest, with -n for objects that name no namespace",
		})
	}
	return found
}

func serviceName(w *snapshot.Webhook) string {
	return w.ClientConfig.Service.Namespace + "/" + w.ClientConfig.Service.Name
}

func servicePortFindings(in *input, w *snapshot.Webhook) finding.List {
	// The API server calls an ExternalName Service's host directly, whatever ports it lists.
	if w.Backend.Service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	port := w.ServicePort()
	if port == nil {
		return finding.List{{
			Code:     finding.ServicePortMismatch,
			Severity: severityIfUnreachable(w),
			Subject:  w.Subject,
			Message: fmt.Sprintf("Service %s has no TCP port %d, so %s",
				serviceName(w), *w.ClientConfig.Service.Port, effectOfFailure(w)),
			Fix: servicePortFix(in, w),
		}}
	}

	// Only a named targetPort has to be declared by the Pods.
	portName := port.TargetPort.StrVal
	if portName == "" || len(w.Backend.Workloads) == 0 || declaresPort(w.Backend, portName) {
		return nil
	}
	return finding.List{{
		Code:     finding.ServicePortMismatch,
		Severity: severityIfUnreachable(w),
		Subject:  w.Subject,
		Message: fmt.Sprintf("Service %s sends port %d to %q, which its Pods do not have, so %s",
			serviceName(w), port.Port, portName, effectOfFailure(w)),
		Fix: "make the Service's targetPort one of its Pods' ports",
	}}
}

// servicePortFix has a command only if the Service has one port, which must be the one that was meant.
func servicePortFix(in *input, w *snapshot.Webhook) string {
	const advice = "make clientConfig.service.port one of the Service's ports"
	ports := w.Backend.Service.Spec.Ports
	if len(ports) != 1 {
		return advice
	}
	return patchFix(in, w, fieldChange{
		advice: advice,
		field:  "clientConfig",
		value:  map[string]map[string]int32{"service": {"port": ports[0].Port}},
	})
}

// declaresPort reports whether any of the backend's containers has a port with that name.
func declaresPort(backend *snapshot.Backend, name string) bool {
	for _, workload := range backend.Workloads {
		for _, container := range slices.Concat(workload.Pod.Spec.InitContainers, workload.Pod.Spec.Containers) {
			for _, port := range container.Ports {
				if port.Name == name {
					return true
				}
			}
		}
	}
	return false
}
