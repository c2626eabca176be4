package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/server/inject/internal/problem"
)

// file is a YAML file that is being decoded. Decoding is strict, because a key
// that is misspelt or left blank would silently mean "the default".
type file struct {
	encoded     json.RawMessage
	wrongTypes  problem.Problems
	unknownKeys problem.Problems
}

// readFile returns nil for a file that is not exactly one YAML document, and reports why.
func readFile(data []byte, at problem.Path) *file {
	encoded, err := yaml.YAMLToJSONStrict(data)
	switch {
	case err != nil:
		onOneLine := strings.Join(strings.Fields(err.Error()), " ")
		at.Reportf("%s", onOneLine)
	case countDocuments(data) > 1:
		at.Reportf("the file holds more than one YAML document; merge them")
	case string(encoded) == "null":
		at.Reportf("the file is empty; write {} to use the defaults")
	default:
		return &file{encoded: encoded}
	}
	return nil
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

// decode reads the part of the file at a path over what target points to.
func (f *file) decode(path string, encoded json.RawMessage, target any) {
	strictErrors, err := kjson.UnmarshalStrict(encoded, target)
	if err != nil {
		f.wrongTypes = append(f.wrongTypes, describeFailure(path, encoded, target, err))
		return
	}
	for _, strictErr := range strictErrors {
		if unknown, ok := errors.AsType[kjson.FieldError](strictErr); ok {
			f.addUnknownKey(joinPath(path, unknown.FieldPath()))
		}
	}
}

func (f *file) addUnknownKey(path string) {
	f.unknownKeys = append(f.unknownKeys, problem.Problem{
		Path:    path,
		Message: "unknown key; check its spelling and indentation",
	})
}

// describeFailure names the key that has the wrong type. The strict decoder does not
// export its error type, so the standard decoder reads the text again.
func describeFailure(path string, encoded json.RawMessage, target any, err error) problem.Problem {
	scratch := reflect.New(reflect.TypeOf(target).Elem()).Interface()
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(encoded, scratch))
	if !ok {
		return problem.Problem{Path: path, Message: err.Error()}
	}
	return problem.Problem{
		Path:    joinPath(path, mismatch.Field),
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

// problems returns what decoding found. The decoder gives up at a wrong type, so that comes alone.
func (f *file) problems(mayBeNull func(path string) bool) problem.Problems {
	byPath := func(a, b problem.Problem) int {
		return cmp.Compare(a.Path, b.Path)
	}
	if len(f.wrongTypes) > 0 {
		return problem.Problems{slices.MinFunc(f.wrongTypes, byPath)}
	}

	problems := slices.SortedFunc(slices.Values(f.unknownKeys), byPath)
	for _, path := range nullPaths("", f.encoded) {
		if !mayBeNull(path) {
			problems = append(problems, problem.Problem{
				Path:    path,
				Message: "has no value; give it one, or remove the key",
			})
		}
	}
	return problems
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
	var children map[string]json.RawMessage
	_ = json.Unmarshal(encoded, &children) // anything but an object has no keys

	var paths []string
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
