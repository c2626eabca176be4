package checks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

// AgentSources are the sources that a check needs in order to call in.agents.
var AgentSources = []cluster.Source{
	cluster.SourceInstalls,
	cluster.SourceServerConfig,
	cluster.SourceNamespaces,
	cluster.SourceAgents,
	cluster.SourceRuntimes,
}

// AgentsWithSidecars returns the agents whose next Pod would have AuthBridge sidecars.
func (in *Input) AgentsWithSidecars() []*agents.Agent {
	return lists.Filter(in.WithExamples(), func(a *agents.Agent) bool {
		return a.Match.Answer != webhooks.No && len(a.Status.Sidecars) > 0
	})
}

// Affected are the agents that share one fault, so that the fault is reported once.
type Affected []*agents.Agent

// Severity is only Warning if all the agents are synthetic, because nothing is broken yet.
func (affected Affected) Severity() finding.Severity {
	for _, a := range affected {
		if !a.IsExample {
			return finding.Error
		}
	}
	return finding.Warning
}

// Subjects leaves out the examples.
func (affected Affected) Subjects() []finding.Subject {
	var subjects []finding.Subject
	for _, a := range affected {
		if !a.IsExample {
			subjects = append(subjects, a.Subject())
		}
	}
	return subjects
}

// String names the agents for a message.
func (affected Affected) String() string {
	var names []string
	for _, a := range affected {
		if !a.IsExample {
			names = append(names, a.String())
		}
	}
	if len(names) == 0 {
		return "future agents"
	}
	return lists.Summarize(names)
}

// UnobservedAgents keeps a check from passing while it knows nothing of some agent's sidecars.
func (in *Input) UnobservedAgents() finding.List {
	unobserved := Affected(lists.Filter(in.WithExamples(), func(a *agents.Agent) bool { return a.IsUnobserved }))
	if len(unobserved) == 0 {
		return nil
	}
	f := NotChecked(unobserved[0].Subject(),
		"its sidecars are not known: it has no Pod, no dry run of it passed, "+
			"and the server's configuration could not be read",
		"get its Pods created, or run this as a user who may create Pods or read the install")
	return finding.List{f.WithAffected(unobserved.Subjects())}
}

// NoSidecars is the WhyNoEvidence of a check of the sidecars.
func NoSidecars(in *Input) string {
	return UnlessFound(len(in.AgentsWithSidecars()) > 0, "no agent gets sidecars")
}
