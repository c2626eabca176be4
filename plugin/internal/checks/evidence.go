package checks

import (
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
)

// Each function here is a whyNoEvidence that several checks share.

// unlessFound returns the reason if there was nothing to look at.
func unlessFound(found bool, reason string) string {
	if found {
		return ""
	}
	return reason
}

func noWebhooks(in *input) string {
	return unlessFound(len(in.Webhooks) > 0, "there is no admission webhook")
}

func noCallees(in *input) string {
	return unlessFound(len(in.Webhooks)+len(in.Extensions) > 0, "there is no webhook")
}

func noPodMutators(in *input) string {
	return unlessFound(len(in.podMutators()) > 0, "no webhook changes Pods")
}

func hasService(w *cluster.Webhook) bool {
	return w.Backend != nil
}

func noServices(in *input) string {
	return unlessFound(slices.ContainsFunc(in.Callees(), hasService), "no webhook has a Service")
}

func hasWorkloads(w *cluster.Webhook) bool {
	return w.Backend != nil && len(w.Backend.Workloads) > 0
}

func noServerPods(in *input) string {
	return unlessFound(slices.ContainsFunc(in.Callees(), hasWorkloads), "no webhook has a Service with known Pods")
}

func noSidecars(in *input) string {
	return unlessFound(len(in.agentsWithSidecars()) > 0, "no agent gets sidecars")
}

// extensionSources are what a check of every server reads, besides the webhook configurations.
var extensionSources = []cluster.Source{cluster.SourceConversions, cluster.SourceAPIServices}
