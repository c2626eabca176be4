package agents

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// EnforceLabel sets a namespace's Pod Security level.
const EnforceLabel = api.EnforceLevelLabel

// PortCaptureAdvice says how a Pod can do without its privileged sidecar.
const PortCaptureAdvice = "set defaults.proxy.capture=port or annotate the Pod " + names.CaptureAnnotation +
	": port, which needs no privileges and protects less"

// PodSecurityFix is the fix for an agent whose next Pod is rejected by PodSecurity.
func (a *Agent) PodSecurityFix() string {
	if !a.Next.Exposure.HasRedirect {
		return "meet that level, or lower it on the Namespace"
	}
	return PortCaptureAdvice + "; or lower the level on the Namespace, since " + names.RedirectContainer + " needs level privileged"
}

var podSecurityEvaluator = sync.OnceValue(func() policy.Evaluator {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		panic(err) // It fails only on a malformed check, and these are the library's own.
	}
	return evaluator
})

// PodSecurityViolations says why the level that a namespace enforces rejects the Pod.
// It returns "" for a Pod that is allowed.
func PodSecurityViolations(namespaceLabels map[string]string, pod *corev1.Pod) string {
	privileged := api.LevelVersion{Level: api.LevelPrivileged, Version: api.LatestVersion()}
	defaults := api.Policy{Enforce: privileged, Audit: privileged, Warn: privileged}
	// As in the API server, a malformed label is not an error: it selects the strictest level.
	levels, _ := api.PolicyToEvaluate(namespaceLabels, defaults)

	results := podSecurityEvaluator().EvaluatePod(levels.Enforce, &pod.ObjectMeta, &pod.Spec)
	aggregate := policy.AggregateCheckResults(results)
	return aggregate.ForbiddenDetail()
}
