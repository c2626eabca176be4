package patch

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
)

// Env is a container's variables. When it is decoded, a ValueFrom is kept only as an empty source.
type Env []corev1.EnvVar

// Lookup takes the last of several variables with one name, as the kubelet does.
func (e Env) Lookup(name string) (variable corev1.EnvVar, found bool) {
	for i := len(e) - 1; i >= 0; i-- {
		if e[i].Name == name {
			return e[i], true
		}
	}
	return corev1.EnvVar{}, false
}

// Has reports whether the container sets the variable.
func (e Env) Has(name string) bool {
	_, found := e.Lookup(name)
	return found
}

// Value is empty for a variable that is absent, or that takes its value from somewhere else.
func (e Env) Value(name string) string {
	variable, _ := e.Lookup(name)
	return variable.Value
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
// and the general decoder would add a fifth to the CPU of its admission.
func (e *Env) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	opening, err := decoder.ReadToken()
	if err != nil || opening.Kind() == 'n' {
		return err
	}
	if opening.Kind() != '[' {
		return errors.New("env is not a list")
	}

	variables := make(Env, 0, 64)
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
	*e = slices.Clone(variables)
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
