package checks

import (
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

var deadlock = Check{
	Title: "every webhook's server can restart without it",
	needs: needs(snapshot.Configurations, snapshot.Namespaces, snapshot.Services, snapshot.Backends),
	run: func(in *input, found *finding.List) {
		var gates []*snapshot.Webhook
		for _, w := range in.Webhooks {
			if w.Backend != nil && w.FailsClosed() && coversPods(w) {
				gates = append(gates, w)
				reportSelfDeadlock(in, w, found)
			}
		}
		reportCycles(in, gates, found)
	},
}

// holdsBack is whether w is called for the Pods of the server behind another webhook, or itself.
func holdsBack(in *input, w, served *snapshot.Webhook) (best webhooks.Match) {
	for _, workload := range served.Backend.Workloads {
		if match := in.Selects(w, workload.Pod); match.Verdict > best.Verdict {
			best = match
		}
	}
	service := served.Backend.Service
	if len(served.Backend.Workloads) > 0 || service != nil && len(service.Spec.Selector) == 0 {
		return best
	}
	pod := plainPod(served.ClientConfig.Service.Namespace)
	if pod.Labels = nil; service != nil {
		pod.Labels = service.Spec.Selector
	}
	request := webhooks.CreatePod(pod, in.NamespaceLabels(pod.Namespace))
	request.PartialLabels = true
	return w.Match(request)
}

func reportSelfDeadlock(in *input, w *snapshot.Webhook, found *finding.List) {
	namespace := w.ClientConfig.Service.Namespace
	switch match := holdsBack(in, w, w); {
	case match.Verdict == webhooks.Yes:
		found.Add(finding.SelfDeadlock, finding.Error, w.Subject, excludeNamespace(in, w, namespace),
			"it fails closed on its own Pods in %s, so once they are all down none can start", namespace)
	case match.Verdict == webhooks.Maybe && len(w.Backend.Workloads) > 0:
		found.Add(finding.SelfDeadlock, finding.Warning, w.Subject, excludeNamespace(in, w, namespace),
			"it fails closed on its own Pods in %s, unless they are kept out by its %s", namespace, match)
	case match.Verdict == webhooks.Maybe:
		found.Add(finding.NotChecked, finding.Skipped, w.Subject, "audit it together with its Namespace, Service and workload",
			"whether it holds back its own Pods depends on its %s, and they were not found", match)
	}
}

func reportCycles(in *input, gates []*snapshot.Webhook, found *finding.List) {
	// waitsOn[b] holds the webhooks, on other servers, that must answer before b's Pods can start.
	waitsOn := map[*snapshot.Backend][]*snapshot.Webhook{}
	for _, served := range gates {
		if _, done := waitsOn[served.Backend]; !done {
			waitsOn[served.Backend] = slices.DeleteFunc(slices.Clone(gates), func(w *snapshot.Webhook) bool {
				return w.Backend == served.Backend || holdsBack(in, w, served).Verdict != webhooks.Yes
			})
		}
	}
	for _, w := range gates {
		// Walk outwards from w's server, until a server is met that waits on w.
		queue, seen := slices.Clone(waitsOn[w.Backend]), map[*snapshot.Backend]bool{w.Backend: true}
		for ; len(queue) > 0; queue = queue[1:] {
			other := queue[0]
			if seen[other.Backend] {
				continue
			}
			seen[other.Backend] = true
			if slices.Contains(waitsOn[other.Backend], w) {
				found.Add(finding.MutualDeadlock, finding.Error, w.Subject, excludeNamespace(in, w, other.ClientConfig.Service.Namespace),
					"it fails closed on the Pods of %s, which its own Pods need, so after a common outage neither can start", other.ID())
				break
			}
			queue = append(queue, waitsOn[other.Backend]...)
		}
	}
}
