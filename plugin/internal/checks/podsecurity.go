package checks

import (
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

var podSecurityCheck = Check{
	Name:          "pod-security",
	Title:         "Pod Security",
	needs:         agentSources,
	whyNoEvidence: noSidecars,
	run:           checkPodSecurity,
}

// checkPodSecurity finds the namespaces whose enforced Pod Security level rejects agents once they have sidecars.
func checkPodSecurity(in *input) finding.List {
	return slices.Concat(in.podSecurity(), in.unobservedAgents(), in.SkippedAmong(cluster.SourceNamespaces))
}

// findPodSecurityViolations returns one finding for the agents of a namespace that break its level in the same way.
func findPodSecurityViolations(in *input) finding.List {
	type cause struct {
		namespace  string
		violations string
	}
	rejected := map[cause]affectedAgents{}
	for _, a := range in.agentsWithSidecars() {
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
		f := finding.Finding{
			Code:     codes.PodSecurity,
			Severity: affected.severity(),
			Subject:  namespaceSubject(key.namespace),
			Message: fmt.Sprintf("it enforces Pod Security level %s, which rejects the Pods of %s: %s",
				level, affected, key.violations),
		}
		remedy := finding.Remedy{Advice: advice, Command: allowPrivilegedCommand(key.namespace)}
		found.Add(f.WithRemedy(remedy).WithAffected(affected.subjects()))
	}
	return found
}

func allowPrivilegedCommand(namespace string) string {
	return finding.Kubectl("", "label", "namespace", namespace, agents.EnforceLabel+"=privileged", "--overwrite")
}

func (in *input) podSecurity() finding.List {
	return once(in, "podSecurity", findPodSecurityViolations)
}
