package webhooks

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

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
