package preview

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/lru"

	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/server/inject/mesh"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

const (
	// diffHeaderLines are the two lines of a unified diff that name the files.
	diffHeaderLines = 2
	// containerFieldDepth is how deep a container's fields are in a Pod, as in spec.containers[0].ports.
	containerFieldDepth = 4
	// maxFlowLength is the length, as JSON, of the longest value that is written on one line.
	maxFlowLength = 110
)

// diff returns the lines of a unified diff. It shows what admission does to
// the Pod or, when there are old values, what the change of values does.
func (e *Entry) diff() []string {
	from := e.Submitted
	if e.old != nil && !e.old.isRefused() {
		from = e.old.nextJSON.unpack()
	}
	to := e.nextJSON.unpack()
	if e.isRefused() || bytes.Equal(from, to) {
		return nil
	}

	unified := udiff.Unified("", "", compactYAML(from), compactYAML(to))
	lines := strings.Split(strings.TrimSpace(unified), "\n")
	if len(lines) <= diffHeaderLines {
		return nil
	}
	return lines[diffHeaderLines:]
}

// compactYAML converts a Pod from JSON to YAML as people write it: names first, and small values on one line.
func compactYAML(podJSON []byte) string {
	// We encoded this JSON ourselves, so it decodes.
	var parts struct {
		APIVersion string                     `json:"apiVersion"`
		Kind       string                     `json:"kind"`
		Metadata   map[string]any             `json:"metadata"`
		Spec       map[string]json.RawMessage `json:"spec"`
	}
	_ = kjson.Unmarshal(podJSON, &parts)
	unfoldAnnotation(parts.Metadata)
	head := map[string]any{"apiVersion": parts.APIVersion, "kind": parts.Kind, "metadata": parts.Metadata}

	var text strings.Builder
	text.WriteString(encodeYAML(yamlNode(head, 0)) + "spec:\n")
	for _, field := range slices.SortedFunc(maps.Keys(parts.Spec), compareKeys) {
		var items []map[string]json.RawMessage
		if slices.Contains(longLists, field) {
			_ = json.Unmarshal(parts.Spec[field], &items)
		}
		if len(items) == 0 {
			var value any
			_ = kjson.Unmarshal(parts.Spec[field], &value)
			text.WriteString(specFieldYAML(field, value))
			continue
		}
		text.WriteString("  " + field + ":\n")
		for _, item := range items {
			writeItem(&text, item)
		}
	}
	return text.String()
}

// longLists are the fields of a spec that injection adds the same items to in most Pods.
var longLists = []string{"initContainers", "containers", "volumes"}

// writeItem writes the lines of one item of such a list.
func writeItem(text *strings.Builder, item map[string]json.RawMessage) {
	lead := itemLead
	if len(item) == 0 {
		text.WriteString(lead + "{}\n")
	}
	for _, field := range slices.SortedFunc(maps.Keys(item), compareKeys) {
		text.WriteString(lead)
		text.WriteString(itemFieldYAML(field, item[field]))
		lead = strings.Repeat(" ", len(itemLead))
	}
}

// itemLead is what precedes the first field of an item.
const itemLead = "    - "

// encodedFields saves encoding the fields that those items share, which would take half of the time of a large preview.
var encodedFields = lru.New(1024)

// itemFieldYAML returns the lines of one field of an item, without the indentation of the first.
func itemFieldYAML(field string, encoded json.RawMessage) string {
	key := [2]string{field, string(encoded)}
	if text, cached := encodedFields.Get(key); cached {
		return text.(string)
	}

	var value any
	_ = kjson.Unmarshal(encoded, &value) // It is part of a Pod that we encoded.
	item := map[string]any{field: value}
	unfoldVariable(item)
	_, text, _ := strings.Cut(specFieldYAML("list", []any{item}), itemLead)
	encodedFields.Add(key, text)
	return text
}

// specFieldYAML returns the lines of one field, indented as they are within a Pod.
func specFieldYAML(field string, value any) string {
	pod := map[string]any{"spec": map[string]any{field: value}}
	return strings.TrimPrefix(encodeYAML(yamlNode(pod, 0)), "spec:\n")
}

