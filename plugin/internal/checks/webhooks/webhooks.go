// Package webhooks checks the configuration and the Service of every webhook, ours and other people's.
package webhooks

import (
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
)

// All has the checks that need no dry run.
var All = checks.Group{
	Name: "Webhooks",
	Checks: []checks.Check{
		deadlockCheck,
		controlPlaneCheck,
		conditionsCheck,
		wildcardsCheck,
		serviceCheck,
		endpointsCheck,
		serviceSelectorCheck,
		networkPolicyCheck,
		extensionsCheck,
		driftCheck,
		podUpdatesCheck,
		reinvocationCheck,
		overlapCheck,
		neverMatchesCheck,
		excludedNamespacesCheck,
		timeoutCheck,
		chainCheck,
		conformanceCheck,
	},
}

// Each function here is a whyNoEvidence that several checks share.

func noWebhooks(in *checks.Input) string {
	return checks.UnlessFound(len(in.Webhooks) > 0, "there is no admission webhook")
}

func noCallees(in *checks.Input) string {
	return checks.UnlessFound(len(in.Webhooks)+len(in.Extensions) > 0, "there is no webhook")
}

func noPodMutators(in *checks.Input) string {
	return checks.UnlessFound(len(PodMutators(in)) > 0, "no webhook changes Pods")
}

func hasService(w *cluster.Webhook) bool {
	return w.Backend != nil
}

func noServices(in *checks.Input) string {
	return checks.UnlessFound(slices.ContainsFunc(in.Callees(), hasService), "no webhook has a Service")
}

func hasWorkloads(w *cluster.Webhook) bool {
	return w.Backend != nil && len(w.Backend.Workloads) > 0
}

func noServerPods(in *checks.Input) string {
	return checks.UnlessFound(slices.ContainsFunc(in.Callees(), hasWorkloads), "no webhook has a Service with known Pods")
}
