package checks

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/fleet"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// agentSources are the sources that a check needs in order to call in.agents.
var agentSources = []snapshot.Source{
	snapshot.SourceInstalls,
	snapshot.SourceServerConfig,
	snapshot.SourceNamespaces,
	snapshot.SourceAgents,
	snapshot.SourceRuntimes,
}

// agent is an agent's or tool's workload, with the engine's answer for its next Pod.
type agent struct {
	*fleet.Agent
	// needs is what the cluster must hold for the sidecars of that Pod.
	needs []sidecar.Need
	// unobserved is true if the server's configuration is unknown, and no Pod shows what it does to this agent.
	unobserved bool
	// rossoctlDisabled has a warning if it is left out because the rossoctl names are off.
	rossoctlDisabled finding.List
	// authFindings are taken from the engine's answer, before observe replaces that.
	authFindings finding.List
	// synthetic is true for an example Pod that stands for the future agents of a namespace with none.
	synthetic bool
}

func (in *input) newAgent(found *fleet.Agent) *agent {
	a := &agent{Agent: found}
	if a.Err == nil {
		a.needs = sidecar.Needs(a.Next)
		a.authFindings = a.AuthFindings()
		a.rossoctlDisabled = in.Engine.RossoctlDisabled(a.Unmodified, a.Request.Workload, a.Workload().Subject())
	}
	return a
}

// exampleAgent shows what the live configuration does to an agent with no settings of its own.
func (in *input) exampleAgent() *agent {
	pod := in.ExamplePod(metav1.NamespaceDefault)
	return in.newAgent(fleet.Example(in.Snapshot, pod))
}

func (a *agent) namespace() string {
	return a.Request.Namespace
}

// subject names the workload, or the namespace of a synthetic agent.
func (a *agent) subject() finding.Subject {
	if a.synthetic {
		return namespaceSubject(a.namespace())
	}
	return a.Workload().Subject()
}

// inNamespace names an object in the agent's namespace.
func (a *agent) inNamespace(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: a.Request.Namespace, Name: name}
}

// findAgents returns one agent for each workload, and a synthetic one for each agent namespace that has none.
func (in *input) findAgents() []*agent {
	var agents []*agent
	namespacesWithAgents := sets.New[string]()
	for _, found := range fleet.Find(in.Snapshot) {
		agents = append(agents, in.newAgent(found))
		namespacesWithAgents.Insert(found.Request.Namespace)
	}
	for _, namespace := range in.AgentNamespaces() {
		if !namespacesWithAgents.Has(namespace) {
			a := in.newAgent(fleet.Example(in.Snapshot, in.ExamplePod(namespace)))
			a.synthetic = true
			agents = append(agents, a)
		}
	}
	if in.ConfigIsUnknown {
		for _, a := range agents {
			in.observe(a)
		}
	}
	return agents
}

// agentsWithSidecars returns the agents whose next Pod would have AuthBridge sidecars.
func (in *input) agentsWithSidecars() []*agent {
	var injected []*agent
	for _, a := range in.agents() {
		if a.Match.Answer != webhooks.No && len(a.Status.Sidecars) > 0 {
			injected = append(injected, a)
		}
	}
	return injected
}

// affectedAgents are the agents that share one fault, so that the fault is reported once.
type affectedAgents []*agent

// severity is only Warning if all the agents are synthetic, because nothing is broken yet.
func (affected affectedAgents) severity() finding.Severity {
	for _, a := range affected {
		if !a.synthetic {
			return finding.Error
		}
	}
	return finding.Warning
}

// subjects leaves out the synthetic agents.
func (affected affectedAgents) subjects() []finding.Subject {
	var subjects []finding.Subject
	for _, a := range affected {
		if !a.synthetic {
			subjects = append(subjects, a.subject())
		}
	}
	return subjects
}

// String names the agents for a message.
func (affected affectedAgents) String() string {
	var names []string
	for _, a := range affected {
		if !a.synthetic {
			names = append(names, a.Workload().String())
		}
	}
	if len(names) == 0 {
		return "future agents"
	}
	return summarize(names)
}
