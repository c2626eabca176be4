package agents

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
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

// LimitViolation is one resource of one container that a LimitRange rejects.
type LimitViolation struct {
	Cause string
	// Values are the chart's values that bring a sidecar within the range, each as KEY=VALUE.
	// There are none for any other container.
	Values []string
}

// LimitRangeViolations applies a LimitRange's bounds for containers to an admitted Pod, as the API server would.
// The namespace's LimitRanges give the defaults for what a container leaves out.
func LimitRangeViolations(limitRange *corev1.LimitRange, inNamespace []*corev1.LimitRange, pod *corev1.Pod) []LimitViolation {
	var violations []LimitViolation
	for _, item := range containerItems(limitRange) {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			for _, name := range boundedResources(item) {
				allowed := boundsOf(item, name)
				actual := usageOf(container, name, inNamespace)
				cause := allowed.violation(actual)
				if cause == "" {
					continue
				}
				_, resourcesKey := workloads.ValuesKeys(pod, container.Name)
				violations = append(violations, LimitViolation{
					Cause:  "container " + container.Name + " " + cause,
					Values: allowed.valuesFor(resourcesKey, actual),
				})
			}
		}
	}
	return violations
}

func containerItems(limitRange *corev1.LimitRange) []corev1.LimitRangeItem {
	return slices.DeleteFunc(slices.Clone(limitRange.Spec.Limits), func(item corev1.LimitRangeItem) bool {
		return item.Type != corev1.LimitTypeContainer
	})
}

func boundedResources(item corev1.LimitRangeItem) []corev1.ResourceName {
	all := corev1.ResourceList{}
	maps.Copy(all, item.Min)
	maps.Copy(all, item.Max)
	maps.Copy(all, item.MaxLimitRequestRatio)
	return slices.Sorted(maps.Keys(all))
}

// usage is a container's request and limit for one resource. Either is nil if it is not set.
type usage struct {
	request *resource.Quantity
	limit   *resource.Quantity
}

func usageOf(container corev1.Container, name corev1.ResourceName, limitRanges []*corev1.LimitRange) usage {
	found := usage{
		request: firstOf(name, container.Resources.Requests, container.Resources.Limits),
		limit:   firstOf(name, container.Resources.Limits),
	}
	for _, limitRange := range limitRanges {
		for _, item := range containerItems(limitRange) {
			// The later lists stand in for the defaults that a LimitRange from a file does not have yet.
			if found.request == nil {
				found.request = firstOf(name, item.DefaultRequest, item.Default, item.Max, item.Min)
			}
			if found.limit == nil {
				found.limit = firstOf(name, item.Default, item.Max)
			}
		}
	}
	return found
}

// firstOf returns the amount in the first list that has the resource, or nil.
func firstOf(name corev1.ResourceName, lists ...corev1.ResourceList) *resource.Quantity {
	for _, list := range lists {
		if amount, ok := list[name]; ok {
			return &amount
		}
	}
	return nil
}

// bounds are what a LimitRange allows of one resource. Each is nil if it is not set.
type bounds struct {
	name    corev1.ResourceName
	minimum *resource.Quantity
	maximum *resource.Quantity
	ratio   *resource.Quantity
}

func boundsOf(item corev1.LimitRangeItem, name corev1.ResourceName) bounds {
	return bounds{
		name:    name,
		minimum: firstOf(name, item.Min),
		maximum: firstOf(name, item.Max),
		ratio:   firstOf(name, item.MaxLimitRequestRatio),
	}
}

// isBelow is false if either amount is not set.
func isBelow(a, b *resource.Quantity) bool {
	return a != nil && b != nil && a.Cmp(*b) < 0
}

// violation returns "" for a usage within the bounds.
func (b bounds) violation(u usage) string {
	switch {
	case isBelow(u.request, b.minimum):
		return fmt.Sprintf("requests %s, below the minimum %s of %s", u.request, b.name, b.minimum)
	case isBelow(b.maximum, u.limit):
		return fmt.Sprintf("has a limit of %s, above the maximum %s of %s", u.limit, b.name, b.maximum)
	case isBelow(b.maximum, u.request):
		return fmt.Sprintf("requests %s, above the maximum %s of %s", u.request, b.name, b.maximum)
	case b.ratio != nil && (u.request == nil || u.limit == nil):
		return fmt.Sprintf("needs both a request and a limit for %s", b.name)
	case b.exceedsRatio(u):
		return fmt.Sprintf("has a %s limit of %s, over %s times its request of %s", b.name, u.limit, b.ratio, u.request)
	default:
		return ""
	}
}

func (b bounds) exceedsRatio(u usage) bool {
	if b.ratio == nil || u.request == nil || u.limit == nil {
		return false
	}
	return float64(u.limit.MilliValue())*1000 > float64(u.request.MilliValue())*float64(b.ratio.MilliValue())
}

// valuesFor returns the values that give the sidecar with that key the nearest usage within the bounds.
func (b bounds) valuesFor(key string, actual usage) []string {
	if key == "" || actual.request == nil || actual.limit == nil {
		return nil
	}

	fitted := actual
	if isBelow(fitted.request, b.minimum) {
		fitted.request = b.minimum
	}
	if isBelow(b.maximum, fitted.request) {
		fitted.request = b.maximum
	}
	if isBelow(b.maximum, fitted.limit) {
		fitted.limit = b.maximum
	}
	if b.exceedsRatio(fitted) {
		fitted.request = b.smallestRequestFor(fitted.limit)
	}
	if isBelow(fitted.limit, fitted.request) {
		fitted.limit = fitted.request
	}

	var values []string
	if !fitted.request.Equal(*actual.request) {
		values = append(values, fmt.Sprintf("defaults.resources.%s.requests.%s=%s", key, b.name, fitted.request))
	}
	if !fitted.limit.Equal(*actual.limit) {
		values = append(values, fmt.Sprintf("defaults.resources.%s.limits.%s=%s", key, b.name, fitted.limit))
	}
	return values
}

// smallestRequestFor rounds up to a whole millicore or mebibyte.
func (b bounds) smallestRequestFor(limit *resource.Quantity) *resource.Quantity {
	const mebibyte = 1 << 20
	ratio := float64(b.ratio.MilliValue()) / 1000
	if b.name == corev1.ResourceCPU {
		millicores := math.Ceil(float64(limit.MilliValue()) / ratio)
		return resource.NewMilliQuantity(int64(millicores), resource.DecimalSI)
	}
	mebibytes := math.Ceil(float64(limit.Value()) / ratio / mebibyte)
	return resource.NewQuantity(int64(mebibytes)*mebibyte, resource.BinarySI)
}
