package workloads

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
)

// EnforceLabel sets a namespace's Pod Security level.
const EnforceLabel = api.EnforceLevelLabel

var evaluator = sync.OnceValue(func() policy.Evaluator {
	e, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		panic(err) // the library's own checks are well formed
	}
	return e
})

// PodSecurityViolations says why the level that a namespace enforces rejects the Pod, or "".
func PodSecurityViolations(namespaceLabels map[string]string, pod *corev1.Pod) string {
	open := api.LevelVersion{Level: api.LevelPrivileged, Version: api.LatestVersion()}
	// Like the API server, this reads a malformed label as the strictest level.
	levels, _ := api.PolicyToEvaluate(namespaceLabels, api.Policy{Enforce: open, Audit: open, Warn: open})
	result := policy.AggregateCheckResults(evaluator().EvaluatePod(levels.Enforce, &pod.ObjectMeta, &pod.Spec))
	return result.ForbiddenDetail()
}
