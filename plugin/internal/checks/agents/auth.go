package agents

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
)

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
