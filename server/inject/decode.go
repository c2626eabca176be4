package inject

import (
	"bytes"
	stdjson "encoding/json"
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
)

// Problem is one fault in a configuration file.
type Problem struct {
	// Path is the dotted key, or empty when the file as a whole is at fault.
	Path    string
	Message string
}

// String is "path: message".
func (p Problem) String() string {
	if p.Path == "" {
		return p.Message
	}
	return p.Path + ": " + p.Message
}

// Problems is the error that ParseConfig and ParseGates return.
type Problems []Problem

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "; ")
}

func (p *Problems) add(path, message string, args ...any) {
	*p = append(*p, Problem{path, fmt.Sprintf(message, args...)})
}

// decodeOver reads a YAML file over the defaults already in target. It is strict,
// because a key that is misspelt or left blank would silently mean "the default".
func decodeOver[T configFile | gatesFile](data []byte, target *T, mayBeNull func(path string) bool) (problems Problems) {
	encoded, err := yaml.YAMLToJSONStrict(data)
	if err != nil {
		return Problems{{Message: strings.Join(strings.Fields(err.Error()), " ")}}
	}
	switch {
	case countDocuments(data) > 1:
		return Problems{{Message: "the file holds more than one YAML document; merge them"}}
	case string(encoded) == "null":
		return Problems{{Message: "the file is empty; write {} to use the defaults"}}
	}

	unknown, err := kjson.UnmarshalStrict(encoded, target)
	if err != nil {
		// The strict decoder does not export its error type, so the standard one names the key.
		var mismatch *stdjson.UnmarshalTypeError
		if errors.As(stdjson.Unmarshal(encoded, new(T)), &mismatch) {
			// It also names embedded structs, which are not keys.
			path := strings.Replace(mismatch.Field, ".perSidecar", "", 1)
			return Problems{{path, "expected " + describe(mismatch.Type) + ", found " + mismatch.Value}}
		}
		return Problems{{Message: err.Error()}}
	}
	for _, fieldErr := range unknown {
		var located kjson.FieldError
		if errors.As(fieldErr, &located) {
			problems.add(located.FieldPath(), "unknown key; check its spelling and indentation")
		}
	}
	for _, path := range nullPaths("", encoded) {
		if !mayBeNull(path) {
			problems.add(path, "has no value; give it one, or remove the key")
		}
	}
	return problems
}

func countDocuments(data []byte) (count int) {
	decoder := yamlv3.NewDecoder(bytes.NewReader(data))
	for {
		var document yamlv3.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return count
		} else if err != nil {
			return count + 1
		}
		if len(document.Content) > 0 && document.Content[0].Tag != "!!null" {
			count++
		}
	}
}

func describe(t reflect.Type) string {
	switch t.Kind() {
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

func nullPaths(path string, encoded stdjson.RawMessage) (paths []string) {
	if string(encoded) == "null" {
		return []string{path}
	}
	// No setting lies deeper, and each level costs another pass over the text.
	const deepest = 4
	var object map[string]stdjson.RawMessage
	if strings.Count(path, ".") >= deepest || stdjson.Unmarshal(encoded, &object) != nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		paths = append(paths, nullPaths(strings.TrimPrefix(path+"."+key, "."), object[key])...)
	}
	return paths
}

// scalar is a value that YAML may read as a number or as text, such as a port or a quantity.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if stdjson.Unmarshal(data, (*string)(s)) != nil {
		*s = scalar(data)
	}
	return nil
}
