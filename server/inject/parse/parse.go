// Package parse reads the values that people type into annotations and config.yaml.
// Each error completes a sentence such as `annotation KEY is "VALUE": ...`.
package parse

import (
	"bytes"
	_ "crypto/sha512" // Image digests may use it, and the reference parser accepts only linked hashes.
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/distribution/reference"
	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Bool reads true or false, in any letter case.
func Bool(text string) (bool, error) {
	switch {
	case strings.EqualFold(text, "true"):
		return true, nil
	case strings.EqualFold(text, "false"):
		return false, nil
	}
	return false, errors.New("it is neither true nor false")
}

// SecretName accepts what a Secret can be named.
func SecretName(text string) (string, error) {
	if len(validation.IsDNS1123Subdomain(text)) > 0 {
		return "", errors.New("it is not a Secret's name")
	}
	return text, nil
}

// PathList reads text such as "/metrics, /public/*".
func PathList(text string) (proxyconfig.Paths, error) {
	patterns := splitList(text)
	for _, pattern := range patterns {
		if err := proxyconfig.CheckPattern(pattern); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

var wildcard = regexp.MustCompile(`\[[^]]*]|[*?]`)

// CheckCanonical finds a pattern that would open nothing in the built-in proxy, which opens only canonical paths.
func CheckCanonical(pattern string) error {
	example := wildcard.ReplaceAllString(pattern, "x")
	if !proxyconfig.IsCanonical(example) {
		return fmt.Errorf("%.40q would open nothing, because the builtin profile opens only paths of "+
			"letters, digits and /-._~:@=, with no doubled slash and no dot at the end of a segment", pattern)
	}
	return nil
}

// splitList splits on commas, semicolons and white space, since people type all three.
func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool {
		return r == ',' || r == ';' || unicode.IsSpace(r)
	})
}

// Union joins two lists in order, without repeats. It does not modify either.
func Union[List ~[]Item, Item comparable](first, second List) List {
	var union List
	seen := make(map[Item]bool)
	for _, item := range slices.Concat(first, second) {
		if !seen[item] {
			seen[item] = true
			union = append(union, item)
		}
	}
	return union
}

// CheckImage returns an error unless the kubelet could parse the image's name.
func CheckImage(image string) error {
	if _, err := reference.ParseNormalizedNamed(image); err != nil {
		return fmt.Errorf("%q is not an image name: %w", image, err)
	}
	return nil
}

// CheckPullPolicy returns an error unless the policy is one of Kubernetes' three.
func CheckPullPolicy(policy corev1.PullPolicy) error {
	switch policy {
	case corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever:
		return nil
	}
	return fmt.Errorf("%q is not Always, IfNotPresent or Never", policy)
}

// PortRange includes both of its ends. A single port is a range of one.
type PortRange struct {
	First uint16
	Last  uint16
}

// Port is the range that holds only that port.
func Port(number uint16) PortRange {
	return PortRange{First: number, Last: number}
}

// Ports is a list of ports and ranges.
type Ports []PortRange

var rangeSeparator = regexp.MustCompile(`\s*[-:]\s*`)

// PortList reads text such as "5432, 8000-8010".
func PortList(text string) (Ports, error) {
	// Spaces around a dash must go first, or they would split the range in two.
	text = rangeSeparator.ReplaceAllString(text, "-")

	var ports Ports
	for _, item := range splitList(text) {
		portRange, err := readPortRange(item)
		if err != nil {
			return nil, err
		}
		ports = append(ports, portRange)
	}
	return ports, nil
}

func readPortRange(item string) (PortRange, error) {
	firstText, lastText, isRange := strings.Cut(item, "-")
	if !isRange {
		lastText = firstText
	}
	first, firstErr := strconv.ParseUint(firstText, 10, 16)
	last, lastErr := strconv.ParseUint(lastText, 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 {
		return PortRange{}, fmt.Errorf("%.40q is not a port or a range of ports from 1 to 65535", item)
	}
	if first > last {
		return PortRange{}, fmt.Errorf("the range %.40q runs backwards", item)
	}
	return PortRange{First: uint16(first), Last: uint16(last)}, nil
}

// Contains reports whether the port lies in any of the ranges.
func (p Ports) Contains(port int32) bool {
	return slices.ContainsFunc(p, func(r PortRange) bool {
		return int32(r.First) <= port && port <= int32(r.Last)
	})
}

// String is a comma-separated list as proxy-init reads it, such as "5432,8000:8010".
func (p Ports) String() string {
	items := make([]string, len(p))
	for i, r := range p {
		items[i] = strconv.Itoa(int(r.First))
		if r.Last != r.First {
			items[i] += ":" + strconv.Itoa(int(r.Last))
		}
	}
	return strings.Join(items, ",")
}

// PortNumber reads a single port.
func PortNumber(text string) (int32, error) {
	number, err := strconv.ParseUint(text, 10, 16)
	if err != nil || number == 0 {
		return 0, errors.New("it is not a port number from 1 to 65535")
	}
	return int32(number), nil
}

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
