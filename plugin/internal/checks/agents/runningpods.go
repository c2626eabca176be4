package agents

import (
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/chart"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks/dryruns"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var runningPodsCheck = checks.Check{
	Name:          "existing-pods",
	Title:         "Sidecars of existing Pods",
	Needs:         checks.AgentSources,
	Applies:       (*cluster.Snapshot).MayBeInstalled,
	WhyNoEvidence: noExistingPods,
	Run:           checkRunningPods,
}

// checkRunningPods finds the agents that need a restart, because their Pods lack AuthBridge
// or were injected under an earlier configuration.
func checkRunningPods(in *checks.Input) finding.List {
	var found finding.List
	// Another version's engine may write other sidecars from the same configuration.
	if !canTellOutdated(in) {
		found.Add(finding.New(codes.NotChecked, checks.ReleaseSubject(in),
			fmt.Sprintf("cannot tell whether Pods are outdated: the chart is %s and the plugin %s",
				in.Install.Version, in.Version)).
			WithFix("use the plugin of the chart's version"))
	}
	for _, a := range in.WithExamples() {
		if len(a.Pods) > 0 {
			// This is the same finding as in checkAdmission, so that neither check passes.
			found.Add(a.RossoctlDisabled()...)
		}
		found.Add(a.EditFindings()...)
		retired := retiredPods(a)
		found.Add(retiredPodFindings(in, a, retired)...)
		found.Add(a.OtherRulesFindings(func(pods []string) finding.Remedy { return restartFix(in, a, pods) })...)
		switch {
		case a.Err != nil:
		case a.Match.Answer != webhooks.No || a.IsSkippedFor(codes.ToolsDisabled):
			found.Add(runningPodFindings(in, a, retired)...)
		case len(a.Pods) > 0 && a.Outcome != inject.Skipped:
			found.Add(excludedFinding(a))
		}
	}
	return found
}

// canTellOutdated is true for observed agents, whose Pods are compared with the server's own answer.
func canTellOutdated(in *checks.Input) bool {
	return in.ConfigIsUnknown || in.ServerHasOurVersion()
}

func noExistingPods(in *checks.Input) string {
	hasPods := false
	for _, a := range agentsToInject(in) {
		if len(a.Pods) == 0 {
			continue
		}
		hasPods = true
		if in.ConfigIsUnknown && a.DryRun == nil {
			return "the Pods have sidecars, but without a dry run of " + a.String() +
				" there is no new Pod to compare"
		}
	}
	return checks.UnlessFound(hasPods, "no agent that asks for sidecars has a Pod")
}

// runningPodFindings leaves out the Pods that are retired or have other rules, since they have findings of their own.
func runningPodFindings(in *checks.Input, a *agents.Agent, retired []string) finding.List {
	var found finding.List
	notInjected := a.PodsIn(agents.NotInjected)
	if len(notInjected) > 0 {
		found.Add(finding.New(codes.PodsNotInjected, a.Subject(),
			fmt.Sprintf("the proxy is missing from %d of its Pods: %s",
				len(notInjected), lists.Summarize(notInjected))).
			WithRemedy(restartFix(in, a, notInjected)))
	}
	var outdated []string
	for _, pod := range a.Pods {
		if pod.State == agents.Outdated && !pod.HasOtherRules() && !slices.Contains(retired, pod.Name) {
			outdated = append(outdated, pod.Name)
		}
	}
	if len(outdated) > 0 && canTellOutdated(in) {
		found.Add(finding.New(codes.PodsOutdated, a.Subject(),
			fmt.Sprintf("%d of its %d Pods run an earlier configuration: %s%s",
				len(outdated), len(a.Pods), lists.Summarize(outdated), describeChanges(a.Changes()))).
			WithRemedy(restartFix(in, a, outdated)))
	}
	return found
}

func retiredPods(a *agents.Agent) []string {
	var retired []string
	for _, pod := range a.Pods {
		if pod.IsRetired() {
			retired = append(retired, pod.Name)
		}
	}
	return retired
}

// retiredPodFindings needs no prediction, so it holds whatever the server's version and selectors are.
func retiredPodFindings(in *checks.Input, a *agents.Agent, retired []string) finding.List {
	if len(retired) == 0 {
		return nil
	}
	remedy := restartFix(in, a, retired)
	if in.Install != nil && in.Install.PredatesFallback() {
		remedy = finding.Remedy{Advice: "upgrade the release first: " + chart.ManualURL("changelog.md#upgrade-from-classic")}
	}
	f := finding.New(codes.PodsOutdated, a.Subject(),
		fmt.Sprintf("%d of its %d Pods run the retired sidecars of the classic profile: %s",
			len(retired), len(a.Pods), lists.Summarize(retired)))
	return finding.List{f.WithRemedy(remedy)}
}

// describeChanges continues a message with the first of the changes. helm kagenti status lists them all.
func describeChanges(all []changes.Change) string {
	switch len(all) {
	case 0:
		return ""
	case 1:
		return " (" + all[0].String() + ")"
	default:
		return fmt.Sprintf(" (%s, and %d more that helm kagenti status lists)", all[0], len(all)-1)
	}
}

// restartFix also heeds the dry runs, which show a webhook that is registered and fails open.
func restartFix(in *checks.Input, a *agents.Agent, pods []string) finding.Remedy {
	if dryruns.SomeDryRunLacksSidecars(in) {
		return agents.RestartOnceInjected
	}
	return a.RestartFix(pods)
}
