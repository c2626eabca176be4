package checks

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

var podSecurity = Check{
	Title: "Pod Security admits the injected Pods",
	needs: agentSources,
	run: func(in *input, found *finding.List) {
		rejected, why := map[string]victims{}, map[string]string{}
		for _, a := range in.withSidecars() {
			namespace := a.Request.Namespace
			if violations := workloads.PodSecurityViolations(in.Namespaces[namespace], a.admitted); violations != "" {
				rejected[namespace], why[namespace] = append(rejected[namespace], a), violations
			}
		}
		for namespace, agents := range rejected {
			found.Add(finding.Finding{
				Code:     finding.PodSecurity,
				Severity: agents.severity(),
				Subject:  finding.About("Namespace", "", namespace),
				Message:  fmt.Sprintf("it enforces level %s, which rejects the Pods of %s: %s", in.Namespaces[namespace][workloads.EnforceLabel], agents, why[namespace]),
				Fix:      fmt.Sprintf("run them without the proxy, or allow proxy-init: kubectl label namespace %s %s=privileged --overwrite", namespace, workloads.EnforceLabel),
			})
		}
	},
}
