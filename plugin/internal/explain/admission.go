package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

// gateCodes are the reasons for a skip that a feature gate decides. The Pod decides the others.
var gateCodes = []codes.Code{codes.InjectionDisabled, codes.ToolsDisabled}

// explainAdmission follows a new Pod through the engine.
func (e *explainer) explainAdmission(agent *agents.Agent, webhookIsCalled bool) {
	if agent.IsSkippedFor(codes.ToolsDisabled) {
		// The objectSelector leaves tools out only because the gate is off.
		e.Steps = slices.DeleteFunc(e.Steps, func(step Step) bool { return step.Name == objectSelectorStep })
	}
	e.explainGatesAndLabels(agent.Result)
	e.explainOwnerChain(agent.Request.Workload)
	e.explainRuntime(agent)
	e.Findings.Add(e.fleet.RossoctlDisabled(e.workload.Pod, agent.Request.Workload, e.workload.Subject())...)
	if !webhookIsCalled {
		if e.fleet.Unread[cluster.SourceConfigurations] == nil {
			e.Outcome = inject.Skipped
		}
		return
	}
	e.Outcome = agent.Outcome
	if agent.Outcome != inject.Skipped {
		e.Settings = e.fleet.Injector.Explain(agent.Request)
		e.explainSidecars(agent.Result)
		e.explainPodSecurity(agent)
	}
}

// explainGatesAndLabels adds the two steps at which the engine may skip the Pod.
func (e *explainer) explainGatesAndLabels(result inject.Result) {
	gates := Step{Name: "gates", Verdict: Pass, Detail: "injection is on"}
	labels := Step{Name: "labels", Verdict: Pass, Detail: e.describeTypeLabels()}

	if result.Outcome == inject.Skipped {
		reason := result.Reasons[0]
		stopped := &labels
		if slices.Contains(gateCodes, reason.Code) {
			stopped = &gates
		}
		stopped.Verdict = Stop
		stopped.Detail = reason.String()
	}
	e.Steps = append(e.Steps, gates, labels)
}

// describeTypeLabels gives the value of each type label that the Pod has and the server reads.
func (e *explainer) describeTypeLabels() string {
	var descriptions []string
	for _, platform := range workloads.AllNames {
		value := e.workload.Pod.Labels[platform.TypeLabel]
		isRead := platform == workloads.KagentiNames || e.fleet.ReadsRossoctlNames()
		if value != "" && isRead {
			descriptions = append(descriptions, platform.TypeLabel+" is "+value)
		}
	}
	return cmp.Or(strings.Join(descriptions, ", "), names.TypeLabel+" is not set")
}

// explainOwnerChain lists the owners from the lowest to the top controller.
func (e *explainer) explainOwnerChain(owners owner.Workload) {
	var names []string
	for _, link := range slices.Backward(owners.Chain) {
		names = append(names, link.String())
	}
	e.addStep("owner chain", Info, strings.Join(names, " -> "))
}

// explainRuntime says which AgentRuntime applies to the Pod.
func (e *explainer) explainRuntime(agent *agents.Agent) {
	const step = "AgentRuntime"
	if e.fleet.Unread[cluster.SourceRuntimes] != nil {
		e.addStep(step, Unknown, "they could not be read")
		return
	}
	detail := describeRuntime(agent.Request) + e.describeUnwatchedRuntimes(agent.Request.Workload)
	if agent.Status.AgentRuntime == "" {
		detail += describeSimilarTargets(e.fleet.Runtimes, agent.Key)
	}
	e.addStep(step, Info, detail)
}

// describeRuntime names the AgentRuntime of the highest owner that has one.
// It does not read the result, which names none for a Pod that is skipped or refused.
func describeRuntime(request inject.Request) string {
	for _, link := range request.Workload.Chain {
		candidates := request.Runtimes(link)
		if len(candidates) > 0 {
			return owner.Oldest(candidates).Name + ", which targets " + link.String()
		}
	}
	return "none targets it, so the defaults apply"
}

// describeUnwatchedRuntimes names Rossoctl's AgentRuntimes for these owners, while the server does not read them.
func (e *explainer) describeUnwatchedRuntimes(owners owner.Workload) string {
	if e.fleet.ReadsRossoctlNames() {
		return ""
	}
	var description strings.Builder
	for _, link := range owners.Chain {
		target := workloads.Key{Namespace: e.workload.Namespace, Link: link}
		for _, runtime := range e.fleet.Runtimes.Under(workloads.RossoctlNames, target) {
			fmt.Fprintf(&description, "; %s of %s is not read without rossoctl.enabled",
				runtime.Name, workloads.RossoctlNames.RuntimeGroup)
		}
	}
	return description.String()
}

// describeSimilarTargets points out the AgentRuntimes that target another object with the
// workload's name, because a wrong kind or apiVersion in targetRef is easy to overlook.
func describeSimilarTargets(runtimes workloads.Runtimes, workload workloads.Key) string {
	var description strings.Builder
	for target, candidates := range runtimes {
		if target.Name == workload.Name && target != workload {
			runtime := owner.Oldest(candidates)
			fmt.Fprintf(&description, "; %s targets %s in API group %q", runtime.Name, target.Link, target.Group)
		}
	}
	return description.String()
}

// explainSidecars says which sidecars the Pod gets, and reports the engine's refusals and warnings.
func (e *explainer) explainSidecars(result inject.Result) {
	e.Findings.Add(finding.FromResult(result, e.workload.Subject())...)
	if result.Outcome == inject.Refused {
		e.addStep("sidecars", Stop, "the Pod cannot have them")
		return
	}
	sidecars := strings.Join(result.Status.Sidecars, ", ")
	e.addStep("sidecars", Pass, cmp.Or(sidecars, "none"))
}

func (e *explainer) explainPodSecurity(agent *agents.Agent) {
	if agent.PodSecurity == "" {
		return
	}
	e.Outcome = inject.Refused
	e.addStep("Pod Security", Stop, "the namespace enforces "+e.fleet.Namespaces[agent.Namespace][agents.EnforceLabel])
	e.Findings.Add(finding.New(codes.PodSecurity, e.workload.Subject(), agent.PodSecurity).WithFix(agent.PodSecurityFix()))
}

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
