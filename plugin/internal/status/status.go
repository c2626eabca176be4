// Package status lists each agent with its protection, and with what a restart would change.
package status

import (
	"fmt"
	"slices"
	"time"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
)

// Status is everything that the command prints. Its fields are the JSON output.
type Status struct {
	Target    string       `json:"target"`
	Workloads []*Workload  `json:"workloads"`
	Findings  finding.List `json:"findings"`

	// canTellOutdated is false when the counts of outdated Pods are not to be trusted.
	canTellOutdated bool
	now             time.Time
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
	Access []*agents.Access `json:"access"`
	// Proved is true if the proxy turned away every probe without a token.
	Proved bool `json:"proved"`
	Pods   int  `json:"pods"`
	// Outdated is nil if that cannot be told.
	Outdated *int             `json:"outdated"`
	Changes  []changes.Change `json:"changes"`

	agent   *agents.Agent
	reasons agents.Protection
}

// New returns the status of the agents, as their specs show it.
func New(fleet *agents.Fleet, selected []*agents.Agent) *Status {
	status := &Status{Workloads: []*Workload{}, Findings: slices.Clone(fleet.Problems), now: fleet.Now}
	status.Findings.Add(fleet.SkippedAmong(sources...)...)
	whyNot := fleet.WhyOutdatedIsUnknown()
	status.canTellOutdated = len(whyNot) == 0
	status.Findings.Add(whyNot...)

	for _, agent := range selected {
		status.add(agent)
	}
	status.addWarnings(selected)
	return status
}

// addWarnings gives each of the webhook's warnings once, with the workloads that draw it.
func (s *Status) addWarnings(selected []*agents.Agent) {
	affected := map[notice.Notice][]finding.Subject{}
	for _, agent := range selected {
		for _, f := range agent.AllWarnings() {
			warning := notice.Notice{Code: f.Code, Cause: f.Message, Fix: f.Fix}
			affected[warning] = append(affected[warning], f.Subject)
		}
	}
	var found finding.List
	for warning, subjects := range affected {
		f := finding.New(warning.Code, subjects[0], warning.Cause).WithSeverity(finding.Warning).WithFix(warning.Fix)
		found.Add(f.WithAffected(subjects))
	}
	s.Findings.Add(found.Sorted()...)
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
		Namespace: agent.Namespace,
		Kind:      agent.Kind,
		Name:      agent.Name,
		Type:      agent.Type(),
		Access:    agent.Access(),
		Pods:      len(agent.Pods),
		Changes:   []changes.Change{},
		agent:     agent,
	}
	row.grade(agent.Protection)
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

func (w *Workload) grade(reasons agents.Protection) {
	w.reasons = reasons
	w.Protection = reasons.Grade()
	w.Reasons = reasons.Codes()
}

func (w *Workload) subject() finding.Subject {
	return w.agent.Subject()
}

// Require adds an error if an agent is below the grade, or if a probe was to prove it and has not.
func (s *Status) Require(required agents.Grade) {
	if len(s.Workloads) == 0 {
		// A mistyped namespace or selector must not pass a pipeline.
		s.Findings.Add(finding.New(codes.BelowRequired, finding.Subject{Object: "--require"}, "there is no agent to check").
			WithFix("check -n, -A and -l"))
	}
	var below []finding.Subject
	for _, w := range s.Workloads {
		fallsShort := w.Protection.IsBelow(required) || w.reasons.Has(codes.NotProved)
		if fallsShort && w.agent.NeedsProtection() {
			below = append(below, w.subject())
		}
	}
	if len(below) == 0 {
		return
	}
	f := finding.New(codes.BelowRequired, below[0],
		fmt.Sprintf("%s protection is required. Below it, or not proved: %s", required, report.Count(len(below), "workload"))).
		WithFix("remove the reasons that the status gives for each")
	s.Findings.Add(f.WithAffected(below))
}
