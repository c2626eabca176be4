// Package dryruns checks what the API server does with a new Pod, and finds what rejects it.
package dryruns

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	webhookchecks "github.com/kagenti/kagenti-webhook/plugin/internal/checks/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/rejection"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// Calls is the part of the webhooks' checks that needs dry runs.
var Calls = checks.Group{
	Name:   "Webhooks",
	Checks: []checks.Check{callsCheck},
}

// DryRunCheck shows whether the webhook injects.
var DryRunCheck = checks.Check{
	Name:  "dry-run",
	Title: "Dry-run Pods",
	Needs: []cluster.Source{
		cluster.SourceInstalls,
		cluster.SourceConfigurations,
		cluster.SourceNamespaces,
		cluster.SourceServerConfig,
	},
	Applies: checks.CoversInstall,
	Run:     checkDryRun,
}

// checkDryRun finds a break anywhere between the API server and the webhook, from what happened to the dry-run Pods.
func checkDryRun(in *checks.Input) finding.List {
	switch {
	case !in.DryRunsWanted:
		return DryRunGaps(in)
	case in.Install.Webhook == nil:
		return dryRunSkipped("", "the webhook is not registered, so no dry-run Pod can reach it",
			"set webhook.enabled to true, and "+finding.ReapplyChart)
	}

	var found finding.List
	for _, rejected := range Rejections(in) {
		if rejected.Code == codes.DryRunFailed && rejected.StopsAgents {
			found.Add(rejected.Finding)
		}
	}

	admitted := admittedAgentDryRuns(in)
	var aboutPods finding.List
	for _, dryRun := range admitted {
		aboutPods.Add(admittedDryRunFindings(in, dryRun)...)
	}
	found.Add(mergeNamespaces(aboutPods)...)

	if len(found) == 0 && len(admitted) == 0 {
		return inconclusiveFindings(in)
	}
	return found
}

// admittedAgentDryRuns returns the dry runs that came back, and that should have done so with sidecars.
func admittedAgentDryRuns(in *checks.Input) []*cluster.DryRun {
	return slices.DeleteFunc(in.AllDryRuns(), func(dryRun *cluster.DryRun) bool {
		return dryRun.Admitted == nil || in.Expected(dryRun).Outcome != inject.Injected ||
			in.MatchInjector(dryRun.Sent).Answer == webhooks.No
	})
}

// dryRunSubject calls a dry-run Pod the canary, as the flags and the codes do.
func dryRunSubject(namespace string) finding.Subject {
	if namespace == "" {
		return finding.Subject{Object: "canary"}
	}
	return finding.Subject{Object: "canary in " + namespace, Namespace: namespace}
}

// mergeNamespaces returns one finding for those that say the same about the dry runs of several namespaces.
func mergeNamespaces(all finding.List) finding.List {
	var merged finding.List
	for _, group := range lists.GroupBy(all, func(f finding.Finding) string { return f.Message }) {
		namespaces := sets.New[finding.Subject]()
		for _, f := range group {
			namespaces.Insert(checks.NamespaceSubject(f.Namespace))
		}
		first := group[0]
		if namespaces.Len() > 1 {
			first = first.WithAffected(namespaces.UnsortedList())
		}
		merged.Add(first)
	}
	return merged
}

// DryRunGaps reports the dry runs that were turned off or could not be sent. Several checks share these findings.
func DryRunGaps(in *checks.Input) finding.List {
	if !in.DryRunsWanted {
		return finding.List{checks.NotChecked(dryRunSubject(""), "no dry-run Pod was sent", "leave out --no-canary")}
	}

	var gaps finding.List
	for _, dryRun := range in.AllDryRuns() {
		if !dryRun.WasNotTried() {
			continue
		}
		rejected := dryRun.Rejection()
		subject := dryRunSubject(dryRun.Namespace)
		if rejected.Kind == rejection.NotAllowed {
			const cause = `no dry-run Pod was sent, because you cannot create resource "pods" there`
			gaps.Add(checks.NotChecked(subject, cause, "run this as a user who has that permission"))
		} else {
			gaps.Add(checks.NotChecked(subject, "no dry-run Pod could be sent: "+rejected.Reason,
				"remove that cause, and run this again"))
		}
	}
	return mergeNamespaces(gaps)
}

