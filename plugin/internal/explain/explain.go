// Package explain retraces, step by step, why one Pod or workload is or is not injected.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// Verdict is how one step bears on injection.
type Verdict string

// The verdicts.
const (
	Pass    Verdict = "pass"
	Stop    Verdict = "stop"
	Info    Verdict = "info"
	Unknown Verdict = "unknown"
)

// Step is one decision on the way.
type Step struct {
	Step    string  `json:"step"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
}

// Explanation is the JSON output.
type Explanation struct {
	Target string `json:"target"`
	Object string `json:"object"`
	// Outcome is what happens to a Pod made now.
	Outcome  inject.Outcome   `json:"outcome"`
	Steps    []Step           `json:"steps"`
	Settings []inject.Setting `json:"settings"`
	// Webhooks are the mutating ones that the Pod reaches, ours too, in call order.
	Webhooks []string     `json:"webhooks"`
	Findings finding.List `json:"findings"`
}

func (e *Explanation) add(step string, verdict Verdict, detail string, args ...any) {
	e.Steps = append(e.Steps, Step{step, verdict, fmt.Sprintf(detail, args...)})
}

// Run is pure. The snapshot must have an install and the agents of the workload's namespace.
func Run(s *snapshot.Snapshot, w *workloads.Workload, version string) (*Explanation, error) {
	e := &Explanation{Object: w.Subject().Object, Outcome: inject.Outcome(Unknown), Settings: []inject.Setting{}, Webhooks: []string{}}
	for source := range s.Unread {
		e.Findings = append(e.Findings, s.Skipped(source))
	}
	e.Findings = append(e.Findings, w.Mislabelled()...)
	called := e.explainSelectors(s, w)
	e.listWebhooks(s, w)
	if s.Engine.Injector == nil {
		e.add("engine", Unknown, "the server's configuration could not be read")
		return e, nil
	}
	admission, err := s.Engine.AdmitWorkload(w)
	if err != nil {
		return nil, err
	}
	e.explainSwitches(w, admission)
	e.explainOwners(s, admission)
	if e.Outcome = admission.Outcome; !called {
		e.Outcome = inject.Skipped
	}
	if e.Outcome != inject.Skipped {
		e.Settings = s.Engine.Injector.Explain(admission.Request)
		e.explainFitness(w, admission)
		if err := e.explainOtherGates(s, w, admission); err != nil {
			return nil, err
		}
	}
	if called {
		return e, e.explainRunning(s, w, s.Install.Version == version)
	}
	return e, nil
}

func (e *Explanation) explainSelectors(s *snapshot.Snapshot, w *workloads.Workload) (called bool) {
	if s.Install == nil || s.Install.Webhook == nil {
		e.add("webhook", Unknown, "its MutatingWebhookConfiguration was not found")
		return false
	}
	ours := s.Install.Webhook
	verdicts := map[webhooks.Answer]Verdict{webhooks.Yes: Pass, webhooks.Maybe: Unknown, webhooks.No: Stop}
	selector := func(name string, selector webhooks.Selector, labels webhooks.Labels) {
		if verdict, clause := selector.Match(labels); verdict == webhooks.Yes {
			e.add(name, Pass, "matches %s", selector)
		} else {
			e.add(name, verdicts[verdict], "needs %s", clause)
		}
	}
	selector("namespaceSelector", ours.Namespaces, s.NamespaceLabels(w.Namespace))
	selector("objectSelector", ours.Objects, webhooks.Labels{Set: w.Pod.Labels})
	match := s.Selects(ours, w.Pod)
	if match.Field == "matchConditions" {
		e.add(match.Field, verdicts[match.Answer], "%s", match)
	} else if match.Answer == webhooks.Yes && len(ours.MatchConditions) > 0 {
		e.add("matchConditions", Pass, "all hold")
	}
	return match.Answer != webhooks.No
}

func (e *Explanation) listWebhooks(s *snapshot.Snapshot, w *workloads.Workload) {
	for _, other := range s.Webhooks {
		if match := s.Selects(other, w.Pod); other.Mutating() && match.Answer != webhooks.No {
			line := fmt.Sprintf("%s (%s, reinvocation %s)", other.ID(), *other.FailurePolicy, *other.ReinvocationPolicy)
			if match.Answer == webhooks.Maybe {
				line += ", subject to its " + match.String()
			}
			e.Webhooks = append(e.Webhooks, line)
		}
	}
}

// closedGates are the skips that a feature gate decides. The Pod decides the others.
var closedGates = []inject.Code{"injection-disabled", "tools-disabled"}

func (e *Explanation) explainSwitches(w *workloads.Workload, a workloads.Admission) {
	steps := map[bool]Step{
		true:  {"gates", Pass, "injection is on"},
		false: {"labels", Pass, workloads.TypeLabel + " is " + cmp.Or(w.Pod.Labels[workloads.TypeLabel], "not set")},
	}
	if a.Outcome == inject.Skipped {
		isGate := slices.Contains(closedGates, a.Reasons[0].Code)
		steps[isGate] = Step{steps[isGate].Step, Stop, a.Reasons[0].String()}
	}
	e.Steps = append(e.Steps, steps[true], steps[false])
}

func (e *Explanation) explainOwners(s *snapshot.Snapshot, a workloads.Admission) {
	var links []string
	runtime := "none targets it, so the defaults apply"
	for _, link := range slices.Backward(a.Request.Workload.Chain) {
		links = append(links, link.String())
		if claims := a.Request.Runtimes(link); len(claims) > 0 {
			runtime = cmp.Or(a.Status.AgentRuntime, claims[0].Name) + ", which targets " + link.String()
		}
	}
	for target, claims := range s.Engine.Runtimes {
		if top := a.Workload(); a.Status.AgentRuntime == "" && target.Name == top.Name && target != top {
			runtime += fmt.Sprintf("; %s targets %s in API group %q", claims[0].Name, target.Link, target.Group)
		}
	}
	e.add("owner chain", Info, "%s", strings.Join(links, " -> "))
	if s.Unread[snapshot.SourceRuntimes] != nil {
		e.add("AgentRuntime", Unknown, "they could not be read")
	} else {
		e.add("AgentRuntime", Info, "%s", runtime)
	}
}

func (e *Explanation) explainFitness(w *workloads.Workload, a workloads.Admission) {
	if a.Outcome == inject.Refused {
		e.add("sidecars", Stop, "the Pod cannot have them")
	} else {
		e.add("sidecars", Pass, "%s", cmp.Or(strings.Join(a.Status.Sidecars, ", "), "none"))
	}
	for severity, notices := range map[finding.Severity][]inject.Notice{finding.Error: a.Reasons, finding.Warning: a.Warnings} {
		for _, notice := range notices {
			e.Findings.Add(finding.Finding{
				Code:     finding.Code(notice.Code),
				Severity: severity,
				Subject:  w.Subject(),
				Message:  notice.Cause,
				Fix:      notice.Fix,
			})
		}
	}
}

// explainOtherGates covers what can turn a Pod away after we have injected it.
func (e *Explanation) explainOtherGates(s *snapshot.Snapshot, w *workloads.Workload, a workloads.Admission) error {
	_, pod, err := a.Admitted()
	if err != nil || a.Outcome == inject.Refused {
		return err
	}
	if violations := workloads.PodSecurityViolations(s.Namespaces[w.Namespace], pod); violations != "" {
		e.Outcome = inject.Refused
		e.add("Pod Security", Stop, "the namespace enforces %s", s.Namespaces[w.Namespace][workloads.EnforceLabel])
		e.Findings.Add(finding.Finding{
			Code:     finding.PodSecurity,
			Severity: finding.Error,
			Subject:  w.Subject(),
			Message:  violations,
			Fix:      "meet that level, or lower it on the Namespace; proxy-init needs privileged",
		})
	} else if rejection := w.Rejection(); len(rejection) > 0 {
		e.add("its controller", Stop, "it cannot create Pods")
		e.Findings = append(e.Findings, rejection...)
	}
	return nil
}

func (e *Explanation) explainRunning(s *snapshot.Snapshot, w *workloads.Workload, sameEngine bool) error {
	names, total := map[workloads.Freshness][]string{}, 0
	top := workloads.Key{Namespace: w.Namespace, Link: w.Chain().Top()}
	for _, pod := range s.Pods {
		admission, err := s.Engine.AdmitPod(pod)
		if err != nil {
			return err
		}
		if w.Kind == "Pod" && pod.Name == w.Name || w.Kind != "Pod" && slices.Contains(admission.Request.Workload.Chain, w.Link) {
			freshness := workloads.FreshnessOf(pod, admission.Result)
			names[freshness], total = append(names[freshness], pod.Name), total+1
			if metav1.GetControllerOf(pod) != nil {
				top = admission.Workload()
			}
		}
	}
	lacking, outdated := names[workloads.NotInjected], names[workloads.Outdated]
	switch {
	case s.Unread[snapshot.SourceAgents] != nil:
		e.add("existing Pods", Unknown, "they could not be read")
	case total == 0:
		e.add("existing Pods", Info, "none is labelled and running")
	case len(lacking) > 0:
		e.add("existing Pods", Stop, "%d of %d were made without AuthBridge", len(lacking), total)
		e.Findings.Add(finding.Finding{
			Code:     finding.PodsNotInjected,
			Severity: finding.Error,
			Subject:  w.Subject(),
			Message:  "a webhook acts only when a Pod is created",
			Fix:      workloads.Restart(top, lacking),
		})
	case !sameEngine:
		e.add("existing Pods", Unknown, "only the plugin of the chart's version, %s, can tell whether they are up to date", s.Install.Version)
	case len(outdated) > 0:
		e.add("existing Pods", Stop, "%d of %d run an earlier configuration", len(outdated), total)
		e.Findings.Add(finding.Finding{
			Code:     finding.PodsOutdated,
			Severity: finding.Warning,
			Subject:  w.Subject(),
			Message:  "a webhook acts only when a Pod is created",
			Fix:      workloads.Restart(top, outdated),
		})
	default:
		e.add("existing Pods", Pass, "%d of %d are up to date", total, total)
	}
	return nil
}
