// Package explain retraces, step by step, why one Pod or workload is or is not injected.
package explain

import (
	"cmp"
	"context"
	"errors"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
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
	Protection agents.Grade `json:"protection,omitempty"`
	Reasons    []codes.Code `json:"reasons,omitempty"`
	// Access is that of the existing Pods or, while there are none, of a new one.
	Access []*agents.Access `json:"access,omitempty"`
	// Webhooks are the mutating webhooks that the Pod reaches, including ours, in call order.
	Webhooks []string `json:"webhooks"`
	// ValidatingWebhooks are those that it reaches afterwards, all at once.
	ValidatingWebhooks []string `json:"validatingWebhooks"`
	// Token is set if one was given.
	Token    *TokenVerdict `json:"token,omitempty"`
	Findings finding.List  `json:"findings"`

	// AllSettings makes the text output list the settings that have their default too.
	AllSettings bool `json:"-"`

	// FailedRead is set if the result is incomplete for another reason than a lack of rights.
	FailedRead error `json:"-"`
	namespace  string
	agent      *agents.Agent
}

// explainer builds the Explanation of one workload.
type explainer struct {
	*Explanation
	fleet    *agents.Fleet
	workload *workloads.Workload
}

// Options are the user's choices.
type Options struct {
	Workload cluster.WorkloadName
	// Release is empty when any release will do.
	Release     string
	SkipDryRun  bool
	AllSettings bool
	// Token is checked against the workload's proxy, unless it is empty. It is never sent or printed.
	Token string
	// Version is the plugin's.
	Version string
}

// Explain reads the workload and what decides whether it is injected, and tries its Pod.
func (o *Options) Explain(ctx context.Context, client *cluster.Client) (*Explanation, error) {
	s, err := client.Read(ctx, cluster.Want{Workload: &o.Workload, Agents: true, Release: o.Release})
	if err != nil {
		return nil, err
	}
	if !s.MayBeInstalled() {
		return nil, errors.New("kagenti-webhook is not installed in this cluster; helm kagenti preview works without it")
	}
	workload := s.Named
	if workload.IsPod() && agents.NewPod(workload.Pod).IsRetired() {
		workload = cmp.Or(agents.AsNewPod(workload.Pod), workload)
	}
	if !o.SkipDryRun {
		s.DryRuns = cluster.DryRuns{DryRunsWanted: true, AgentDryRuns: []*cluster.DryRun{agents.DryRunOf(workload)}}
		client.SendDryRuns(ctx, s.AgentDryRuns, 0)
	}

	explanation, err := Run(agents.New(s, o.Version), workload)
	if err != nil {
		return nil, err
	}
	explanation.Target = client.String()
	explanation.AllSettings = o.AllSettings
	if o.Token != "" {
		explanation.explainToken(ctx, client, o.Token, s.Now)
		explanation.Findings.Add(explanation.tokenFindings(workload.Subject())...)
	}
	return explanation, nil
}

// Run explains a workload of the fleet's namespace.
func Run(fleet *agents.Fleet, workload *workloads.Workload) (*Explanation, error) {
	e := &explainer{fleet: fleet, workload: workload, Explanation: &Explanation{
		Object:     workload.Subject().Object,
		Outcome:    outcomeUnknown,
		Settings:   []inject.Setting{},
		FailedRead: fleet.FailedRead(),
		namespace:  workload.Namespace,
	}}
	e.Webhooks, e.ValidatingWebhooks = webhooksFor(fleet.Snapshot, workload.Pod)
	for source := range fleet.Unread {
		e.Findings.Add(fleet.Skipped(source))
	}
	e.Findings.Add(fleet.ConfigFindings()...)
	e.Findings.Add(workload.TypeLabelTypos()...)
	e.Findings.Add(workload.MisplacedKeys()...)

	webhookIsCalled := e.explainSelectors()
	if fleet.Injector == nil {
		e.addStep("engine", Unknown, "the server's configuration could not be read")
		e.explainDryRun()
		e.explainContainers()
		return e.Explanation, nil
	}

	agent := fleet.Of(workload, e.ownPods(fleet.Pods)...)
	// The steps follow the object that was named, and a Pod is not the template of its workload.
	named := agent
	if agent.Template != workload {
		named = fleet.Of(workload)
	}
	if err := cmp.Or(named.Err, agent.Err); err != nil {
		return nil, err
	}
	e.agent = agent
	e.explainAdmission(named, webhookIsCalled)
	e.explainDryRun()
	if webhookIsCalled {
		e.explainExistingPods(agent)
	}
	if workload.IsPod() {
		e.showOwnSettings()
	}
	e.explainContainers()
	if workloads.IsAgentOrTool(workload.Pod.Labels) {
		e.explainProtection(agent)
	}
	e.Findings.Add(agent.AuthFindings...)
	return e.Explanation, nil
}

// IsInconclusive reports whether too little could be read or tried to tell what happens to a new Pod.
func (e *Explanation) IsInconclusive() bool {
	return e.Outcome == outcomeUnknown
}

func (e *explainer) addStep(name string, verdict Verdict, detail string) {
	e.Steps = append(e.Steps, Step{Name: name, Verdict: verdict, Detail: detail})
}
