package validate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/typos"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// chartSchema is the chart's values.schema.json, in two forms.
type chartSchema struct {
	// root is for looking up which keys exist, and what the schema says about them.
	root *schemaNode
	// validator checks values against the schema, with the library that Helm uses.
	validator *jsonschema.Schema
}

// schemaNode is the part of a JSON schema that describes keys.
type schemaNode struct {
	Ref                  string                 `json:"$ref"`
	AllOf                []*schemaNode          `json:"allOf"`
	Definitions          map[string]*schemaNode `json:"definitions"`
	Properties           map[string]*schemaNode `json:"properties"`
	PatternProperties    map[string]*schemaNode `json:"patternProperties"`
	Items                *schemaNode            `json:"items"`
	AdditionalProperties json.RawMessage        `json:"additionalProperties"`
	PropertyNames        struct {
		Enum []string `json:"enum"`
	} `json:"propertyNames"`
	// Const is set only for what the chart has removed. It completes "the value must be" with the step to take.
	Const any `json:"const"`
	// Description is advice for a wrong value.
	Description string   `json:"description"`
	Examples    []string `json:"examples"`
}

func parseSchema(text []byte) (*chartSchema, error) {
	root := &schemaNode{}
	if err := json.Unmarshal(text, root); err != nil {
		return nil, fmt.Errorf("cannot read the chart's values.schema.json: %w", err)
	}
	validator, err := compileSchema(text)
	if err != nil {
		return nil, err
	}
	return &chartSchema{root: root, validator: validator}, nil
}

func compileSchema(text []byte) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	const url = "file:///values.schema.json"
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(url, document); err != nil {
		return nil, err
	}
	return compiler.Compile(url)
}

// resolve follows $ref, and the first schema of an allOf, to the node that lists the keys.
// For nil it returns an empty node, which allows every key.
func (s *chartSchema) resolve(node *schemaNode) *schemaNode {
	switch {
	case node == nil:
		return &schemaNode{}
	case len(node.AllOf) > 0:
		return s.resolve(node.AllOf[0])
	case node.Ref != "":
		return s.resolve(s.lookUp(node.Ref))
	default:
		return node
	}
}

// lookUp follows a reference such as #/definitions/addon/properties/selector.
func (s *chartSchema) lookUp(reference string) *schemaNode {
	node := s.root
	steps := strings.Split(strings.TrimPrefix(reference, "#/"), "/")
	for ; node != nil && len(steps) >= 2; steps = steps[2:] {
		if steps[0] == "definitions" {
			node = node.Definitions[steps[1]]
		} else {
			node = node.Properties[steps[1]]
		}
	}
	return node
}

// nodeAt returns the node that describes the value at a path of keys and list indexes.
func (s *chartSchema) nodeAt(path []string) *schemaNode {
	node := s.root
	for _, step := range path {
		if node.Items != nil {
			node = s.resolve(node.Items)
		} else {
			node = s.resolve(node.Properties[step])
		}
	}
	return node
}

// pathsOfKey returns every dotted path under a node at which a key of this name is valid.
// The prefix is the node's own path, with a trailing dot.
func (s *chartSchema) pathsOfKey(key string, node *schemaNode, prefix string) []string {
	var paths []string
	if slices.Contains(node.PropertyNames.Enum, key) {
		paths = append(paths, prefix+key)
	}
	for _, name := range node.propertyKeys() {
		if name == key {
			paths = append(paths, prefix+name)
		}
		child := s.resolve(node.Properties[name])
		paths = append(paths, s.pathsOfKey(key, child, prefix+name+".")...)
	}
	return paths
}

// removalOf returns what the schema says of a key that the chart once had in that mapping, or nil for any other key.
func (s *chartSchema) removalOf(key string, mapping *schemaNode) any {
	for pattern, node := range mapping.PatternProperties {
		if matches, _ := regexp.MatchString(pattern, key); matches { // The validator has compiled the pattern.
			return s.resolve(node).Const
		}
	}
	return nil
}

// allowedKeys returns the keys that a mapping may have, or nil when it may have any.
func (n *schemaNode) allowedKeys() []string {
	if string(n.AdditionalProperties) == "false" {
		return n.propertyKeys()
	}
	return n.PropertyNames.Enum
}

func (n *schemaNode) propertyKeys() []string {
	return slices.Sorted(maps.Keys(n.Properties))
}

