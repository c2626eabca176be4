package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kagenti/kagenti-webhook/server/inject/problem"
	"github.com/kagenti/kagenti-webhook/server/inject/selectors"
)

// maxVariants bounds the combinations of overrides that can apply to a Pod, since each is checked in advance.
const maxVariants = 512

// Override is one entry of overrides in config.yaml. Its settings are merged over the rest of the file.
type Override struct {
	Name       string                `json:"name"`
	Namespaces []string              `json:"namespaces"`
	Selector   *metav1.LabelSelector `json:"selector"`
	overridable

	selector labels.Selector
}

// overridable is the part of config.yaml that an override may set.
type overridable struct {
	Profile        json.RawMessage `json:"profile,omitempty"`
	Images         json.RawMessage `json:"images,omitempty"`
	Resources      json.RawMessage `json:"resources,omitempty"`
	Proxy          json.RawMessage `json:"proxy,omitempty"`
	Auth           json.RawMessage `json:"auth,omitempty"`
	Trace          json.RawMessage `json:"trace,omitempty"`
	NativeSidecars json.RawMessage `json:"nativeSidecars,omitempty"`
}

// Variant places a configuration among those that the overrides make. It is empty for config.yaml itself.
type Variant struct {
	// Applied names the overrides in this configuration, in order.
	Applied []string
	// Below is the configuration without the last of them.
	Below *Config

	// above has each configuration with one more override, by the name of that override.
	above map[string]*Config
	// document is the file with the overrides merged in.
	document object
}

// For returns the configuration for a Pod: this one, under each override that selects the Pod.
func (c *Config) For(namespace string, podLabels map[string]string) *Config {
	current := c
	for _, override := range c.overridesByNamespace[namespace] {
		if override.selector.Matches(labels.Set(podLabels)) {
			current = current.Variant.above[override.Name]
		}
	}
	return current
}

// Variants returns this configuration, and every other that For can return.
func (c *Config) Variants() []*Config {
	variants := []*Config{c}
	for _, name := range slices.Sorted(maps.Keys(c.Variant.above)) {
		variants = append(variants, c.Variant.above[name].Variants()...)
	}
	return variants
}

// validateOverrides checks what selects the Pods. buildVariants checks the settings.
func (c *Config) validateOverrides(at problem.Path) {
	for i := range c.Overrides {
		override := &c.Overrides[i]
		override.validate(at.Index(i))
		isNamesake := func(earlier Override) bool { return earlier.Name == override.Name }
		if slices.ContainsFunc(c.Overrides[:i], isNamesake) {
			at.Index(i).Child("name").Reportf("two overrides are named %q", override.Name)
		}
	}
}

func (o *Override) validate(at problem.Path) {
	at.Child("name").Validate(o.Name, validation.IsDNS1123Label)
	if len(o.Namespaces) == 0 {
		at.Child("namespaces").Reportf("is missing; list the namespaces, or change the defaults for all of them")
	}
	for _, namespace := range o.Namespaces {
		at.Child("namespaces").Validate(namespace, validation.IsDNS1123Label)
	}

	o.selector = labels.Everything()
	if o.Selector == nil {
		return
	}
	selector, err := metav1.LabelSelectorAsSelector(o.Selector)
	if err != nil {
		at.Child("selector").Reportf("%v", err)
		return
	}
	o.selector = selector
}

// variantBuilder makes the configuration for each combination of overrides that a Pod can meet.
// A fault in one then fails the install, and not some Pod weeks later.
type variantBuilder struct {
	base     *Config
	count    int
	problems problem.Problems
}

// combination is a configuration, with the selectors that a Pod must match to get it.
type combination struct {
	config    *Config
	selectors []labels.Selector
}

