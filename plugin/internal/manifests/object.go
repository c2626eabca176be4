package manifests

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
)

// Object is a Kubernetes object, from a file or from a cluster.
type Object struct {
	*unstructured.Unstructured
	// document is nil for an object from a cluster.
	document *Document
	// path leads from the document to the object, when the object is an item of a List.
	path []string
	// Build is the folder of the kustomization that made the object, or that of the first object which had Flux or
	// Argo CD apply it. It is empty for an object of a plain file.
	Build string
	// Cluster is the one that Flux or Argo CD applies it to. It is zero if nothing applies it.
	Cluster Cluster
	// Repositories are those that they take it from, and the objects that apply it. It has none if nothing applies it.
	Repositories []string
}

// IsApplied reports whether Flux or Argo CD is known to apply it.
func (o Object) IsApplied() bool {
	return len(o.Repositories) > 0
}

// OwnCluster is the one that Flux or Argo CD runs in, by the name that Argo CD gives it.
const OwnCluster = "in-cluster"

// Cluster tells one cluster from another, in the same way in any checkout of a repository.
type Cluster struct {
	// Name is the destination that Flux or Argo CD is given, if any.
	Name string
	// Folder has the first object of that Flux or Argo CD, since each cluster may run its own.
	Folder string
}

// Destination names the cluster also when Flux or Argo CD is given none.
func (c Cluster) Destination() string {
	return cmp.Or(c.Name, OwnCluster)
}

// With returns an object of other fields, which is written where this one is, or where that field of it is.
func (o Object) With(fields map[string]any, field ...string) Object {
	o.Unstructured = &unstructured.Unstructured{Object: fields}
	o.path = slices.Concat(o.path, field)
	return o
}

// At returns the object as one that a file makes, and that has no lines of its own there.
func (o Object) At(file string) Object {
	o.document = &Document{start: finding.Position{File: file, Line: 1}}
	o.path = nil
	return o
}

// DefaultNamespace sets the namespace of an object that names none. Of the cluster-scoped kinds, it knows only those
// that the plugin reads.
func (o Object) DefaultNamespace(namespace string) {
	groups := []string{"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io"}
	isClusterScoped := o.Is("", "Namespace") || slices.Contains(groups, o.GroupVersionKind().Group)
	if o.GetNamespace() == "" && !isClusterScoped {
		o.SetNamespace(namespace)
	}
}

// Is reports whether the object has this API group and kind, in any version.
func (o Object) Is(group, kind string) bool {
	return o.GetKind() == kind && o.GroupVersionKind().Group == group
}

// Subject names the object in a finding, at the line of the given field.
func (o Object) Subject(field ...string) finding.Subject {
	subject := finding.About(o.GetKind(), o.GetNamespace(), o.Name())
	if o.document != nil {
		subject.Position, _ = o.document.Locate(slices.Concat(o.path, field))
	}
	return subject
}

// Field returns the value at a path of keys and list indexes, or nil. It is not a copy.
func (o Object) Field(path ...string) any {
	value, _ := Get(o.Object, path)
	return value
}

// Text returns the field if it is a string, and "" otherwise.
func (o Object) Text(path ...string) string {
	text, _ := o.Field(path...).(string)
	return text
}

// Decode fills target from a field of the object, or from the whole object when no field is given.
// An absent field leaves target empty. For a value of the wrong type, it adds a finding and returns false.
func Decode[T any](o Object, target *T, problems *finding.List, field ...string) bool {
	err := convert(o.Field(field...), target)
	if err == nil {
		return true
	}

	cause := fmt.Sprintf("%.200s", err)
	fix := correctValue
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		field = slices.AppendSeq(slices.Clip(field), mismatch.JSONPointer.Tokens())
		cause, fix = explainMismatch(mismatch)
	}
	if value := o.Text(field...); strings.Contains(value, "${") || strings.Contains(value, UnknownValue) {
		problems.Add(finding.NotChecked(o.Subject(field...), o.Doubt(),
			"it is left out, because "+strings.Join(field, ".")+" is a variable whose value is not known",
			"add what defines the variable to the input"))
		return false
	}
	message := strings.Join(field, ".") + ": " + cause
	problems.Add(unreadableInput(o.Subject(field...), message, fix))
	return false
}