func encodeYAML(node *yamlv3.Node) string {
	var text strings.Builder
	encoder := yamlv3.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(node) // Every node that yamlNode makes can be encoded.
	return text.String()
}

// yamlNode converts a JSON value that is nested depth levels inside a Pod.
func yamlNode(value any, depth int) *yamlv3.Node {
	node := &yamlv3.Node{}
	switch value := value.(type) {
	case map[string]any:
		node.Kind = yamlv3.MappingNode
		for _, key := range slices.SortedFunc(maps.Keys(value), compareKeys) {
			node.Content = append(node.Content, yamlNode(key, depth+1), yamlNode(value[key], depth+1))
		}
	case []any:
		node.Kind = yamlv3.SequenceNode
		for _, item := range value {
			node.Content = append(node.Content, yamlNode(item, depth+1))
		}
	case string:
		node.SetString(value)
		return node
	default:
		node.Kind = yamlv3.ScalarNode
		node.Value = toJSON(value)
		return node
	}

	// Containers, and the items of a list of objects, keep their own lines, so that a diff shows only what is new.
	if depth < containerFieldDepth || isListOfObjects(node) {
		return node
	}
	if len(toJSON(value)) <= maxFlowLength {
		node.Style = yamlv3.FlowStyle
	}
	return node
}

func isListOfObjects(node *yamlv3.Node) bool {
	return node.Kind == yamlv3.SequenceNode && len(node.Content) > 0 && node.Content[0].Kind == yamlv3.MappingNode
}

// compareKeys puts name first, image second, and the other keys in alphabetical order.
func compareKeys(a, b string) int {
	return cmp.Or(cmp.Compare(keyRank(a), keyRank(b)), cmp.Compare(a, b))
}

func keyRank(key string) int {
	switch key {
	case "name":
		return 0
	case "image":
		return 1
	default:
		return 2
	}
}

func toJSON(value any) string {
	encoded, _ := json.Marshal(value) // The value was decoded from JSON.
	return string(encoded)
}

// The proxy's configuration is one line of JSON, in which a diff would show nothing.
// These functions unfold it. Their result is only for reading.

// unfoldAnnotation is for the proxy-sidecar profile.
func unfoldAnnotation(metadata map[string]any) {
	annotations, _ := metadata["annotations"].(map[string]any)
	if encoded, isSet := annotations[names.ProxyConfigAnnotation].(string); isSet {
		annotations[names.ProxyConfigAnnotation] = unfoldProxyConfig(encoded)
	}
}

// jsonVariables are those of the built-in proxy, and the one in which it rewrites the probes of Istio's agent.
var jsonVariables = []any{proxyconfig.Variable, proxyconfig.AppVariable, mesh.ProbersVariable}

// unfoldVariable is for the builtin profile.
func unfoldVariable(container map[string]any) {
	env, _ := container["env"].([]any)
	for _, item := range env {
		variable, _ := item.(map[string]any)
		if encoded, isSet := variable["value"].(string); isSet && slices.Contains(jsonVariables, variable["name"]) {
			variable["value"] = unfoldProxyConfig(encoded)
		}
	}
}

// unfoldProxyConfig writes the configuration as YAML, so that a changed setting is one changed line.
func unfoldProxyConfig(encoded string) string {
	var config map[string]any
	if err := kjson.Unmarshal([]byte(encoded), &config); err != nil {
		return encoded
	}
	if bundle, isSet, _ := unstructured.NestedString(config, "issuer", "caBundle"); isSet {
		// The field exists, so this cannot fail.
		_ = unstructured.SetNestedField(config, summarizeBundle(bundle), "issuer", "caBundle")
	}
	// This depth puts each small value of the configuration on one line.
	unfolded := encodeYAML(yamlNode(config, containerFieldDepth-1))
	if strings.Count(unfolded, "\n") == 1 {
		return strings.TrimSpace(unfolded)
	}
	return unfolded
}

// summarizeBundle has a digest, so that a diff shows that the bundle changed.
func summarizeBundle(bundle string) string {
	certificates := report.Count(strings.Count(bundle, "-----BEGIN"), "certificate")
	digest := sha256.Sum256([]byte(bundle))
	return fmt.Sprintf("(%s with digest %x; see -o yaml)", certificates, digest[:4])
}
