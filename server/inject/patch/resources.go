package patch

import (
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/parse"
)

// Resources are requests and limits. They stay encoded until they are needed.
type Resources = jsontext.Value

// QoSResources are those that decide a Pod's QoS class.
var QoSResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// HasAbsurdQuantity reports whether a request or a limit is past the limits of parse.LimitedQuantities.
func HasAbsurdQuantity(encoded Resources) bool {
	if !mayBeAbsurd(encoded) {
		return false
	}
	err := json.Unmarshal(encoded, new(corev1.ResourceRequirements), parse.LimitedQuantities())
	return errors.Is(err, parse.ErrQuantityOutOfRange)
}

// mayBeAbsurd spares nearly every container the decoder. It looks for an exponent, an escape or a long number.
func mayBeAbsurd(encoded Resources) bool {
	const longNumber = 20
	digits := 0
	for _, char := range encoded {
		switch {
		case '0' <= char && char <= '9' || char == '.':
			digits++
		case digits > 0 && (char == 'e' || char == 'E'), char == '\\':
			return true
		default:
			digits = 0
		}
		if digits >= longNumber {
			return true
		}
	}
	return false
}

// DecodeResources returns no requests and no limits for a field that is absent.
func DecodeResources(encoded Resources) corev1.ResourceRequirements {
	var decoded corev1.ResourceRequirements
	// The API server has already rejected a Pod whose quantities do not parse.
	_ = json.Unmarshal(encoded, &decoded, parse.LimitedQuantities())
	return decoded
}

// IsGuaranteed reports whether a container has limits for CPU and memory, and requests that much.
// It takes an absent request to equal its limit, as the API server does.
func IsGuaranteed(encoded Resources) bool {
	resources := DecodeResources(encoded)
	for _, name := range QoSResources {
		limit := resources.Limits[name]
		request, requested := resources.Requests[name]
		if limit.IsZero() || requested && !request.Equal(limit) {
			return false
		}
	}
	return true
}

// Guaranteed returns a copy in which the requests for CPU and memory are raised to their limits.
// A request without a limit becomes the limit.
func Guaranteed(resources corev1.ResourceRequirements) corev1.ResourceRequirements {
	equal := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	maps.Copy(equal.Requests, resources.Requests)
	maps.Copy(equal.Limits, resources.Limits)
	for _, name := range QoSResources {
		if limit, limited := equal.Limits[name]; limited {
			equal.Requests[name] = limit
		} else if request, requested := equal.Requests[name]; requested {
			equal.Limits[name] = request
		}
	}
	return equal
}

// SetResources gives the container those requests and limits, and keeps its others.
func (b *Builder) SetResources(container *Container, wanted corev1.ResourceRequirements) {
	resources := DecodeResources(container.Resources)
	requests := differingQuantities(resources.Requests, wanted.Requests)
	limits := differingQuantities(resources.Limits, wanted.Limits)
	if len(requests) == 0 && len(limits) == 0 {
		return
	}

	pointer := container.pointer() + "/resources"
	if container.Resources == nil || container.Resources.Kind() == 'n' {
		b.SetField(pointer, struct{}{})
	}
	resources.Requests = b.setQuantities(pointer+"/requests", resources.Requests, requests)
	resources.Limits = b.setQuantities(pointer+"/limits", resources.Limits, limits)
	container.Resources = Marshal(resources)
}

// differingQuantities returns those of wanted that own lacks, or has another value for.
func differingQuantities(own, wanted corev1.ResourceList) corev1.ResourceList {
	differing := corev1.ResourceList{}
	for name, value := range wanted {
		if current, set := own[name]; !set || current.Cmp(value) != 0 {
			differing[name] = value
		}
	}
	return differing
}

// setQuantities returns the merged list.
func (b *Builder) setQuantities(pointer string, own, changed corev1.ResourceList) corev1.ResourceList {
	if len(own) == 0 && len(changed) > 0 {
		b.SetField(pointer, changed)
		return changed
	}
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		b.setKey(pointer, string(name), changed[name])
		own[name] = changed[name]
	}
	return own
}
