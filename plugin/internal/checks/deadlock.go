package checks

import (
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

var deadlock = Check{
	Title: "every webhook's server can restart without it",
	needs: needs(snapshot.SourceConfigurations, snapshot.SourceNamespaces, snapshot.SourceServices, snapshot.SourceBackends),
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
		if match := in.Selects(w, workload.Pod); match.Answer > best.Answer {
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
	case match.Answer == webhooks.Yes:
		found.Add(finding.Finding{
			Code:     finding.SelfDeadlock,
			Severity: finding.Error,
			Subject:  w.Subject,
			Message:  fmt.Sprintf("it fails closed on its own Pods in %s, so once they are all down none can start", namespace),
			Fix:      excludeNamespace(in, w, namespace),
		})
	case match.Answer == webhooks.Maybe && len(w.Backend.Workloads) > 0:
		found.Add(finding.Finding{
			Code:     finding.SelfDeadlock,
			Severity: finding.Warning,
			Subject:  w.Subject,
			Message:  fmt.Sprintf("it fails closed on its own Pods in %s, unless they are kept out by its %s", namespace, match),
			Fix:      excludeNamespace(in, w, namespace),
		})
	case match.Answer == webhooks.Maybe:
		found.Add(finding.Finding{
			Code:     finding.NotChecked,
			Severity: finding.Skipped,
			Subject:  w.Subject,
			Message:  fmt.Sprintf("whether it holds back its own Pods depends on its %s, and they were not found", match),
			Fix:      "audit it together with its Namespace, Service and workload",
		})
	}
}

func reportCycles(in *input, gates []*snapshot.Webhook, found *finding.List) {
	// waitsOn[b] holds the webhooks, on other servers, that must answer before b's Pods can start.
	waitsOn := map[*snapshot.Backend][]*snapshot.Webhook{}
	for _, served := range gates {
		if _, done := waitsOn[served.Backend]; !done {
			waitsOn[served.Backend] = slices.DeleteFunc(slices.Clone(gates), func(w *snapshot.Webhook) bool {
				return w.Backend == served.Backend || holdsBack(in, w, served).Answer != webhooks.Yes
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
				found.Add(finding.Finding{
					Code:     finding.MutualDeadlock,
					Severity: finding.Error,
					Subject:  w.Subject,
					Message:  fmt.Sprintf("it fails closed on the Pods of %s, which its own Pods need, so after a common outage neither can start", other.ID()),
					Fix:      excludeNamespace(in, w, other.ClientConfig.Service.Namespace),
				})
				break
			}
			queue = append(queue, waitsOn[other.Backend]...)
		}
	}
}
