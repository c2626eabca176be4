package agents

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
)

var runtimeTargetsCheck = checks.Check{
	Name:          "runtime-targets",
	Title:         "AgentRuntime targets",
	Needs:         []cluster.Source{cluster.SourceRuntimes, cluster.SourceAgents, cluster.SourceTargets},
	WhyNoEvidence: noRuntimes,
	Run:           checkRuntimeTargets,
}

// checkRuntimeTargets finds the AgentRuntimes that have no effect, because an older one has the same target,
// or because the target is missing or is not labelled for injection.
func checkRuntimeTargets(in *checks.Input) finding.List {
	var found finding.List
	for target, candidates := range in.Runtimes {
		found.Add(duplicateRuntimeFindings(in.WatchedRuntimes(target), target)...)
		found.Add(targetFindings(in, candidates, target)...)
	}
	return found
}

func duplicateRuntimeFindings(candidates []*v1alpha1.AgentRuntime, target workloads.Key) finding.List {
	if len(candidates) < 2 {
		return nil
	}
	oldest := owner.Oldest(candidates)
	var found finding.List
	for _, candidate := range candidates {
		if candidate == oldest {
			continue
		}
		platform := workloads.NamesOfRuntime(candidate)
		older := oldest.Name
		if oldestNames := workloads.NamesOfRuntime(oldest); oldestNames != platform {
			older += " of " + oldestNames.RuntimeGroup
		}
		found.Add(finding.New(codes.DuplicateRuntime, finding.About("AgentRuntime", target.Namespace, candidate.Name),
			fmt.Sprintf("it is ignored, because the older %s also targets %s", older, target.Link)).
			WithSeverity(agents.SeverityIfIgnored(candidate)).WithRemedy(finding.Remedy{
			Advice:  "copy its settings into the older one, then delete it",
			Command: finding.Kubectl(target.Namespace, "delete", platform.RuntimeResource(), candidate.Name),
		}))
	}
	return found
}

func targetFindings(in *checks.Input, candidates []*v1alpha1.AgentRuntime, target workloads.Key) finding.List {
	agentRuntime := owner.Oldest(candidates)
	subject := finding.About("AgentRuntime", target.Namespace, agentRuntime.Name)
	workload, exists := in.Targets[target]
	if !exists {
		return finding.List{finding.New(codes.TargetMissing, subject,
			fmt.Sprintf("its target %s, in API group %q, does not exist", target.Link, target.Group)).
			WithSeverity(agents.SeverityIfIgnored(candidates...)).
			WithFix("correct the apiVersion, kind and name in targetRef, or create the workload")}
	}
	// Without a Pod template there is no telling how the target labels its Pods.
	if workload == nil || workloads.IsAgentOrTool(workload.Pod.Labels) {
		return nil
	}
	platform := workloads.NamesOfRuntime(agentRuntime)
	fix := addTypeLabelFix(workload, cmp.Or(agentRuntime.Spec.Type, names.Agent))
	if platform == workloads.RossoctlNames {
		fix = finding.Remedy{
			Advice: "check that Rossoctl's operator runs; its admission policy lets nobody else add that label",
		}
	}
	f := finding.New(codes.TargetUnlabelled, subject,
		fmt.Sprintf("the Pods of %s have no %s label, so they are not injected",
			target.Link, platform.TypeLabel)).
		WithSeverity(agents.SeverityIfIgnored(candidates...))
	return finding.List{f.WithRemedy(fix)}
}

// addTypeLabelFix says how to label a workload's Pod template, with the command if one would work.
func addTypeLabelFix(workload *workloads.Workload, agentType string) finding.Remedy {
	const advice = "let kagenti-operator label it, or add the label to its Pod template"
	if !names.IsAgentOrTool(agentType) {
		return finding.Remedy{Advice: advice}
	}
	return templateFix(workload, advice, "labels", names.TypeLabel, agentType)
}

// templateFix has the command that sets one of the labels or annotations of a Pod template, if one would work.
func templateFix(workload *workloads.Workload, advice, field, key, value string) finding.Remedy {
	// Patching a Pod does not inject it, and a Job's template is immutable.
	if workload.Kind == "Pod" || workload.Kind == "Job" {
		return finding.Remedy{Advice: advice}
	}
	patch := checks.NestedPatch(value, slices.Concat(workload.TemplatePath, []string{"metadata", field, key})...)
	resource := strings.ToLower(workload.Kind) + "." + workload.Group
	return finding.Remedy{
		Advice:  advice,
		Command: finding.Kubectl(workload.Namespace, "patch", resource, workload.Name, "--type=merge", "-p", patch),
	}
}

func noRuntimes(in *checks.Input) string {
	return checks.UnlessFound(len(in.Runtimes) > 0, "there is no AgentRuntime")
}

var authCheck = checks.Check{
	Name:          "runtime-auth",
	Title:         "Rules of AgentRuntimes",
	Needs:         checks.AgentSources,
	AlsoReads:     []cluster.Source{cluster.SourceConfigurations},
	WhyNoEvidence: noRuntimeWithAuth,
	Run:           checkAuth,
}

// checkAuth finds the auth that is invalid, that no proxy enforces, or without which a Pod could start.
func checkAuth(in *checks.Input) finding.List {
	if in.IsUnread(cluster.SourceRuntimes) {
		return finding.List{in.Skipped(cluster.SourceRuntimes)}
	}

	var found finding.List
	refusing := sets.New[*v1alpha1.AgentRuntime]()
	for _, a := range in.WithExamples() {
		for _, f := range a.AuthFindings {
			if f.Code == codes.AuthNotRequired && a.Template != nil {
				f = f.WithRemedy(templateFix(a.Template, f.Fix, "annotations", names.RequireAuthAnnotation, "true"))
			}
			found.Add(f)
		}
		// These are the same findings as in checkAdmission, so that neither check passes.
		for _, f := range admissionFindings(a) {
			if slices.Contains(agents.AuthRefusals, f.Code) {
				found.Add(f)
				refusing.Insert(a.Runtime())
			}
		}
	}

	for _, runtime := range in.Runtimes.All() {
		if fault := settings.AuthFault(runtime); fault != "" && !refusing.Has(runtime) {
			found.Add(finding.New(codes.InvalidAuth, finding.About("AgentRuntime", runtime.Namespace, runtime.Name),
				"it is invalid at "+fault).
				WithFix("correct it; until then the webhook refuses its Pods"))
		}
	}
	return found
}

func noRuntimeWithAuth(in *checks.Input) string {
	return checks.UnlessFound(slices.ContainsFunc(in.Runtimes.All(), (*v1alpha1.AgentRuntime).HasAuth), "no AgentRuntime has auth")
}
