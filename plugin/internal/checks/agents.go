package checks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// agentSources are the sources that a check needs in order to call in.agents.
var agentSources = []cluster.Source{
	cluster.SourceInstalls,
	cluster.SourceServerConfig,
	cluster.SourceNamespaces,
	cluster.SourceAgents,
	cluster.SourceRuntimes,
}

// agentsWithSidecars returns the agents whose next Pod would have AuthBridge sidecars.
func (in *input) agentsWithSidecars() []*agents.Agent {
	var injected []*agents.Agent
	for _, a := range in.WithExamples() {
		if a.Match.Answer != webhooks.No && len(a.Status.Sidecars) > 0 {
			injected = append(injected, a)
		}
	}
	return injected
}

// affectedAgents are the agents that share one fault, so that the fault is reported once.
type affectedAgents []*agents.Agent

// severity is only Warning if all the agents are synthetic, because nothing is broken yet.
func (affected affectedAgents) severity() finding.Severity {
	for _, a := range affected {
		if !a.IsExample {
			return finding.Error
		}
	}
	return finding.Warning
}

// subjects leaves out the examples.
func (affected affectedAgents) subjects() []finding.Subject {
	var subjects []finding.Subject
	for _, a := range affected {
		if !a.IsExample {
			subjects = append(subjects, a.Subject())
		}
	}
	return subjects
}

// String names the agents for a message.
func (affected affectedAgents) String() string {
	var names []string
	for _, a := range affected {
		if !a.IsExample {
			names = append(names, a.Key.String())
		}
	}
	if len(names) == 0 {
		return "future agents"
	}
	return lists.Summarize(names)
}

// unobservedAgents keeps a check from passing while it knows nothing of some agent's sidecars.
func (in *input) unobservedAgents() finding.List {
	var unobserved affectedAgents
	for _, a := range in.WithExamples() {
		if a.IsUnobserved {
			unobserved = append(unobserved, a)
		}
	}
	if len(unobserved) == 0 {
		return nil
	}
	f := notChecked(unobserved[0].Subject(),
		"its sidecars are not known: it has no Pod, no dry run of it passed, "+
			"and the server's configuration could not be read",
		"get its Pods created, or run this as a user who may create Pods or read the install")
	return finding.List{f.WithAffected(unobserved.subjects())}
}

// observedAdmissionFindings reports an agent whose dry run came back without the proxy.
func observedAdmissionFindings(in *input, a *agents.Agent) finding.List {
	_, isInjected := workloads.InjectedStatus(a.Next.Pod)
	if isInjected || a.Outcome == inject.Skipped || a.DryRun == nil {
		return nil
	}
	return finding.List{{
		Code:     codes.DryRunNotInjected,
		Severity: affectedAgents{a}.severity(),
		Subject:  a.Subject(),
		Message:  "a dry run of an agent Pod came back without the proxy",
		Fix: "ask the cluster's administrator to run helm kagenti doctor; " +
			"the webhook may leave out this namespace or all tools, be turned off, or be failing open",
	}}
}
