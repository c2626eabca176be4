package v1alpha1

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"

	"github.com/kagenti/kagenti-webhook/crds/auth"
)

// AuthVersionAnnotation holds any text that changes with spec.auth. A Pod that has it waits for an AgentRuntime with the same text.
const AuthVersionAnnotation = "kagenti.io/auth-version"

// FromUnstructured keeps what injection needs of an AgentRuntime: its identity, age, AuthVersionAnnotation
// and spec. A field of an unexpected type is left out and named by the error; the rest is still returned.
// spec.auth is read whole or not at all; see AuthError.
func FromUnstructured(object *unstructured.Unstructured) (*AgentRuntime, error) {
	agentRuntime := &AgentRuntime{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         object.GetNamespace(),
			Name:              object.GetName(),
			ResourceVersion:   object.GetResourceVersion(),
			CreationTimestamp: object.GetCreationTimestamp(),
		},
	}
	annotations := object.GetAnnotations()
	if version, isSet := annotations[AuthVersionAnnotation]; isSet {
		agentRuntime.Annotations = map[string]string{AuthVersionAnnotation: version}
	}
	spec := object.Object["spec"]
	if fields, isObject := spec.(map[string]any); isObject {
		var err error
		if agentRuntime.Spec.Auth, err = readAuth(fields, annotations[lastAppliedAnnotation]); err != nil {
			agentRuntime.AuthError = fmt.Sprintf("%.300s", err)
		}
		others := maps.Clone(fields)
		maps.DeleteFunc(others, func(key string, _ any) bool { return strings.EqualFold(key, "auth") })
		spec = others
	}
	return agentRuntime, readSpec(spec, &agentRuntime.Spec)
}

func readSpec(value any, spec *AgentRuntimeSpec) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	err = json.Unmarshal(encoded, spec)
	// The decoder leaves a zero behind a pointer that it could not fill, and a rate of zero would turn sampling off.
	if sampling := &spec.Trace.Sampling; err != nil && sampling.Rate != nil && *sampling.Rate == 0 {
		sampling.Rate = nil
	}
	return err
}

// maxAuthSize leaves room in the proxy's configuration, which Linux limits to 128 KiB.
const maxAuthSize = 64 << 10

// readAuth returns nil for a spec without auth. It is strict, because a field that is lost could have kept callers out.
func readAuth(spec map[string]any, lastApplied string) (*auth.Spec, error) {
	if path := findBlankIn(lastApplied); path != "" {
		return nil, fmt.Errorf("%s: has no value in the manifest that was last applied; %s, and apply it again", path, fixForBlank(path))
	}
	for _, key := range slices.Sorted(maps.Keys(spec)) {
		const fix = "check its spelling and indentation, since rules go under spec.auth"
		switch {
		case key == "auth":
		case slices.Contains([]string{"auth", "inbound", "outbound", "allow"}, strings.ToLower(key)):
			return nil, fmt.Errorf("spec.%s: unknown key; %s", key, fix)
		case hasRules(spec[key]):
			return nil, fmt.Errorf("spec.%s: holds inbound.allow; %s", key, fix)
		}
	}
	value, isSet := spec["auth"]
	if !isSet {
		return nil, nil
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	if len(encoded) > maxAuthSize {
		return nil, fmt.Errorf("spec.auth: has %d bytes, and its limit is 64 KiB; let a role or a scope stand for many callers", len(encoded))
	}

	var decoded auth.Spec
	unknown, err := kjson.UnmarshalStrict(encoded, &decoded)
	if err != nil {
		return nil, fmt.Errorf("spec.auth: a field has the wrong type (%w); see kubectl explain agentruntime.spec.auth", err)
	}
	if field, found := errors.AsType[kjson.FieldError](errors.Join(unknown...)); found {
		return nil, fmt.Errorf("spec.auth.%s: unknown key; check its spelling and indentation", field.FieldPath())
	}
	if path := findBlank("spec.auth", value); path != "" {
		return nil, fmt.Errorf("%s: has no value; %s", path, fixForBlank(path))
	}
	return &decoded, nil
}

// hasRules finds inbound.allow at any depth, as under a misspelt or misindented auth.
func hasRules(value any) bool {
	fields, _ := value.(map[string]any)
	inbound, _ := fields["inbound"].(map[string]any)
	_, hasAllow := inbound["allow"]
	return hasAllow || slices.ContainsFunc(slices.Collect(maps.Values(fields)), hasRules)
}

// fixForBlank does not advise removing a key whose absence lets more callers in.
func fixForBlank(path string) string {
	if strings.HasSuffix(path, ".allow") {
		return "give it a rule, or write [] to admit nobody"
	}
	return "give it one"
}

// lastAppliedAnnotation is where kubectl apply and Argo CD keep the manifest. They remove its nulls from what they send.
const lastAppliedAnnotation = "kubectl.kubernetes.io/last-applied-configuration"

// findBlankIn is findBlank for the spec.auth of a manifest.
func findBlankIn(manifest string) string {
	var decoded struct {
		Spec map[string]any `json:"spec"`
	}
	_ = json.Unmarshal([]byte(manifest), &decoded) // Most AgentRuntimes have no such annotation.
	if value, isSet := decoded.Spec["auth"]; isSet {
		return findBlank("spec.auth", value)
	}
	return ""
}

// findBlank returns the path of the first null, empty text or empty object, which would decode as if it were absent.
func findBlank(path string, value any) string {
	switch value := value.(type) {
	case nil:
		return path
	case string:
		if value == "" {
			return path
		}
	case []any:
		for i, item := range value {
			if found := findBlank(fmt.Sprintf("%s[%d]", path, i), item); found != "" {
				return found
			}
		}
	case map[string]any:
		if len(value) == 0 {
			return path
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if found := findBlank(path+"."+key, value[key]); found != "" {
				return found
			}
		}
	}
	return ""
}
