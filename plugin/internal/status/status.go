// Package status lists each agent with its protection, and with what a restart would change.
package status

import (
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// Status is everything that the command prints. Its fields are the JSON output.
type Status struct {
	Target    string       `json:"target"`
	Workloads []*Workload  `json:"workloads"`
	Findings  finding.List `json:"findings"`

	// canTellOutdated is false when the counts of outdated Pods are not to be trusted.
	canTellOutdated bool
	// FailedRead is set if the result is incomplete for another reason than a lack of rights.
	FailedRead error `json:"-"`
}

// Workload is one row.
type Workload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	// Type is "agent" or "tool".
	Type string `json:"type"`
	// Profile and ProxyImage are those of its oldest Pod or, while it has none, of its next one. They may be empty.
	Profile    string       `json:"profile"`
	ProxyImage string       `json:"proxyImage"`
	Protection agents.Grade `json:"protection"`
	Reasons    []codes.Code `json:"reasons"`
	// Access has one entry, unless its Pods differ in that or have no proxy.
	Access         []*agents.Access `json:"access"`
	Serving        agents.Serving   `json:"serving"`
	ServingReasons []codes.Code     `json:"servingReasons"`
	// Proved is true if every Pod turned away a request without a token, the grade is full, and the workload is serving.
	Proved bool `json:"proved"`
	Pods   int  `json:"pods"`
	// Outdated is nil if that cannot be told.
	Outdated *int             `json:"outdated"`
	Changes  []changes.Change `json:"changes"`

	agent   *agents.Agent
	reasons agents.Protection
}

// MaxProbedPods bounds the Pods that one run probes.
const MaxProbedPods = 2000

// New returns the status of the selected agents. With no prober, it has only what their specs and the kubelet show.
func New(fleet *agents.Fleet, selected []*agents.Agent, prober *agents.Prober) (*Status, error) {
	if err := fleet.Verify(selected, prober); err != nil {
		return nil, err
	}
	status := &Status{Workloads: []*Workload{}, Findings: slices.Clone(fleet.Problems), FailedRead: fleet.FailedRead()}
	status.Findings.Add(fleet.SkippedAmong(sources...)...)
	whyNot := fleet.WhyOutdatedIsUnknown()
	status.canTellOutdated = len(whyNot) == 0
	status.Findings.Add(whyNot...)

	for _, agent := range selected {
		status.add(agent)
	}
	var shared finding.List
	for _, agent := range selected {
		shared.Add(slices.Concat(agent.AllWarnings(), agent.Evident, agent.Probed)...)
	}
	// Many workloads draw the same warning.
	byText := func(f finding.Finding) string { return string(f.Code) + f.Message + f.Fix }
	status.Findings.Add(shared.Merged(byText).Sorted()...)
	return status, nil
}

// sources are those that bear on a status, besides the agents and the server's configuration.
var sources = []cluster.Source{
	cluster.SourceConfigurations,
	cluster.SourceNamespaces,
	cluster.SourceRuntimes,
	cluster.SourceTargets,
}

func (s *Status) add(agent *agents.Agent) {
	row := &Workload{
		Namespace:      agent.Namespace,
		Kind:           agent.Kind,
		Name:           agent.Name,
		Type:           agent.Type(),
		Access:         agent.Access(),
		Pods:           len(agent.Pods),
		Changes:        []changes.Change{},
		Serving:        agent.Serving,
		ServingReasons: agent.ServingReasons,
		Proved:         agent.Proved,
		agent:          agent,
		reasons:        agent.Protection,
	}
	if agent.NotProved != nil {
		row.reasons = row.reasons.Add(agents.ReasonFor(codes.NotProved))
		s.Findings.Add(*agent.NotProved)
	}
	row.Protection = row.reasons.Grade()
	row.Reasons = row.reasons.Codes()
	s.Findings.Add(agent.EditFindings()...)
	if s.canTellOutdated {
		row.Outdated = new(len(agent.Stale()))
		row.Changes = append(row.Changes, agent.Changes()...)
	}

	typical := agent.TypicalPod()
	row.Profile = typical.Profile
	if proxy := typical.Exposure.Proxy; proxy != nil {
		row.ProxyImage = proxy.Image
	}
	s.Workloads = append(s.Workloads, row)

	if refusal := agent.Refusal(); refusal != "" {
		s.Findings.Add(finding.New(codes.PodsRejected, agent.Subject(), "its next Pod would be refused: "+refusal).
			WithSeverity(finding.Warning).
			WithFix("do not restart it before that is corrected; helm kagenti explain gives the fix"))
	}
}

// Require adds an error if an agent or a tool is below the grade, or if a probe was to prove it and has not.
func (s *Status) Require(required agents.Grade) {
	if len(s.Workloads) == 0 {
		// A mistyped namespace or selector must not pass a pipeline.
		s.Findings.Add(finding.New(codes.BelowRequired, finding.Subject{Object: "--require"}, "there is no agent to check").
			WithFix("check -n, -A and -l"))
	}
	var below []finding.Subject
	for _, w := range s.Workloads {
		if w.Protection.IsBelow(required) || w.hasFailedProbe() {
			below = append(below, w.agent.Subject())
		}
	}
	if len(below) == 0 {
		return
	}
	f := finding.New(codes.BelowRequired, below[0],
		fmt.Sprintf("%s protection is required. Below it, or not shown to be closed and serving: %s", required, report.Count(len(below), "workload"))).
		WithFix("remove the reasons that the status gives for each")
	s.Findings.Add(f.WithAffected(below))
}

func (w *Workload) hasFailedProbe() bool {
	// Nothing can show that upstream's proxy lets callers in.
	mayServe := w.Serving == agents.ServingYes || w.Serving == agents.ServingUnknown && w.Profile == names.ProxySidecarProfile
	return w.reasons.Has(codes.NotProved) || w.agent.WasProbed && !mayServe
}
