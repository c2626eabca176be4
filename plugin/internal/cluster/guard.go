package cluster

import (
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// readGuard finds out whether agent Pods are denied, or start unprotected, while the install has no webhook.
func (r *reader) readGuard() {
	if r.Install.Webhook != nil {
		return
	}
	var denying []string
	ofRelease := labels.Merge(chartLabels, labels.Set{instanceLabel: r.Install.Name})
	bindings := query{source: SourceGuard, namespaces: allNamespaces, labelSelector: ofRelease.String()}
	emptyList := new(registrationv1.ValidatingAdmissionPolicyBindingList)
	forEach(r, emptyList, bindings, func(binding *registrationv1.ValidatingAdmissionPolicyBinding) {
		// These two protect running Pods. They exist without guard.enabled, and stop no new Pod.
		locksPods := strings.HasSuffix(binding.Name, "-proxy-config") || strings.HasSuffix(binding.Name, "-proxy-binding")
		if slices.Contains(binding.Spec.ValidationActions, registrationv1.Deny) && !locksPods {
			denying = append(denying, binding.Name)
		}
	})

	requiresProxy := func(binding string) bool { return strings.HasSuffix(binding, "-proxy") }
	if slices.ContainsFunc(denying, requiresProxy) {
		r.DenyingGuard = denying
	}
}
