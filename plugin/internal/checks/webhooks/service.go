package webhooks

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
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
