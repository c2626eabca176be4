package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// toJSON converts a file that must be exactly one YAML document.
func toJSON(data []byte) (json.RawMessage, problem.Problems) {
	encoded, err := yaml.YAMLToJSONStrict(data)
	switch {
	case err != nil:
		onOneLine := strings.Join(strings.Fields(err.Error()), " ")
		return nil, problem.Problems{{Message: onOneLine}}
	case countDocuments(data) > 1:
		return nil, problem.Problems{{Message: "the file holds more than one YAML document; merge them"}}
	case string(encoded) == "null":
		return nil, problem.Problems{{Message: "the file is empty; write {} to use the defaults"}}
	}
	return encoded, nil
}

// countDocuments leaves out empty documents, and counts one that does not parse.
func countDocuments(data []byte) int {
	decoder := yamlv3.NewDecoder(bytes.NewReader(data))
	count := 0
	for {
		var document yamlv3.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return count
		}
		if err != nil {
			return count + 1
		}
		if len(document.Content) > 0 && document.Content[0].Tag != "!!null" {
			count++
		}
	}
}

// decode reads a file over what target points to. It is strict, because a key
// that is misspelt or left blank would silently mean "the default".
func decode(encoded json.RawMessage, target any, mayBeNull func(path string) bool) problem.Problems {
	strictErrors, err := kjson.UnmarshalStrict(encoded, target)
	if err != nil {
		return problem.Problems{describeFailure(encoded, target, err)}
	}

	var problems problem.Problems
	for _, strictErr := range strictErrors {
		if unknown, ok := errors.AsType[kjson.FieldError](strictErr); ok {
			const message = "unknown key; check its spelling and indentation"
			problems = append(problems, problem.Problem{Path: unknown.FieldPath(), Message: message})
		}
	}
	for _, path := range nullPaths("", encoded) {
		if !mayBeNull(path) {
			const message = "has no value; give it one, or remove the key"
			problems = append(problems, problem.Problem{Path: path, Message: message})
		}
	}
	return problems
}

// describeFailure names the key that has the wrong type. The strict decoder does not
// export its error type, so the standard decoder reads the text again.
func describeFailure(encoded json.RawMessage, target any, err error) problem.Problem {
	scratch := reflect.New(reflect.TypeOf(target).Elem()).Interface()
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(encoded, scratch))
	if !ok {
		return problem.Problem{Message: err.Error()}
	}
	return problem.Problem{
		Path:    mismatch.Field,
		Message: "expected " + describeType(mismatch.Type) + ", found " + mismatch.Value,
	}
}

func describeType(goType reflect.Type) string {
	switch goType.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "text"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "keys and values"
	case reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}

// nullPaths lists the keys at or below a path that have no value.
func nullPaths(path string, encoded json.RawMessage) []string {
	if string(encoded) == "null" {
		return []string{path}
	}
	// No setting lies deeper, and each level costs another pass over the text.
	const mostDots = 4
	if strings.Count(path, ".") >= mostDots {
		return nil
	}
	var paths []string
	// A field that is left blank would loosen its rule. Other lists hold Kubernetes types, in which null is usual.
	if path == "auth.allow" {
		var rules []json.RawMessage
		_ = json.Unmarshal(encoded, &rules) // decode has seen that it is a list
		for i, rule := range rules {
			paths = append(paths, nullPaths(fmt.Sprintf("%s[%d]", path, i), rule)...)
		}
	}

	var children map[string]json.RawMessage
	_ = json.Unmarshal(encoded, &children) // anything but an object has no keys
	for _, key := range slices.Sorted(maps.Keys(children)) {
		paths = append(paths, nullPaths(joinPath(path, key), children[key])...)
	}
	return paths
}

func joinPath(parent, child string) string {
	if parent == "" || child == "" {
		return parent + child
	}
	return parent + "." + child
}

// scalar is a value that YAML may read as a number or as text, such as a port or a quantity.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	isText := json.Unmarshal(data, (*string)(s)) == nil
	if !isText {
		*s = scalar(data)
	}
	return nil
}
