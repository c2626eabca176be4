package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks/dryruns"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// ownPods returns those of the Pods that are the workload itself, or have it among their owners.
func (e *explainer) ownPods(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		if e.workload.Kind == "Pod" {
			return pod.Name != e.workload.Name
		}
		return !slices.Contains(e.fleet.Owners.Of(pod), e.workload.Link)
	})
}

// explainExistingPods says whether the workload's Pods have what a new Pod would get.
func (e *explainer) explainExistingPods(agent *agents.Agent) {
	total := len(agent.Pods)
	notInjected := agent.PodsIn(agents.NotInjected)
	outdated := agent.PodsIn(agents.Outdated)
	chartVersion := e.fleet.Install.Version

	otherRules := agent.OtherRulesFindings(agent.RestartFix)
	e.Findings.Add(otherRules...)
	e.Findings.Add(agent.EditFindings()...)

	const step = "existing Pods"
	switch {
	case e.fleet.Unread[cluster.SourceAgents] != nil:
		e.addStep(step, Unknown, "they could not be read")
	case total == 0:
		e.addStep(step, Info, "none is labelled and running")
	case len(notInjected) > 0:
		e.addStep(step, Stop, fmt.Sprintf("%d of %d were made without the proxy", len(notInjected), total))
		e.adviseRestart(codes.PodsNotInjected, finding.Error, agent.RestartFix(notInjected))
	case chartVersion != e.fleet.Version:
		// Another version of the engine may make other sidecars from the same configuration.
		e.addStep(step, Unknown,
			"only the plugin of the chart's version, "+chartVersion+", can tell whether they are up to date")
	case len(outdated) > 0:
		e.addStep(step, Stop, fmt.Sprintf("%d of %d run an earlier configuration", len(outdated), total))
		if len(otherRules) == 0 {
			e.adviseRestart(codes.PodsOutdated, finding.Warning, agent.RestartFix(outdated))
		}
		e.Changes = agent.Changes()
	default:
		e.addStep(step, Pass, fmt.Sprintf("%d of %d are up to date", total, total))
	}
}

func (e *explainer) adviseRestart(code codes.Code, severity finding.Severity, fix finding.Remedy) {
	e.Findings.Add(finding.New(code, e.workload.Subject(), "a webhook acts only when a Pod is created").
		WithSeverity(severity).WithRemedy(fix))
}

// proxyConfigChanges names the change that belongs to each setting in the built-in proxy's configuration.
var proxyConfigChanges = map[string]string{
	"issuer":                "proxy configuration issuer",
	"jwksURL":               "proxy configuration issuer.jwksURL",
	"tokenURL":              "proxy configuration issuer.tokenURL",
	"audience":              "proxy configuration audiences",
	"open paths":            "proxy configuration openPaths",
	"paths without a token": "proxy configuration bypassPaths",
	"further audience":      "proxy configuration audiences",
	"public URL":            "proxy configuration publicURL",
	"preserve Host":         "proxy configuration preserveHost",
	"CORS preflight":        "proxy configuration corsPreflight",
	"allow":                 "proxy configuration allow",
	"route":                 "proxy configuration routes",
}

// showOwnSettings puts what an existing Pod has in the place of what a new one would get.
func (e *explainer) showOwnSettings() {
	const source = "the Pod itself"
	for i, setting := range e.Settings {
		for _, change := range e.Changes {
			if slices.Contains([]string{setting.Name, "app env " + setting.Name, proxyConfigChanges[setting.Name]}, change.Name) {
				e.Settings[i] = inject.Setting{Name: setting.Name, Value: change.Old, Source: source}
			}
		}
		for _, container := range slices.Concat(e.workload.Pod.Spec.InitContainers, e.workload.Pod.Spec.Containers) {
			if setting.Name == container.Name+" image" && setting.Value != container.Image {
				e.Settings[i] = inject.Setting{Name: setting.Name, Value: container.Image, Source: source}
			}
		}
	}
	// One change stands for all the rules, or all the routes.
	e.Settings = slices.Compact(e.Settings)
}

