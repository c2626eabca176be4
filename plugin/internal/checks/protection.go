package checks

import (
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var protectionCheck = Check{
	Name:          "protection",
	Title:         "Protection of agents' ports",
	needs:         agentSources,
	alsoReads:     []cluster.Source{cluster.SourceConfigurations},
	applies:       (*cluster.Snapshot).MayBeInstalled,
	whyNoEvidence: noAgentToProtect,
	run:           checkProtection,
}

func (in *input) agentsToProtect() affectedAgents {
	return slices.DeleteFunc(slices.Clone(in.WithExamples()), func(a *agents.Agent) bool {
		return a.IsExample || !a.NeedsProtection()
	})
}

// reportedElsewhere are the reasons for which another check gives a more severe finding, with a better fix.
var reportedElsewhere = []codes.Code{
	codes.AgentExcluded, codes.NoInjector, codes.PodsNotInjected, codes.PodsRejected, codes.InjectionDisabled,
	codes.RossoctlDisabled, codes.NotChecked, codes.RetiredSidecars, codes.RulesOutdated, agents.AuthUnusable.Code,
}

// noAgentToProtect keeps the check from passing while an agent has one of the reasons that it leaves to others.
func noAgentToProtect(in *input) string {
	all := in.agentsToProtect()
	for _, a := range all {
		if graded := a.Protection; graded.Grade() != agents.Full {
			return fmt.Sprintf("the protection of %s is %s", a.Key, graded)
		}
	}
	return unlessFound(len(all) > 0, "there is no agent")
}

// checkProtection reports each reason once. Most are someone's choice, so they are only information.
func checkProtection(in *input) finding.List {
	byReason := map[agents.Reason]affectedAgents{}
	for _, a := range in.agentsToProtect() {
		for _, reason := range a.Protection {
			if !slices.Contains(reportedElsewhere, reason.Code) {
				byReason[reason] = append(byReason[reason], a)
			}
		}
	}

	var found finding.List
	for reason, affected := range byReason {
		f := finding.Finding{
			Code:     codes.PartlyProtected,
			Severity: finding.Info,
			Subject:  affected[0].Subject(),
			Message:  reason.String() + ": " + reason.Cause,
			Fix:      reason.Fix,
		}
		if (agents.Protection{reason}).Grade() == agents.None {
			f.Code = codes.Unprotected
		}
		// It looks injected, and is not protected.
		if reason == agents.NoProxy || reason.Code == agents.MeshUnchecked.Code {
			f.Severity = finding.Warning
		}
		found.Add(f.WithAffected(affected.subjects()))
	}
	return found
}
