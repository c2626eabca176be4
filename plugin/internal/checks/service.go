package checks

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var serviceCheck = Check{
	Name:          "services",
	Title:         "Services and ports",
	needs:         []cluster.Source{cluster.SourceConfigurations, cluster.SourceServices},
	alsoReads:     extensionSources,
	whyNoEvidence: noServices,
	run:           checkServices,
}

// checkServices finds the webhooks whose Service is missing, or has no port that leads to its Pods.
func checkServices(in *input) finding.List {
	var faults webhookFaults
	var notInInput []string
	for _, w := range in.Callees() {
		if w.Backend == nil {
			continue
		}
		switch {
		case w.Backend.Service != nil:
			faults.add(servicePortFaults(in, w)...)
		case in.Live:
			faults.add(webhookFault{
				code:       codes.ServiceMissing,
				severity:   severityIfUnreachable(w),
				webhook:    w,
				cause:      "Service " + serviceName(w) + " does not exist",
				failsCalls: true,
				culprit:    serviceSubject(w),
				fix:        deleteLeftoversFix("reinstall its server"),
			})
		case slices.Contains(in.ServiceNamespaces, w.ClientConfig.Service.Namespace):
			faults.add(webhookFault{
				code:     codes.ServiceMissing,
				severity: finding.Warning,
				webhook:  w,
				cause:    "the input has other Services of that namespace, but not " + serviceName(w),
				fix:      advise("correct clientConfig.service, or add the Service"),
			})
		default:
			notInInput = append(notInInput, serviceName(w))
		}
	}

	found := in.mergeByCause(faults)
	if len(notInInput) > 0 {
		found.Add(notChecked(finding.Subject{Object: "Services"},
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

func servicePortFaults(in *input, w *cluster.Webhook) webhookFaults {
	// The API server calls an ExternalName Service's host directly, whatever ports it lists.
	if w.Backend.Service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	port := w.ServicePort()
	if port == nil {
		return webhookFaults{{
			code:       codes.ServicePortMismatch,
			severity:   severityIfUnreachable(w),
			webhook:    w,
			cause:      fmt.Sprintf("Service %s has no TCP port %d", serviceName(w), *w.ClientConfig.Service.Port),
			failsCalls: true,
			fix:        servicePortFix(in, w),
		}}
	}
	return targetPortFaults(w, port)
}

// servicePortFix has a command only if the Service has one port, which must be the one that was meant.
func servicePortFix(in *input, w *cluster.Webhook) fixFunc {
	const advice = "make clientConfig.service.port one of the Service's ports"
	ports := w.Backend.Service.Spec.Ports
	if len(ports) != 1 || !in.Live {
		return advise(advice)
	}
	return func(affected []*cluster.Webhook) finding.Remedy {
		return finding.Remedy{
			Advice:  advice + ", in its chart or manifest. For now",
			Command: clientConfigCommand(affected, "service", map[string]int32{"port": ports[0].Port}),
		}
	}
}