// explainProtection grades the workload as helm kagenti status does.
func (e *explainer) explainProtection(agent *agents.Agent) {
	graded := agent.Protection
	e.Protection = graded.Grade()
	e.Reasons = graded.Codes()

	verdict := Info
	if e.Protection == agents.Full {
		verdict = Pass
	}
	detail := graded.String()
	if len(graded) > 0 {
		detail += "; " + graded[0].Cause
	}
	e.addStep("protection", verdict, detail)

	e.Access = agent.Access()
	for _, access := range e.Access {
		e.addStep("callers", Info, strings.Join(access.Callers(), "; "))
	}
}

// These steps look at what really happens, where the others predict it.

const dryRunStep = "dry run"

// explainDryRun says what the API server did with the workload's own Pod. That overrules the prediction.
func (e *explainer) explainDryRun() {
	predictsRefusal := e.Outcome == inject.Refused
	rejections := dryruns.RejectionsOf(e.fleet, e.workload)
	for _, f := range rejections {
		// The step for Pod Security has reported that already.
		if !predictsRefusal || f.Code != codes.PodSecurity {
			e.Findings.Add(f)
		}
	}

	if len(e.fleet.AgentDryRuns) == 0 {
		e.addStep(dryRunStep, Unknown, "no Pod was sent, because of --no-canary")
		e.explainController(rejections)
		return
	}
	dryRun := e.fleet.AgentDryRuns[0]
	switch {
	case dryRun.WasNotTried():
		e.addStep(dryRunStep, Unknown, "no Pod could be tried: "+dryRun.Rejection().Reason)
		e.explainController(rejections)
	case dryRun.Err != nil:
		e.Outcome = inject.Refused
		e.addStep(dryRunStep, Stop, "the API server rejects its Pod")
	default:
		e.explainAdmittedPod(dryRun.Admitted)
	}
}

// explainController falls back on the report of the workload's controller.
func (e *explainer) explainController(rejections finding.List) {
	if rejections.Has(finding.Error) {
		e.addStep("its controller", Stop, "it cannot create Pods")
	}
}

func (e *explainer) explainAdmittedPod(pod *corev1.Pod) {
	status, isInjected := workloads.InjectedStatus(pod)
	wasToBeInjected := e.Outcome == inject.Injected || e.Outcome == inject.Completed

	switch {
	case isInjected:
		sidecars := cmp.Or(strings.Join(status.Sidecars, ", "), "no sidecar")
		e.addStep(dryRunStep, Pass, "the API server admits its Pod, with "+sidecars)
		if e.Outcome == outcomeUnknown {
			e.Outcome = inject.Injected
		}
	case wasToBeInjected:
		e.Outcome = inject.Skipped
		e.addStep(dryRunStep, Stop, "the API server admits its Pod without the sidecars")
		e.Findings.Add(finding.New(codes.DryRunNotInjected, e.workload.Subject(),
			"its Pod ought to be injected, and came back without the sidecars").
			WithFix("run helm kagenti doctor, which tells a failed call from a webhook that removes them"))
	default:
		e.Outcome = inject.Skipped
		e.addStep(dryRunStep, Info, "the API server admits its Pod, without sidecars")
	}
}

// explainContainers says whether the workload's Pods run.
func (e *explainer) explainContainers() {
	own := e.ownPods(slices.Concat(e.fleet.Pods, e.fleet.FailedPods))
	started := 0
	for _, pod := range own {
		if pod.Status.Phase == corev1.PodRunning {
			started++
		}
	}

	failures := e.fleet.Failures(own)
	e.Findings.Add(failures...)
	switch {
	case len(failures) > 0:
		e.addStep("containers", Stop, "some do not run")
	case started > 0:
		e.addStep("containers", Pass, fmt.Sprintf("%d of %d Pods run", started, len(own)))
	}
}
