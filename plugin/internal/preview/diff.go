package preview

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	yamlv3 "go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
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
	from := e.Pod.submitted
	if e.oldPod != nil && e.oldPod.admitted != nil {
		from = e.oldPod.admitted
	}
	to := e.Pod.admitted
	if to == nil || bytes.Equal(from, to) {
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
	var pod map[string]any
	_ = kjson.Unmarshal(podJSON, &pod) // We encoded this JSON ourselves.
	abbreviate(pod)
	return encodeYAML(yamlNode(pod, 0))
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
