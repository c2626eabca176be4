package checks

import (
	"cmp"
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

var podSecurityCheck = Check{
	Title: "Pod Security admits the injected Pods",
	needs: agentSources,
	run:   checkPodSecurity,
}

// checkPodSecurity finds the namespaces whose enforced Pod Security level rejects agents once they have sidecars.
func checkPodSecurity(in *input) finding.List {
	rejected := map[string]affectedAgents{}
	lastViolations := map[string]string{}
	sidecarAdvice := map[string]string{}
	for _, a := range in.agentsWithSidecars() {
		namespace := a.Request.Namespace
		violations := workloads.PodSecurityViolations(in.Namespaces[namespace], a.admitted)
		if violations != "" {
			rejected[namespace] = append(rejected[namespace], a)
			lastViolations[namespace] = violations
		}
		if sidecar := workloads.PrivilegedSidecar(a.admitted, a.Status); sidecar != "" {
			sidecarAdvice[namespace] = withoutPrivilegesAdvice(a) + ", or allow " + sidecar
		}
	}

	var found finding.List
	for namespace, affected := range rejected {
		level := in.Namespaces[namespace][workloads.EnforceLabel]
		command := fmt.Sprintf("kubectl label namespace %s %s=privileged --overwrite",
			namespace, workloads.EnforceLabel)
		advice := cmp.Or(sidecarAdvice[namespace], "make them meet that level, or lower it")
		found.Add(finding.Finding{
			Code:     finding.PodSecurity,
			Severity: affected.severity(),
			Subject:  finding.About("Namespace", "", namespace),
			Message: fmt.Sprintf("it enforces level %s, which rejects the Pods of %s: %s",
				level, affected, lastViolations[namespace]),
			Fix: advice + ": " + command,
		})
	}
	return found
}

// withoutPrivilegesAdvice says how the agent can do without its privileged sidecar.
func withoutPrivilegesAdvice(a *agent) string {
	if a.Status.Profile == workloads.ProxySidecarProfile {
		return workloads.PortCaptureAdvice
	}
	return "run them without the proxy"
}
