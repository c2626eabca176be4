package explain

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

var verdictForAnswer = map[webhooks.Answer]Verdict{
	webhooks.Yes:   Pass,
	webhooks.Maybe: Unknown,
	webhooks.No:    Stop,
}

// explainSelectors adds the API server's steps, and reports whether it may call our webhook for the Pod.
func (e *explainer) explainSelectors() bool {
	pod := e.workload.Pod
	webhook := e.snapshot.InstalledWebhookFor(pod)
	if webhook == nil {
		e.addStep("webhook", Unknown, "its MutatingWebhookConfiguration was not found")
		return false
	}

	e.explainSelector("namespaceSelector", webhook.Namespaces, e.snapshot.NamespaceLabels(e.workload.Namespace))
	e.explainSelector("objectSelector", webhook.Objects, webhooks.Labels{Set: pod.Labels})

	const conditionsField = "matchConditions"
	match := e.snapshot.Selects(webhook, pod)
	if match.Field == conditionsField {
		e.addStep(conditionsField, verdictForAnswer[match.Answer], match.String())
	} else if match.Answer == webhooks.Yes && len(webhook.MatchConditions) > 0 {
		e.addStep(conditionsField, Pass, "all hold")
	}
	return match.Answer != webhooks.No
}

func (e *explainer) explainSelector(field string, selector webhooks.Selector, labels webhooks.Labels) {
	answer, requirement := selector.Match(labels)
	if answer == webhooks.Yes {
		e.addStep(field, Pass, "matches "+selector.String())
		return
	}
	e.addStep(field, verdictForAnswer[answer], "needs "+requirement)
}

// mutatingWebhooksFor describes each mutating webhook that the Pod may reach, in call order.
func mutatingWebhooksFor(s *snapshot.Snapshot, pod *corev1.Pod) []string {
	descriptions := []string{}
	for _, webhook := range s.Webhooks {
		if !webhook.Mutating() {
			continue
		}
		match := s.Selects(webhook, pod)
		if match.Answer == webhooks.No {
			continue
		}
		description := fmt.Sprintf("%s (%s, reinvocation %s)",
			webhook.ID(), *webhook.FailurePolicy, *webhook.ReinvocationPolicy)
		if match.Answer == webhooks.Maybe {
			description += ", subject to its " + match.String()
		}
		descriptions = append(descriptions, description)
	}
	return descriptions
}
