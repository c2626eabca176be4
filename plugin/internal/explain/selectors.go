package explain

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

// The steps whose detail quotes a label selector.
const (
	namespaceSelectorStep = "namespaceSelector"
	objectSelectorStep    = "objectSelector"
)

var verdictForAnswer = map[webhooks.Answer]Verdict{
	webhooks.Yes:   Pass,
	webhooks.Maybe: Unknown,
	webhooks.No:    Stop,
}

// explainSelectors adds the API server's steps, and reports whether it may call our webhook for the Pod.
func (e *explainer) explainSelectors() bool {
	pod := e.workload.Pod
	webhook := e.fleet.InstalledWebhookFor(pod)
	if webhook == nil && e.fleet.Unread[cluster.SourceConfigurations] != nil {
		e.addStep("webhook", Unknown, "the webhook configurations could not be read")
		return false
	}
	if webhook == nil {
		e.addStep("webhook", Unknown, "its MutatingWebhookConfiguration was not found")
		return false
	}

	e.explainSelector(namespaceSelectorStep, webhook.Namespaces, e.fleet.NamespaceLabels(e.workload.Namespace))
	e.explainSelector(objectSelectorStep, webhook.Objects, webhooks.Labels{Set: pod.Labels})

	const conditionsField = "matchConditions"
	match := e.fleet.Selects(webhook, pod)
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

// webhooksFor describes each webhook that the Pod may reach, in call order.
func webhooksFor(s *cluster.Snapshot, pod *corev1.Pod) (mutating, validating []string) {
	// JSON shows these as [], not null.
	mutating = []string{}
	validating = []string{}

	for _, webhook := range s.Webhooks {
		match := s.Selects(webhook, pod)
		if match.Answer == webhooks.No {
			continue
		}
		proviso := ""
		if match.Answer == webhooks.Maybe {
			proviso = ", subject to its " + match.String()
		}

		if webhook.Mutating() {
			mutating = append(mutating, fmt.Sprintf("%s (%s, reinvocation %s)%s",
				webhook.ID(), *webhook.FailurePolicy, *webhook.ReinvocationPolicy, proviso))
		} else {
			validating = append(validating, fmt.Sprintf("%s (%s)%s", webhook.ID(), *webhook.FailurePolicy, proviso))
		}
	}
	return mutating, validating
}
