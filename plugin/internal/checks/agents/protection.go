package agents

import (
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var protectionCheck = checks.Check{
	Name:          "protection",
	Title:         "Protection of agents' ports",
	Needs:         checks.AgentSources,
	AlsoReads:     []cluster.Source{cluster.SourceConfigurations},
	Applies:       (*cluster.Snapshot).MayBeInstalled,
	WhyNoEvidence: noAgentToProtect,
	Run:           checkProtection,
}

func agentsToProtect(in *checks.Input) checks.Affected {
	return slices.DeleteFunc(slices.Clone(in.WithExamples()), func(a *agents.Agent) bool {
		return a.IsExample || !a.NeedsProtection()
	})
}

// reportedElsewhere are the reasons for which another check gives a more severe finding, with a better fix.
var reportedElsewhere = []codes.Code{
	codes.AgentExcluded, codes.NoInjector, codes.PodsNotInjected, codes.PodsRejected, codes.InjectionDisabled,
	codes.RossoctlDisabled, codes.NotChecked, codes.RetiredSidecars, codes.RulesOutdated, codes.AuthUnusable,
	codes.PodEdited, codes.AnswersWithoutToken, codes.MovedPortOpen,
}

// noAgentToProtect keeps the check from passing while an agent has one of the reasons that it leaves to others.
func noAgentToProtect(in *checks.Input) string {
	all := agentsToProtect(in)
	for _, a := range all {
		if graded := a.Protection; graded.Grade() != agents.Full {
			return fmt.Sprintf("the protection of %s is %s", a.Key, graded)
		}
	}
	return checks.UnlessFound(len(all) > 0, "there is no agent")
}

// checkProtection reports each reason once. Most are someone's choice, so they are only information.
func checkProtection(in *checks.Input) finding.List {
	byReason := map[agents.Reason]checks.Affected{}
	for _, a := range agentsToProtect(in) {
		for _, reason := range a.Protection {
			if !slices.Contains(reportedElsewhere, reason.Code) {
				byReason[reason] = append(byReason[reason], a)
			}
		}
	}

	var found finding.List
	for reason, affected := range byReason {
		f := finding.New(codes.PartlyProtected, affected[0].Subject(), reason.String()+": "+reason.Cause).
			WithFix(reason.Fix)
		if (agents.Protection{reason}).Grade() == agents.None {
			f.Code = codes.Unprotected
		}
		// It looks injected, and is not protected.
		if reason == agents.ReasonFor(codes.NoProxy) || reason.Code == codes.MeshUnchecked {
			f.Severity = finding.Warning
		}
		found.Add(f.WithAffected(affected.Subjects()))
	}
	return found
}

var probesCheck = checks.Check{
	Name:          "probes",
	Title:         "Calls to running agents",
	Needs:         checks.AgentSources,
	Applies:       (*cluster.Snapshot).MayBeInstalled,
	WhyNoEvidence: noProbes,
	Run:           checkProbes,
}

// checkProbes reports the Pods that let strangers in or keep rightful callers out, as status --probe does.
// A probe that proves nothing is only skipped, since many clusters keep the API server away from their Pods.
func checkProbes(in *checks.Input) finding.List {
	var found, gaps finding.List
	for _, a := range in.All() {
		found.Add(a.Evident.Only(codes.AdmitsNobody)...)
		faults := a.Probed.Without([]codes.Code{codes.NotChecked})
		found.Add(faults...)
		switch {
		case !a.WasProbed || faults.Has(finding.Error):
		case a.NotProved != nil:
			gaps.Add(finding.New(codes.NotChecked, a.Subject(), a.NotProved.Message).WithRemedy(a.NotProved.Remedy()))
		default:
			gaps.Add(a.Probed.Only(codes.NotChecked)...)
		}
	}
	found.Add(gaps.Merged(func(f finding.Finding) string { return f.Remedy().Advice })...)
	return found
}

func noProbes(in *checks.Input) string {
	wasProbed := func(a *agents.Agent) bool { return a.WasProbed }
	return checks.UnlessFound(slices.ContainsFunc(in.All(), wasProbed), "no running proxy was probed")
}
