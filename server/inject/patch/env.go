package patch

import (
	"bytes"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
)

// Env is a container's variables. Decoding keeps only some kinds of ValueFrom; see HasUnreadSource.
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

// HasUnreadSource reports whether the variable comes from something else than a field, a ConfigMap or a Secret.
func HasUnreadSource(variable corev1.EnvVar) bool {
	from := variable.ValueFrom
	return from != nil && from.FieldRef == nil && from.ConfigMapKeyRef == nil && from.SecretKeyRef == nil
}

// EncodedVariable is a variable that is encoded once, and added to many containers.
type EncodedVariable struct {
	corev1.EnvVar
	JSON jsontext.Value
}

// EncodeVariable prepares a variable for Builder.AddMissingEnv.
func EncodeVariable(variable corev1.EnvVar) EncodedVariable {
	return EncodedVariable{EnvVar: variable, JSON: Encode(&variable)}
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
	encoded, err := decoder.ReadValue()
	if err != nil || encoded.Kind() == 'n' {
		return err
	}
	if encoded.Kind() != '[' {
		return errors.New("env is not a list")
	}

	// The decoder has validated the list, and the plain variables share this one copy of it.
	rest := string(encoded[1:])
	e.Own = make([]corev1.EnvVar, 0, strings.Count(rest, `{"name"`))
	for {
		rest = strings.TrimLeft(rest, ", \t\r\n")
		if rest == "]" {
			return nil
		}
		variable, size := cutPlainVariable(rest)
		if size == 0 {
			variable, size, err = decodeVariable(encoded[len(encoded)-len(rest):])
			if err != nil {
				return err
			}
		}
		e.Own = append(e.Own, variable)
		rest = rest[size:]
	}
}

// cutPlainVariable reads the variable at the start of valid JSON, and returns its size there.
// The size is 0 unless the variable has the API server's usual form, with no escapes.
func cutPlainVariable(text string) (variable corev1.EnvVar, size int) {
	rest, nameIsFirst := strings.CutPrefix(text, `{"name":"`)
	variable.Name, rest, _ = strings.Cut(rest, `"`)
	rest, valueIsNext := strings.CutPrefix(rest, `,"value":"`)
	variable.Value, rest, _ = strings.Cut(rest, `"`)
	rest, ends := strings.CutPrefix(rest, "}")

	size = len(text) - len(rest)
	if !nameIsFirst || !valueIsNext || !ends || strings.Contains(text[:size], `\`) {
		return corev1.EnvVar{}, 0
	}
	return variable, size
}

// decodeVariable is cutPlainVariable for a variable in any form.
func decodeVariable(text []byte) (variable corev1.EnvVar, size int, err error) {
	// A whole source can hold a quantity that takes hours to parse.
	var decoded struct {
		Name      string `json:"name"`
		Value     string `json:"value"`
		ValueFrom *struct {
			FieldRef        *corev1.ObjectFieldSelector  `json:"fieldRef"`
			ConfigMapKeyRef *corev1.ConfigMapKeySelector `json:"configMapKeyRef"`
			SecretKeyRef    *corev1.SecretKeySelector    `json:"secretKeyRef"`
		} `json:"valueFrom"`
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	err = json.UnmarshalDecode(decoder, &decoded)
	variable = corev1.EnvVar{Name: decoded.Name, Value: decoded.Value}
	if from := decoded.ValueFrom; from != nil {
		variable.ValueFrom = &corev1.EnvVarSource{FieldRef: from.FieldRef, ConfigMapKeyRef: from.ConfigMapKeyRef, SecretKeyRef: from.SecretKeyRef}
	}
	return variable, int(decoder.InputOffset()), err
}
