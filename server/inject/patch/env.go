package patch

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	corev1 "k8s.io/api/core/v1"
)

// Env is a container's variables. Decoding keeps a ValueFrom only as an empty source.
type Env struct {
	// Own is what the container arrived with, and Added what edits have appended.
	Own   []corev1.EnvVar
	Added []corev1.EnvVar
}

// Lookup takes the last of several variables with one name, as the kubelet does.
func (e Env) Lookup(name string) (variable corev1.EnvVar, found bool) {
	for _, variables := range [...][]corev1.EnvVar{e.Added, e.Own} {
		for i := len(variables) - 1; i >= 0; i-- {
			if variables[i].Name == name {
				return variables[i], true
			}
		}
	}
	return corev1.EnvVar{}, false
}

// Has reports whether the container sets the variable.
func (e Env) Has(name string) bool {
	_, found := e.Lookup(name)
	return found
}

// WasAdded reports whether the variable comes from an edit.
func (e Env) WasAdded(name string) bool {
	return Env{Added: e.Added}.Has(name)
}

// Value is empty for a variable that is absent, or that takes its value from somewhere else.
func (e Env) Value(name string) string {
	variable, _ := e.Lookup(name)
	return variable.Value
}

// EncodedVariable is a variable that is encoded once, and added to many containers.
type EncodedVariable struct {
	corev1.EnvVar
	JSON jsontext.Value
}

// EncodeVariable prepares a variable for Builder.AddMissingEnv.
func EncodeVariable(variable corev1.EnvVar) EncodedVariable {
	encoded, err := json.Marshal(&variable, jsontext.AllowInvalidUTF8(true), jsonv1.OmitEmptyWithLegacySemantics(true))
	if err != nil {
		panic(err) // it is plain data
	}
	return EncodedVariable{EnvVar: variable, JSON: encoded}
}

// Literal returns a variable whose value Kubernetes will not expand.
func Literal(name, value string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, Value: EscapeReferences(value)}
}

// EscapeReferences keeps Kubernetes from expanding $(NAME) in a variable's value.
func EscapeReferences(value string) string {
	return strings.ReplaceAll(value, "$", "$$")
}

// UnmarshalJSONFrom reads a list of variables, or null. Variables are most of a large Pod,
// and the general decoder would add a sixth to the CPU of its admission.
func (e *Env) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	opening, err := decoder.ReadToken()
	if err != nil || opening.Kind() == 'n' {
		return err
	}
	if opening.Kind() != '[' {
		return errors.New("env is not a list")
	}

	variables := make([]corev1.EnvVar, 0, 64)
	for decoder.PeekKind() != ']' {
		encoded, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		variable, err := decodeVariable(encoded)
		if err != nil {
			return err
		}
		variables = append(variables, variable)
	}
	e.Own = slices.Clone(variables)
	_, err = decoder.ReadToken()
	return err
}

// decodeVariable cuts the name and the value out of valid JSON in the API server's usual form.
// Anything else is decoded in full.
func decodeVariable(encoded jsontext.Value) (corev1.EnvVar, error) {
	text := string(encoded)
	rest, nameIsFirst := strings.CutPrefix(text, `{"name":"`)
	name, rest, _ := strings.Cut(rest, `"`)
	rest, valueIsNext := strings.CutPrefix(rest, `,"value":"`)
	value, rest, _ := strings.Cut(rest, `"`)
	if nameIsFirst && valueIsNext && rest == "}" && !strings.Contains(text, `\`) {
		return corev1.EnvVar{Name: name, Value: value}, nil
	}

	// A whole source can hold a quantity that takes hours to parse.
	var decoded struct {
		Name      string    `json:"name"`
		Value     string    `json:"value"`
		ValueFrom *struct{} `json:"valueFrom"`
	}
	err := json.Unmarshal(encoded, &decoded)
	variable := corev1.EnvVar{Name: decoded.Name, Value: decoded.Value}
	if decoded.ValueFrom != nil {
		variable.ValueFrom = &corev1.EnvVarSource{}
	}
	return variable, err
}
