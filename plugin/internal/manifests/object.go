package manifests

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// Object is a Kubernetes object, from a file or from a cluster.
type Object struct {
	*unstructured.Unstructured
	// document is nil for an object from a cluster.
	document *Document
	// path leads from the document to the object, when that is an item of a List.
	path []string
}

// Is matches the API group and kind, in any version.
func (o Object) Is(group, kind string) bool {
	return o.GetKind() == kind && o.GroupVersionKind().Group == group
}

// Subject names the object, at the line of one of its fields.
func (o Object) Subject(field ...string) finding.Subject {
	about := finding.About(o.GetKind(), o.GetNamespace(), o.GetName())
	if o.document != nil {
		about.Position, _ = o.document.Locate(slices.Concat(o.path, field))
	}
	return about
}

// Decode fills target from a field, or from the whole object, and reports a value of the wrong type.
func Decode[T any](o Object, target *T, problems *finding.List, field ...string) (ok bool) {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, field...) // an absent field leaves target empty
	encoded, err := stdjson.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, target)
	}
	if err == nil {
		return true
	}
	cause, fix := fmt.Sprintf("%.200s", err), "correct that value"
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		field = slices.AppendSeq(slices.Clip(field), mismatch.JSONPointer.Tokens())
		found := jsonKinds[byte(mismatch.JSONKind)]
		switch {
		case mismatch.Err != nil:
			cause = fmt.Sprintf("%.200s", mismatch.Err)
		case mismatch.GoType.Kind() == reflect.String && strings.IndexByte("tf0", byte(mismatch.JSONKind)) >= 0:
			cause, fix = "YAML reads this as "+found+", and Kubernetes needs text", `quote it, as in "true" or "1"`
		default:
			cause = found + " does not fit here"
		}
	}
	problems.Add(finding.Finding{
		Code:     finding.UnreadableInput,
		Severity: finding.Error,
		Subject:  o.Subject(field...),
		Message:  fmt.Sprintf("%s: %s", strings.Join(field, "."), cause),
		Fix:      fix,
	})
	return false
}

var jsonKinds = map[byte]string{'t': "a boolean", 'f': "a boolean", '0': "a number", '"': "text", '{': "a mapping", '[': "a list"}

// collect adds the objects in a value, opening Lists and passing over what is not Kubernetes'.
func (in *Input) collect(d *Document, value any, path []string) {
	if items, ok := value.([]any); ok {
		for i, item := range items {
			in.collect(d, item, append(slices.Clip(path), strconv.Itoa(i)))
		}
		return
	}
	fields, _ := value.(map[string]any)
	o := Object{&unstructured.Unstructured{Object: fields}, d, path}
	_, hasMetadata := fields["metadata"]
	items, hasItems := fields["items"]
	list, isList := items.([]any)
	switch kind, apiVersion := o.GetKind(), o.GetAPIVersion(); {
	// As for kubectl, whatever has items is a List.
	case isList && kind+apiVersion != "" || hasItems && strings.HasSuffix(kind, "List"):
		for _, item := range list {
			// The API server leaves the type off the items of a PodList and its like.
			if item, ok := item.(map[string]any); ok && kind != "List" && strings.HasSuffix(kind, "List") && item["kind"] == nil {
				item["kind"], item["apiVersion"] = strings.TrimSuffix(kind, "List"), apiVersion
			}
		}
		in.collect(d, list, append(slices.Clip(path), "items"))
	case kind != "" && apiVersion != "":
		var meta struct {
			Name        string            `json:"name"`
			Namespace   string            `json:"namespace"`
			Labels      map[string]string `json:"labels"`
			Annotations map[string]string `json:"annotations"`
		}
		if Decode(o, &meta, &in.Problems, "metadata") {
			in.Objects = append(in.Objects, o)
		}
	case hasMetadata && kind+apiVersion != "":
		in.Problems.Add(finding.Finding{
			Code:     finding.UnreadableInput,
			Severity: finding.Error,
			Subject:  finding.Subject{Position: o.Subject().Position},
			Message:  "an object needs both apiVersion and kind",
			Fix:      "add the missing one",
		})
	}
}
