package checks

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

var excludedNamespacesCheck = Check{
	Name:          "excluded-namespaces",
	Title:         "Namespaces that this chart leaves out",
	needs:         []cluster.Source{cluster.SourceConfigurations},
	whyNoEvidence: noChartService,
	run:           byCause(checkExcludedNamespaces),
}

func callsChartService(w *cluster.Webhook) bool {
	return w.HasChartLabels() && w.ClientConfig.Service != nil
}

func noChartService(in *input) string {
	return unlessFound(slices.ContainsFunc(in.Webhooks, callsChartService), "no webhook of this chart has a Service")
}

// checkExcludedNamespaces finds a release that was rendered for one namespace and then moved to another.
// Kustomize does that: it rewrites the namespace of the webhook's Service, and not the one in its selector.
func checkExcludedNamespaces(in *input) webhookFaults {
	var found webhookFaults
	for _, w := range in.Webhooks {
		if !callsChartService(w) {
			continue
		}
		own := w.ClientConfig.Service.Namespace
		excluded := namespacesExcludedByName(w)
		rendered := renderedNamespace(w)
		// The chart may have been moved to a namespace that it excludes for another reason.
		excludesFormer := rendered != own && slices.Contains(excluded, rendered)
		if len(excluded) == 0 || slices.Contains(excluded, own) && !excludesFormer {
			continue
		}

		fault := webhookFault{
			code:     codes.WrongNamespaceExcluded,
			severity: finding.Warning,
			webhook:  w,
			cause:    "its namespaceSelector does not exclude " + own + ", where its server runs",
			fix: advise(fmt.Sprintf("render the chart for the namespace that it runs in: with Kustomize, "+
				"set namespace: %[1]s in the entry under helmCharts; otherwise set the value namespaceOverride to %[1]s", own)),
		}
		if slices.Contains(excluded, own) {
			fault.cause = "its namespaceSelector was rendered for " + rendered + ", while its server runs in " + own
		}
		// The chart lists the kube- namespaces, then the one that it was rendered for, then webhook.excludeNamespaces.
		isSystem := func(namespace string) bool { return strings.HasPrefix(namespace, "kube-") }
		if others := slices.DeleteFunc(excluded, isSystem); len(others) > 0 {
			fault.severity = finding.Error
			fault.cause += fmt.Sprintf(", and excludes %[1]s, so agents in %[1]s start unprotected", others[0])
		}
		found.add(fault)
	}
	return found
}

// renderedNamespace reads an annotation that Kustomize leaves as it is. It is empty without the built-in CA.
func renderedNamespace(w *cluster.Webhook) string {
	namespace, _, _ := strings.Cut(w.Configuration.GetAnnotations()[names.CASecretAnnotation], "/")
	return namespace
}

// namespacesExcludedByName keeps the order in which the selector lists them.
func namespacesExcludedByName(w *cluster.Webhook) []string {
	if w.NamespaceSelector == nil {
		return nil
	}
	var excluded []string
	for _, requirement := range w.NamespaceSelector.MatchExpressions {
		if requirement.Key == corev1.LabelMetadataName && requirement.Operator == metav1.LabelSelectorOpNotIn {
			excluded = append(excluded, requirement.Values...)
		}
	}
	return excluded
}
