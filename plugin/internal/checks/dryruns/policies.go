package dryruns

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// PodSecurityCheck applies the level of each namespace to its agents.
var PodSecurityCheck = checks.Check{
	Name:          "pod-security",
	Title:         "Pod Security",
	Needs:         checks.AgentSources,
	WhyNoEvidence: checks.NoSidecars,
	Run:           checkPodSecurity,
}

// checkPodSecurity finds the namespaces whose enforced Pod Security level rejects agents once they have sidecars.
func checkPodSecurity(in *checks.Input) finding.List {
	return slices.Concat(PodSecurity(in), in.UnobservedAgents(), in.SkippedAmong(cluster.SourceNamespaces))
}

// PodSecurity returns a finding for each way in which a namespace's level rejects agents.
func PodSecurity(in *checks.Input) finding.List {
	return checks.Once(in, "podSecurity", findPodSecurityViolations)
}

func findPodSecurityViolations(in *checks.Input) finding.List {
	type cause struct {
		namespace  string
		violations string
	}
	rejected := map[cause]checks.Affected{}
	for _, a := range in.AgentsWithSidecars() {
		if a.PodSecurity != "" {
			key := cause{namespace: a.Namespace, violations: a.PodSecurity}
			rejected[key] = append(rejected[key], a)
		}
	}

	var found finding.List
	for key, affected := range rejected {
		advice := "make the Pods meet that level, or lower the namespace's level"
		if affected[0].Next.Exposure.HasRedirect {
			advice = agents.PortCaptureAdvice + ", or lower the namespace's level to allow " + names.RedirectContainer
		}
		level := in.Namespaces[key.namespace][agents.EnforceLabel]
		f := finding.New(codes.PodSecurity, checks.NamespaceSubject(key.namespace),
			fmt.Sprintf("it enforces Pod Security level %s, which rejects the Pods of %s: %s",
				level, affected, key.violations)).
			WithSeverity(affected.Severity())
		remedy := finding.Remedy{Advice: advice, Command: allowPrivilegedCommand(key.namespace)}
		found.Add(f.WithRemedy(remedy).WithAffected(affected.Subjects()))
	}
	return found
}

func allowPrivilegedCommand(namespace string) string {
	return finding.Kubectl("", "label", "namespace", namespace, agents.EnforceLabel+"=privileged", "--overwrite")
}

// LimitRanges returns a finding for each LimitRange that rejects agents.
func LimitRanges(in *checks.Input) finding.List {
	return checks.Once(in, "limitRanges", findLimitRangeViolations)
}

func findLimitRangeViolations(in *checks.Input) finding.List {
	var found finding.List
	for _, neighbours := range lists.GroupBy(in.AgentsWithSidecars(), func(a *agents.Agent) string { return a.Namespace }) {
		inNamespace := in.LimitRanges[neighbours[0].Namespace]
		for _, limitRange := range inNamespace {
			found.Add(limitRangeFindings(limitRange, inNamespace, neighbours)...)
		}
	}
	return found
}

func limitRangeFindings(limitRange *corev1.LimitRange, inNamespace []*corev1.LimitRange, neighbours []*agents.Agent) finding.List {
	var affected checks.Affected
	var causes []string
	values := sets.New[string]()
	rejectsApp := false
	for _, a := range neighbours {
		violations := agents.LimitRangeViolations(limitRange, inNamespace, a.Next.Pod)
		if a.IsExample {
			// The example's own container says nothing about the agents to come.
			violations = slices.DeleteFunc(violations, func(v agents.LimitViolation) bool { return len(v.Values) == 0 })
		}
		if len(violations) > 0 {
			affected = append(affected, a)
		}
		for _, violation := range violations {
			causes = append(causes, violation.Cause)
			values.Insert(violation.Values...)
			rejectsApp = rejectsApp || len(violation.Values) == 0
		}
	}
	if len(affected) == 0 {
		return nil
	}

	var fixes []string
	if rejectsApp {
		fixes = append(fixes, "bring the resources of the app's own containers within that range")
	}
	if values.Len() > 0 {
		fixes = append(fixes, "set these values of the chart, unless a Pod's annotations override them: "+
			strings.Join(sets.List(values), ","))
	}
	f := finding.New(codes.PodsRejected, affected[0].Subject(),
		fmt.Sprintf("LimitRange %s rejects the Pods of %s: %s", limitRange.Name, affected, lists.SummarizeWith(causes, "; "))).
		WithSeverity(affected.Severity()).
		WithCulprit(finding.About("LimitRange", limitRange.Namespace, limitRange.Name)).
		WithFix(strings.Join(fixes, ", and "))
	return finding.List{f.WithAffected(affected.Subjects())}
}