// buildVariants takes the valid file that the configuration was read from.
func (c *Config) buildVariants(encoded json.RawMessage) problem.Problems {
	c.Variant.document, _ = asObject(encoded)
	// The variants share these with the base.
	delete(c.Variant.document, "addons")
	delete(c.Variant.document, "mirror")
	delete(c.Variant.document, "overrides")

	builder := &variantBuilder{base: c}
	c.overridesByNamespace = map[string][]*Override{}
	reachable := map[string][]combination{}
	for i := range c.Overrides {
		override := &c.Overrides[i]
		for _, namespace := range slices.Compact(slices.Sorted(slices.Values(override.Namespaces))) {
			if c.overridesByNamespace[namespace] == nil {
				reachable[namespace] = []combination{{config: c}}
			}
			c.overridesByNamespace[namespace] = append(c.overridesByNamespace[namespace], override)
			reachable[namespace] = builder.extend(reachable[namespace], i)
		}
	}
	return builder.problems
}

// extend returns the combinations that a namespace's Pods can meet, once it has one more override.
func (b *variantBuilder) extend(earlier []combination, index int) []combination {
	override := &b.base.Overrides[index]
	var extended []combination
	for _, below := range earlier {
		if !override.selector.Empty() {
			extended = append(extended, below) // for the Pods that the override does not select
		}
		isExcluded := slices.ContainsFunc(below.selectors, func(selector labels.Selector) bool {
			return !selectors.CanOverlap(selector, override.selector)
		})
		if isExcluded {
			continue
		}
		if variant := b.variantOf(below.config, index); variant != nil {
			withThis := append(slices.Clip(below.selectors), override.selector)
			extended = append(extended, combination{config: variant, selectors: withThis})
		}
	}
	return extended
}

// variantOf returns the configuration with one more override, or nil if that is not valid.
func (b *variantBuilder) variantOf(below *Config, index int) *Config {
	override := &b.base.Overrides[index]
	if variant, tried := below.Variant.above[override.Name]; tried {
		return variant
	}
	b.count++
	if b.count > maxVariants {
		b.report("overrides", fmt.Sprintf("they can apply to Pods in over %d combinations; "+
			"merge some, or give those of one namespace selectors that exclude each other", maxVariants))
		return nil
	}

	variant := b.parse(below, index)
	if below.Variant.above == nil {
		below.Variant.above = map[string]*Config{}
	}
	below.Variant.above[override.Name] = variant
	return variant
}

func (b *variantBuilder) parse(below *Config, index int) *Config {
	override := &b.base.Overrides[index]
	settings, _ := asObject(encode(override.overridable))
	document := merge(below.Variant.document, settings)

	variant, problems := parseFile(encode(document))
	for _, found := range problems {
		b.reportInOverride(found, index, below)
	}
	if len(problems) > 0 {
		return nil
	}

	variant.Addons = b.base.Addons
	variant.Mirror = b.base.Mirror
	variant.Variant = Variant{
		Applied:  append(slices.Clip(below.Variant.Applied), override.Name),
		Below:    below,
		document: document,
	}
	return variant
}

func (b *variantBuilder) reportInOverride(found problem.Problem, index int, below *Config) {
	if applied := below.Variant.Applied; len(applied) > 0 {
		found.Message += " (on top of override " + strings.Join(applied, " and ") + ")"
	}
	b.report(joinPath(fmt.Sprintf("overrides[%d]", index), found.Path), found.Message)
}

// report keeps only the first problem of a key, which many combinations may share.
func (b *variantBuilder) report(path, message string) {
	isAtPath := func(earlier problem.Problem) bool { return earlier.Path == path }
	if !slices.ContainsFunc(b.problems, isAtPath) {
		b.problems = append(b.problems, problem.Problem{Path: path, Message: message})
	}
}

// object is a JSON object whose values are still encoded.
type object map[string]json.RawMessage

func asObject(encoded json.RawMessage) (decoded object, isObject bool) {
	err := json.Unmarshal(encoded, &decoded)
	return decoded, err == nil && decoded != nil
}

// merge combines objects key by key. Anything else replaces what is below it, as in Helm values.
// A null is kept, since it removes a built-in default too.
func merge(below, above object) object {
	merged := maps.Clone(below)
	for key, value := range above {
		lower, lowerIsObject := asObject(below[key])
		upper, upperIsObject := asObject(value)
		if lowerIsObject && upperIsObject {
			value = encode(merge(lower, upper))
		}
		merged[key] = value
	}
	return merged
}

func encode(value any) json.RawMessage {
	encoded, _ := json.Marshal(value) // It was decoded from JSON.
	return encoded
}