// convert fills target from an unstructured value. Unlike encoding/json, the decoder that it uses
// is case-sensitive, as the API server is, and reports the full path of a mismatch.
func convert(value, target any) error {
	encoded, err := stdjson.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, target, parse.LimitedQuantities())
}

const correctValue = "correct that value"

// jsonKindNames names each kind of JSON value, which the decoder identifies by its first byte.
var jsonKindNames = map[jsontext.Kind]string{
	't': "a boolean",
	'f': "a boolean",
	'0': "a number",
	'"': "text",
	'{': "a mapping",
	'[': "a list",
}

// explainMismatch describes a value that does not fit its field, without naming Go types.
func explainMismatch(mismatch *json.SemanticError) (cause, fix string) {
	if mismatch.Err != nil {
		return fmt.Sprintf("%.200s", mismatch.Err), correctValue
	}

	kind := mismatch.JSONKind
	isUnquotedScalar := kind == 't' || kind == 'f' || kind == '0'
	if isUnquotedScalar && mismatch.GoType.Kind() == reflect.String {
		cause = "YAML reads this as " + jsonKindNames[kind] + ", and Kubernetes needs text"
		return cause, `quote it, as in "true" or "1"`
	}
	return jsonKindNames[kind] + " is the wrong type for this field", correctValue
}

// Condition is an entry of an object's status.conditions.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Conditions returns none for an object whose status has some other form.
func (o Object) Conditions() []Condition {
	var conditions []Condition
	if err := convert(o.Field("status", "conditions"), &conditions); err != nil {
		return nil
	}
	return conditions
}

// Get returns the value at a path of keys and list indexes, and whether there is one.
func Get(value any, path []string) (any, bool) {
	for _, step := range path {
		switch parent := value.(type) {
		case map[string]any:
			child, ok := parent[step]
			if !ok {
				return nil, false
			}
			value = child
		case []any:
			index, err := strconv.Atoi(step)
			if err != nil || index < 0 || index >= len(parent) {
				return nil, false
			}
			value = parent[index]
		default:
			return nil, false
		}
	}
	return value, true
}

// FromTyped converts a typed object of that kind.
func FromTyped(typed runtime.Object, kind schema.GroupVersionKind) Object {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // Kubernetes' own types always convert.
	object := Object{Unstructured: &unstructured.Unstructured{Object: fields}}
	object.SetGroupVersionKind(kind)
	return object
}

// Name is the object's name or, while the API server has yet to generate that, its prefix.
func (o Object) Name() string {
	return cmp.Or(o.GetName(), o.GetGenerateName())
}

// ChartName is that of this project's chart.
const ChartName = "kagenti-webhook"

// UnknownValue starts the text that stands in for a variable whose value cannot be known offline.
// It is valid in a name, a label and a URL, so that the rest of the object can still be checked.
const UnknownValue = "unknown-variable"

// agentWords match our labels and annotations, also as --set and a JSON patch escape them, and our kind.
var agentWords = regexp.MustCompile(`(kagenti|rossoctl)\\*\.io(/|~1)|kagenti-enabled|AgentRuntime`)

// MentionsAgents reports whether a text has one of our labels or annotations, or an AgentRuntime.
func MentionsAgents(text []byte) bool {
	return agentWords.Match(text)
}

// ConcernsUs reports whether the object mentions agents, or may be the release of our chart.
func (o Object) ConcernsUs() bool {
	encoded, _ := o.MarshalJSON() // It was decoded from JSON.
	mayBeRelease := slices.Contains([]string{"HelmRelease", "Application", "ApplicationSet"}, o.GetKind())
	return MentionsAgents(encoded) || mayBeRelease && bytes.Contains(encoded, []byte(ChartName))
}

// Doubt is that of a finding which says that the object was not checked.
func (o Object) Doubt() finding.Doubt {
	if o.ConcernsUs() {
		return finding.InDoubt
	}
	return finding.NoDoubt
}
