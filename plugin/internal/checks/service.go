package checks

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var service = Check{
	Title: "each webhook's Service and port exist",
	needs: needs(snapshot.SourceConfigurations, snapshot.SourceServices),
	run: func(in *input, found *finding.List) {
		var elsewhere []string
		for _, w := range in.Webhooks {
			if w.Backend == nil {
				continue
			}
			name := w.ClientConfig.Service.Namespace + "/" + w.ClientConfig.Service.Name
			switch {
			case w.Backend.Service == nil && in.Live:
				found.Add(finding.Finding{
					Code:     finding.ServiceMissing,
					Severity: unreachable(w),
					Subject:  w.Subject,
					Message:  fmt.Sprintf("Service %s does not exist, so %s", name, consequence(w)),
					Fix:      fmt.Sprintf("reinstall its server or, if that was removed for good, delete the leftover: kubectl delete %s %s", w.Configuration.GetKind(), w.Configuration.GetName()),
				})
			case w.Backend.Service == nil && slices.Contains(in.ServiceNamespaces, w.ClientConfig.Service.Namespace):
				found.Add(finding.Finding{
					Code:     finding.ServiceMissing,
					Severity: finding.Warning,
					Subject:  w.Subject,
					Message:  fmt.Sprintf("the input has other Services of that namespace, but not %s", name),
					Fix:      "correct clientConfig.service, or add the Service",
				})
			case w.Backend.Service == nil:
				elsewhere = append(elsewhere, name)
			case w.Backend.Service.Spec.Type != corev1.ServiceTypeExternalName:
				checkPort(in, w, name, found)
			}
		}
		if len(elsewhere) > 0 {
			found.Add(finding.Finding{
				Code:     finding.NotChecked,
				Severity: finding.Skipped,
				Subject:  finding.Subject{Object: "Services"},
				Message:  fmt.Sprintf("the input does not have %s", some(elsewhere)),
				Fix:      "audit the whole manifest, with -n for objects that name no namespace",
			})
		}
	},
}

func checkPort(in *input, w *snapshot.Webhook, name string, found *finding.List) {
	ports, port := w.Backend.Service.Spec.Ports, w.ServicePort()
	switch {
	case port == nil:
		fix := "make clientConfig.service.port one of the Service's ports"
		if len(ports) == 1 {
			fix = setField(in, w, fix, "clientConfig", map[string]map[string]int32{"service": {"port": ports[0].Port}})
		}
		found.Add(finding.Finding{
			Code:     finding.ServicePortMismatch,
			Severity: unreachable(w),
			Subject:  w.Subject,
			Message:  fmt.Sprintf("Service %s has no TCP port %d, so %s", name, *w.ClientConfig.Service.Port, consequence(w)),
			Fix:      fix,
		})
	case port.TargetPort.StrVal != "" && len(w.Backend.Workloads) > 0 && !declaresPort(w.Backend, port.TargetPort.StrVal):
		found.Add(finding.Finding{
			Code:     finding.ServicePortMismatch,
			Severity: unreachable(w),
			Subject:  w.Subject,
			Message:  fmt.Sprintf("Service %s sends port %d to %q, which its Pods do not have, so %s", name, port.Port, port.TargetPort.StrVal, consequence(w)),
			Fix:      "make the Service's targetPort one of its Pods' ports",
		})
	}
}

func declaresPort(b *snapshot.Backend, name string) bool {
	for _, w := range b.Workloads {
		for _, c := range slices.Concat(w.Pod.Spec.InitContainers, w.Pod.Spec.Containers) {
			if slices.ContainsFunc(c.Ports, func(port corev1.ContainerPort) bool { return port.Name == name }) {
				return true
			}
		}
	}
	return false
}
