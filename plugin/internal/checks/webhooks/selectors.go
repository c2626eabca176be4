package webhooks

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

var wildcardsCheck = checks.Check{
	Name:          "wildcards",
	Title:         "Wildcards in rules",
	Needs:         []cluster.Source{cluster.SourceConfigurations},
	WhyNoEvidence: noWebhooks,
	Run:           checks.ByCause(checkWildcards),
}

// checkWildcards finds the webhooks whose rules cover every resource of the core API group.
func checkWildcards(in *checks.Input) checks.Faults {
	var found checks.Faults
	for _, w := range in.Webhooks {
		if !hasWildcard(w) || checks.IsNeverCalled(w) {
			continue
		}
		isOptIn := w.Namespaces.OptIn() || w.Objects.OptIn()
		found.Add(checks.Fault{
			Code:     codes.WildcardRules,
			Severity: checks.WarningIf(w.FailsClosed() && !isOptIn),
			Webhook:  w,
			Cause:    "its rules cover every core resource, Events and Secrets included",
			Fix:      checks.Advise("list only the resources that the webhook needs"),
		})
	}
	return found
}

// hasWildcard reports whether a rule covers every core resource. A wildcard within a project's own API group
// does not count, because that is how operators work.
func hasWildcard(w *cluster.Webhook) bool {
	for _, rule := range w.Rules {
		coreGroup := slices.Contains(rule.APIGroups, "*") || slices.Contains(rule.APIGroups, "")
		allResources := slices.Contains(rule.Resources, "*") || slices.Contains(rule.Resources, "*/*")
		if coreGroup && allResources {
			return true
		}
	}
	return false
}

var neverMatchesCheck = checks.Check{
	Name:          "never-matches",
	Title:         "Selectors and rules",
	Needs:         []cluster.Source{cluster.SourceConfigurations},
	WhyNoEvidence: noWebhooks,
	Run:           checks.ByCause(checkNeverMatches),
}

// checkNeverMatches finds the webhooks whose rules, selectors or conditions match no request.
func checkNeverMatches(in *checks.Input) checks.Faults {
	var found checks.Faults
	for _, w := range in.Webhooks {
		cause, deliberate := checks.WhyNeverCalled(w)
		if cause == "" {
			continue
		}
		found.Add(checks.Fault{
			Code:     codes.NeverMatches,
			Severity: checks.WarningIf(!deliberate),
			Webhook:  w,
			Cause:    "it is never called: " + cause,
			Fix:      checks.Advise("correct that, unless the webhook is meant to be off"),
		})
	}
	return found
}

var excludedNamespacesCheck = checks.Check{
	Name:          "excluded-namespaces",
	Title:         "Namespaces that this chart leaves out",
	Needs:         []cluster.Source{cluster.SourceConfigurations},
	WhyNoEvidence: noChartService,
	Run:           checks.ByCause(checkExcludedNamespaces),
}

func callsChartService(w *cluster.Webhook) bool {
	return w.HasChartLabels() && w.ClientConfig.Service != nil
}

func noChartService(in *checks.Input) string {
	return checks.UnlessFound(slices.ContainsFunc(in.Webhooks, callsChartService), "no webhook of this chart has a Service")
}

// checkExcludedNamespaces finds a release that was rendered for one namespace and then moved to another.
// Kustomize does that: it rewrites the namespace of the webhook's Service, and not the one in its selector.
func checkExcludedNamespaces(in *checks.Input) checks.Faults {
	var found checks.Faults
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

		fault := checks.Fault{
			Code:     codes.WrongNamespaceExcluded,
			Severity: finding.Warning,
			Webhook:  w,
			Cause:    "its namespaceSelector does not exclude " + own + ", where its server runs",
			Fix: checks.Advise(fmt.Sprintf("render the chart for the namespace that it runs in: with Kustomize, "+
				"set namespace: %[1]s in the entry under helmCharts; otherwise set the value namespaceOverride to %[1]s", own)),
		}
		if slices.Contains(excluded, own) {
			fault.Cause = "its namespaceSelector was rendered for " + rendered + ", while its server runs in " + own
		}
		// The chart lists the kube- namespaces, then the one that it was rendered for, then webhook.excludeNamespaces.
		isSystem := func(namespace string) bool { return strings.HasPrefix(namespace, "kube-") }
		if others := slices.DeleteFunc(excluded, isSystem); len(others) > 0 {
			fault.Severity = finding.Error
			fault.Cause += fmt.Sprintf(", and excludes %[1]s, so agents in %[1]s start unprotected", others[0])
		}
		found.Add(fault)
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
