package install

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/chart"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	webhookchecks "github.com/kagenti/kagenti-webhook/plugin/internal/checks/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var otherInjectorsCheck = checks.Check{
	Name:      "other-injectors",
	Title:     "Other AuthBridge injectors",
	Needs:     []cluster.Source{cluster.SourceInstalls, cluster.SourceConfigurations},
	AlsoReads: []cluster.Source{cluster.SourceOperatorGates},
	Run:       checkOtherInjectors,
}

// checkOtherInjectors finds other webhooks that inject AuthBridge into the same Pods as ours, or would once
// ours is installed.
func checkOtherInjectors(in *checks.Input) finding.List {
	var found finding.List
	for _, w := range in.Webhooks {
		if w.InjectorKind() == cluster.NotAnInjector || w.InjectionIsOff || checks.IsNeverCalled(w) {
			continue
		}
		// Both webhooks of another release are one injector.
		first := in.WebhooksOfInjector(w)[0]
		if first == w || len(otherInjectorFindings(in, first)) == 0 {
			found.Add(otherInjectorFindings(in, w)...)
		}
	}
	return found
}

func otherInjectorFindings(in *checks.Input, w *cluster.Webhook) finding.List {
	ours := in.InstalledWebhooks()
	kind := w.InjectorKind()
	f := finding.Finding{Code: codes.OtherInjector, Subject: w.Subject, Fix: turnOffInjectorFix(w)}

	// While our rossoctl names are off, only a Pod with both type labels would reach both injectors.
	usesOtherNames := kind == cluster.RossoctlOperator && len(ours) == 1

	switch {
	case len(ours) == 0:
		f.Severity = finding.Warning
		f.Message = injectorNames[kind] + " injects AuthBridge already, and would compete with this chart"
	case webhookchecks.InSameConfiguration(w, ours[0]) || !intersectsAny(w, ours):
		return nil
	case usesOtherNames && !selectSameAgent(in, w, ours[0]):
		f.Severity = finding.Info
		f.Message = injectorNames[kind] + " injects the Pods labelled " + workloads.RossoctlNames.TypeLabel +
			", and would compete with this chart if rossoctl.enabled were true"
		f.Fix = "none is needed while rossoctl.enabled is off. Before you turn it on, " + f.Fix
	default:
		f.Severity = finding.Error
		f.Message = injectorNames[kind] + " also injects AuthBridge, so call order decides " +
			"whose settings a Pod gets, or whether it is refused"
	}
	return finding.List{f}
}

// injectorNames are the subjects of the messages.
var injectorNames = map[cluster.InjectorKind]string{
	cluster.UnknownInjector:  "it",
	cluster.ThisChart:        "another release of this chart",
	cluster.EarlierWebhook:   "the earlier webhook",
	cluster.KagentiOperator:  "Kagenti's operator",
	cluster.RossoctlOperator: "Rossoctl's operator",
}

// These values of the platform's chart stop the operator's injector, and keep its client registration.
// Its featureGates.globalEnabled would stop both, and webhook.enable alone would crash it.
const (
	kagentiOperatorValues = "kagenti-operator-chart.featureGates.envoyProxy=false and " +
		"kagenti-operator-chart.featureGates.spiffeHelper=false, " +
		"and leave its globalEnabled and clientRegistration true"
	rossoctlOperatorValues = "operator-chart.webhook.enable=false and " +
		`operator-chart.controllerManager.container.env.ENABLE_WEBHOOKS="false", ` +
		"and remove --webhook-cert-path from operator-chart.controllerManager.container.args. " +
		"Agents are still registered, but tools are not, and AgentCards are not validated"

	useOperatorCredentials = ". In this chart, set defaults.auth.operatorCredentials=true, " +
		"so that Pods mount the Secret that the operator makes"
)

func turnOffInjectorFix(w *cluster.Webhook) string {
	switch w.InjectorKind() {
	case cluster.KagentiOperator:
		return "in the platform's chart, set " + kagentiOperatorValues + useOperatorCredentials
	case cluster.RossoctlOperator:
		return "in the platform's chart, set " + rossoctlOperatorValues + useOperatorCredentials
	case cluster.ThisChart:
		return "give each release its own namespaces with webhook.namespaceSelector, or uninstall one of the two"
	case cluster.EarlierWebhook:
		return "do not uninstall it, which would delete its whole namespace. Upgrade its release to this chart in place: " +
			chart.ManualURL("install.md#from-the-earlier-chart")
	default:
		return "turn it off in the chart that installed it, which is the earlier webhook's, " +
			"kagenti-operator's or a second release of this chart"
	}
}

// intersectsAny reports whether some labels satisfy the selectors of both w and one of the others.
func intersectsAny(w *cluster.Webhook, others []*cluster.Webhook) bool {
	return slices.ContainsFunc(others, func(other *cluster.Webhook) bool {
		namespaces := slices.Concat(w.Namespaces, other.Namespaces)
		objects := slices.Concat(w.Objects, other.Objects)
		return namespaces.Satisfiable() && objects.Satisfiable()
	})
}

// selectSameAgent reports whether both webhooks select one of the cluster's agent Pods or templates.
func selectSameAgent(in *checks.Input, a, b *cluster.Webhook) bool {
	pods := slices.Clone(in.Pods)
	for _, workload := range in.Workloads {
		pods = append(pods, workload.Pod)
	}
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return in.Selects(a, pod).Answer != webhooks.No && in.Selects(b, pod).Answer != webhooks.No
	})
}
