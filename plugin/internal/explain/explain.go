// Package explain retraces, step by step, why one Pod or workload is or is not injected.
package explain

import (
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/fleet"
	"github.com/kagenti/kagenti-webhook/plugin/internal/protection"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// Verdict is how one step bears on injection.
type Verdict string

const (
	// Pass means that the step lets injection go ahead.
	Pass Verdict = "pass"
	// Stop means that the step keeps the Pod from running with the current sidecars.
	Stop Verdict = "stop"
	// Info means that the step decides nothing.
	Info Verdict = "info"
	// Unknown means that the snapshot lacks what the step needs.
	Unknown Verdict = "unknown"
)

// outcomeUnknown is the outcome when the engine cannot be run.
const outcomeUnknown inject.Outcome = "unknown"

// Step is one decision that the API server or the webhook makes about the Pod.
type Step struct {
	Name    string  `json:"step"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
}

// Explanation is everything that explain prints. Its fields are the JSON output.
type Explanation struct {
	// Target describes the cluster.
	Target string `json:"target"`
	Object string `json:"object"`
	// Outcome is what happens to a new Pod.
	Outcome  inject.Outcome   `json:"outcome"`
	Steps    []Step           `json:"steps"`
	Settings []inject.Setting `json:"settings"`
	// Changes are what a new Pod would have otherwise than the existing ones.
	Changes []changes.Change `json:"changes,omitempty"`
	// Protection and its Reasons are left out for what is not an agent or a tool.
	Protection protection.Grade `json:"protection,omitempty"`
	Reasons    []codes.Code     `json:"reasons,omitempty"`
	// Access is that of the existing Pods or, while there are none, of a new one.
	Access []*protection.Access `json:"access,omitempty"`
	// Webhooks are the mutating webhooks that the Pod reaches, including ours, in call order.
	Webhooks []string `json:"webhooks"`
	// ValidatingWebhooks are those that it reaches afterwards, all at once.
	ValidatingWebhooks []string     `json:"validatingWebhooks"`
	Findings           finding.List `json:"findings"`

	// AllSettings makes the text output list the settings that have their default too.
	AllSettings bool `json:"-"`

	namespace string
}

// explainer builds the Explanation of one workload.
type explainer struct {
	*Explanation
	snapshot *snapshot.Snapshot
	workload *workloads.Workload
	checker  *checks.Checker
}

// Run explains a workload, from a snapshot that has the install and the agents of the workload's namespace.
func Run(s *snapshot.Snapshot, workload *workloads.Workload, pluginVersion string) (*Explanation, error) {
	explanation := &Explanation{
		Object:    workload.Subject().Object,
		Outcome:   outcomeUnknown,
		Settings:  []inject.Setting{},
		namespace: workload.Namespace,
	}
	explanation.Webhooks, explanation.ValidatingWebhooks = webhooksFor(s, workload.Pod)
	for source := range s.Unread {
		explanation.Findings.Add(s.Skipped(source))
	}
	if s.Install != nil {
		explanation.Findings.Add(s.Install.ConfigFindings(pluginVersion)...)
	}
	explanation.Findings.Add(workload.TypeLabelTypos()...)
	explanation.Findings.Add(workload.MisplacedKeys()...)

	e := &explainer{
		Explanation: explanation,
		snapshot:    s,
		workload:    workload,
		checker:     checks.New(s, checks.Options{Version: pluginVersion}),
	}
	webhookIsCalled, err := e.predictAdmission()
	if err != nil {
		return nil, err
	}
	e.explainDryRun()
	if s.Engine.Injector == nil {
		e.explainContainers()
		return explanation, nil
	}

	agent := fleet.Of(s, workload, e.ownPods(s.Pods))
	if agent.Err != nil {
		return nil, agent.Err
	}
	if webhookIsCalled {
		e.explainExistingPods(agent, pluginVersion)
	}
	if workload.Kind == "Pod" {
		e.showOwnSettings()
	}
	e.explainContainers()
	if workloads.IsAgentOrTool(workload.Pod.Labels) {
		e.explainProtection(agent)
	}
	e.Findings.Add(agent.AuthFindings()...)
	return explanation, nil
}

// IsInconclusive reports whether too little could be read or tried to tell what happens to a new Pod.
func (e *Explanation) IsInconclusive() bool {
	return e.Outcome == outcomeUnknown
}

// predictAdmission follows a new Pod through the selectors and the engine. It reports whether the engine sees it.
func (e *explainer) predictAdmission() (webhookIsCalled bool, err error) {
	webhookIsCalled = e.explainSelectors()

	engine := e.snapshot.Engine
	if engine.Injector == nil {
		e.addStep("engine", Unknown, "the server's configuration could not be read")
		return false, nil
	}
	admission, err := engine.AdmitWorkload(e.workload)
	if err != nil {
		return false, err
	}

	if admission.IsSkippedFor(codes.ToolsDisabled) {
		// The objectSelector leaves tools out only because the gate is off.
		e.Steps = slices.DeleteFunc(e.Steps, func(step Step) bool { return step.Name == objectSelectorStep })
	}
	e.explainGatesAndLabels(admission.Result)
	e.explainOwnerChain(admission.Request.Workload)
	e.explainRuntime(admission)
	e.Findings.Add(engine.RossoctlDisabled(e.workload.Pod, admission.Request.Workload, e.workload.Subject())...)

	if !webhookIsCalled {
		if e.snapshot.Unread[snapshot.SourceConfigurations] == nil {
			e.Outcome = inject.Skipped
		}
		return false, nil
	}

	e.Outcome = admission.Outcome
	if admission.Outcome == inject.Skipped {
		return true, nil
	}
	e.Settings = engine.Injector.Explain(admission.Request)
	e.explainSidecars(admission.Result)
	return true, e.explainPodSecurity(admission)
}

func (e *explainer) addStep(name string, verdict Verdict, detail string) {
	e.Steps = append(e.Steps, Step{Name: name, Verdict: verdict, Detail: detail})
}
