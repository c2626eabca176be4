package parse

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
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

const (
	maxQuantityLength = 64
	maxExponentDigits = 2
)

// ErrQuantityOutOfRange is the error for a quantity that is past the limits.
var ErrQuantityOutOfRange = errors.New("a quantity may have at most 64 characters, and an exponent from -99 to 99")

// LimitedQuantities makes json.Unmarshal fail with ErrQuantityOutOfRange for such a quantity, without parsing it.
// Kubernetes' own parser accepts a value such as 1e-999999999, and then takes hours to round or compare it.
func LimitedQuantities() json.Options {
	return limitedQuantities
}

var limitedQuantities = json.WithUnmarshalers(json.UnmarshalFunc(unmarshalQuantity))

func unmarshalQuantity(encoded []byte, quantity *resource.Quantity) error {
	text := bytes.Trim(encoded, `"`)
	if len(text) > maxQuantityLength || exponentDigits(text) > maxExponentDigits {
		return fmt.Errorf("%.40q is out of range: %w", text, ErrQuantityOutOfRange)
	}
	return quantity.UnmarshalJSON(encoded)
}

// exponentDigits counts what follows an e, without its sign and leading zeros.
func exponentDigits(text []byte) int {
	index := bytes.IndexAny(text, "eE")
	if index < 0 {
		return 0
	}
	exponent := bytes.TrimSpace(text[index+1:])
	return len(bytes.TrimLeft(exponent, "+-0"))
}
