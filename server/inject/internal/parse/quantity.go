package parse

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// quantityFormat is narrower than Kubernetes' own. It allows no sign, and no exponent so
// large that comparing two quantities would take minutes.
var quantityFormat = regexp.MustCompile(`^(\d{1,19}(\.\d{0,9})?|\.\d{1,9})([mkMGTPE]|[KMGTPE]i|[eE]\+?\d{1,2})?$`)

// Quantity reads a request or a limit for the named resource.
func Quantity(name corev1.ResourceName, text string) (resource.Quantity, error) {
	if !quantityFormat.MatchString(text) {
		return resource.Quantity{}, errors.New("it is not a quantity")
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil {
		return resource.Quantity{}, err
	}
	if name != corev1.ResourceCPU && strings.HasSuffix(text, "m") {
		return resource.Quantity{}, errors.New("m means thousandths of a byte; megabytes are M or Mi")
	}
	return quantity, nil
}

// RequestsAboveLimits lists, in order, the resources for which the API server would reject a container.
func RequestsAboveLimits(resources corev1.ResourceRequirements) []corev1.ResourceName {
	var names []corev1.ResourceName
	for name, request := range resources.Requests {
		limit, limited := resources.Limits[name]
		if limited && request.Cmp(limit) > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
