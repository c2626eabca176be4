package agents

import (
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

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