// checkConstraints reports the values that the schema, and so Helm, would reject.
// It drops them, so that the later checks can run.
func (c *checker) checkConstraints() error {
	merged, err := c.values.Merged()
	if err != nil {
		return err
	}
	tree := merged.AsMap()
	err = c.schema.validator.Validate(tree)
	if violation, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		c.reportViolation(violation, tree)
	}
	return nil
}

// reportViolation reports the leaves of the validator's tree of errors. The other nodes only group them.
func (c *checker) reportViolation(violation *jsonschema.ValidationError, merged values.Tree) {
	if len(violation.Causes) > 0 {
		for _, cause := range violation.Causes {
			c.reportViolation(cause, merged)
		}
		return
	}

	path := violation.InstanceLocation
	if required, ok := violation.ErrorKind.(*kind.Required); ok {
		for _, key := range required.Missing {
			keyPath := childPath(path, key)
			fix := cmp.Or(c.schema.nodeAt(keyPath).Description, "give it a value")
			c.rejectValue(keyPath, "it is required, and is missing or null", fix)
		}
		return
	}

	// checkKeys has removed the misspelt key that was all of this mapping.
	if _, isEmpty := violation.ErrorKind.(*kind.MinProperties); isEmpty && c.hasFindingUnder(path) {
		c.values.Drop(path)
		return
	}

	value, _ := values.Get(merged, path)
	cause, fix := explainViolation(violation.ErrorKind, value, c.schema.nodeAt(path))
	c.rejectValue(path, cause, fix)
}

func (c *checker) hasFindingUnder(path []string) bool {
	prefix := c.values.Subject(path...).Object + "."
	return slices.ContainsFunc(c.findings, func(f finding.Finding) bool { return strings.HasPrefix(f.Object, prefix) })
}

// rejectValue reports an invalid value and drops it.
func (c *checker) rejectValue(path []string, cause, fix string) {
	c.findings.Add(finding.New(codes.InvalidValue, c.values.Subject(path...), cause).WithFix(fix))
	c.values.Drop(path)
}

// explainViolation words the common violations for someone who has not read the schema.
func explainViolation(violation jsonschema.ErrorKind, value any, node *schemaNode) (cause, fix string) {
	written, _ := json.Marshal(value) // The value came from YAML or a flag, so it can be encoded.

	switch violation := violation.(type) {
	case *kind.Enum:
		return fmt.Sprintf("%.80s is not allowed", written), fixForEnum(violation, value)
	case *kind.Const:
		return fmt.Sprintf("%.80s is no longer allowed", written), fmt.Sprint("it must be ", violation.Want)
	case *kind.Type:
		wanted := strings.Join(violation.Want, " or ")
		return fmt.Sprintf("%.80s has type %s; expected %s", written, violation.Got, wanted), fixForType(violation)
	case *kind.Pattern:
		return fmt.Sprintf("%.80s has the wrong form", written), fixForPattern(violation, node)
	case *kind.Minimum:
		return fmt.Sprintf("%s is too small", written), "use at least " + violation.Want.RatString()
	case *kind.Maximum:
		return fmt.Sprintf("%s is too large", written), "use at most " + violation.Want.RatString()
	case *kind.MinProperties, *kind.MinItems:
		return "it is empty", "give it a value, or remove it"
	default:
		return violation.LocalizedString(message.NewPrinter(language.English)), "correct it"
	}
}

func fixForEnum(violation *kind.Enum, value any) string {
	var allowed []string
	for _, option := range violation.Want {
		allowed = append(allowed, fmt.Sprint(option))
	}
	nearest := typos.Suggest(fmt.Sprint(value), allowed)
	if nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return fmt.Sprintf("use one of %q", allowed)
}

func fixForType(violation *kind.Type) string {
	preferred := violation.Want[0]
	switch {
	case slices.Contains(violation.Want, "string") && (violation.Got == "boolean" || violation.Got == "number"):
		return "quote it, or use --set-string"
	case violation.Got == "string" && (preferred == "boolean" || preferred == "integer"):
		return "write a bare " + preferred + ", without quotes or a unit"
	case preferred == "array":
		return "write a list, as in [a, b]"
	default:
		return "see this key in the chart's values.yaml"
	}
}

func fixForPattern(violation *kind.Pattern, node *schemaNode) string {
	if len(node.Examples) == 0 {
		return "make it match " + violation.Want
	}
	fix := "write it like " + strings.Join(node.Examples, " or ")
	if node.Description != "" {
		fix += "; " + node.Description
	}
	return fix
}
