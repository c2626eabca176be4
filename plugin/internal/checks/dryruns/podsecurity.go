package dryruns

import (
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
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
