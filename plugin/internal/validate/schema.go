package validate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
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