func dryRunSkipped(namespace, cause, fix string) finding.List {
	return finding.List{checks.NotChecked(dryRunSubject(namespace), cause, fix)}
}

// inconclusiveFindings says why no dry run shows whether the webhook injects.
func inconclusiveFindings(in *checks.Input) finding.List {
	example := in.ExampleDryRun
	switch {
	case example == nil:
		return dryRunSkipped("", "the webhook selects no namespace", "create or label a namespace for agents")
	case example.WasNotTried():
		return DryRunGaps(in)
	case example.Err != nil:
		return dryRunSkipped(example.Namespace, "the dry-run Pod was rejected for another reason: "+example.Rejection().Reason,
			"remove that cause, which may stop agents too")
	case len(in.Expected(example).Reasons) > 0:
		reason := in.Expected(example).Reasons[0]
		return dryRunSkipped(example.Namespace, "the dry run proves nothing, since "+reason.Cause, reason.Fix)
	default:
		return dryRunSkipped(example.Namespace, "the dry run proves nothing, since the values add nothing to an agent Pod",
			"turn a sidecar on")
	}
}

// admittedDryRunFindings compares the Pod that came back with the one that the engine predicts.
func admittedDryRunFindings(in *checks.Input, dryRun *cluster.DryRun) finding.List {
	status, isInjected := workloads.InjectedStatus(dryRun.Admitted)
	hasStatus := dryRun.Admitted.Annotations[names.StatusAnnotation] != ""
	subject := dryRunSubject(dryRun.Namespace)

	if !hasStatus && !in.Install.Webhook.FailsClosed() {
		return finding.List{finding.New(codes.DryRunNotInjected, subject,
			"the dry-run Pod was admitted without sidecars, "+
				"as happens under failurePolicy Ignore when the call fails").
			WithCulprit(in.Install.Webhook.Subject).
			WithFix("make sure that the API server can reach and trust the webhook server; " +
				"failurePolicy Fail would show the API server's error")}
	}

	if !isInjected {
		later := cmp.Or(lists.Summarize(laterPodMutators(in)), "none")
		return finding.List{finding.New(codes.DryRunNotInjected, subject,
			fmt.Sprintf("the dry-run Pod came back without its sidecars "+
				"(webhooks called after this chart's: %s)", later)).
			WithFix("read the server's log for this Pod, and stop whatever removes containers")}
	}

	// Another webhook may change the settings of a real agent's Pod, so only the example's revision is predictable.
	isPredictable := dryRun.Workload == nil && in.ServerHasOurVersion()
	if isPredictable && status.Revision != in.Expected(dryRun).Status.Revision {
		return finding.List{finding.New(codes.ConfigNotLive, subject,
			"the server that answered is not using the configuration in its ConfigMaps").
			WithFix("wait for the rollout; if this lasts, read the server's log")}
	}
	return nil
}

// laterPodMutators returns the IDs of the webhooks that are called after ours, and so could remove a sidecar.
func laterPodMutators(in *checks.Input) []string {
	mutators := webhookchecks.PodMutators(in)
	ours := slices.Index(mutators, in.Install.Webhook)
	var ids []string
	for _, w := range mutators[ours+1:] {
		if !slices.Contains(in.InstalledWebhooks(), w) {
			ids = append(ids, w.ID())
		}
	}
	return ids
}

// SomeDryRunLacksSidecars reports whether a Pod that ought to be injected came back without them.
func SomeDryRunLacksSidecars(in *checks.Input) bool {
	return checks.Once(in, "someDryRunLacksSidecars", findDryRunWithoutSidecars)
}

func findDryRunWithoutSidecars(in *checks.Input) bool {
	return slices.ContainsFunc(admittedAgentDryRuns(in), func(dryRun *cluster.DryRun) bool {
		_, isInjected := workloads.InjectedStatus(dryRun.Admitted)
		return !isInjected
	})
}
