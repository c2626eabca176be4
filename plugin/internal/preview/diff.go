package preview

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	yamlv3 "go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Diff returns the lines of a unified diff: what injection does to the Pod or,
// with old values, what the change of values does.
func (e *Entry) Diff() []string {
	from := e.Pod.Submitted
	if e.Before != nil && e.Before.Admitted != nil {
		from = e.Before.Admitted
	}
	if e.Admitted == nil || slices.Equal(from, e.Admitted) {
		return nil
	}
	lines := strings.Split(strings.TrimSpace(udiff.Unified("", "", readable(from), readable(e.Admitted))), "\n")
	return lines[min(2, len(lines)):] // without the two file names
}

// readable is YAML as people write it: the name first, and small things on one line.
func readable(encoded []byte) string {
	var value any
	var text strings.Builder
	encoder := yamlv3.NewEncoder(&text)
	encoder.SetIndent(2)
	// It is a Pod that was just encoded, so neither step can fail.
	_, _ = kjson.Unmarshal(encoded, &value), encoder.Encode(nodeOf(value, 0))
	return text.String()
}

// oneLine is the longest JSON that still reads well on a line.
const oneLine = 110

func nodeOf(value any, depth int) *yamlv3.Node {
	node := new(yamlv3.Node)
	switch value := value.(type) {
	case map[string]any:
		node.Kind = yamlv3.MappingNode
		first := func(key string) int { return -slices.Index([]string{"image", "name"}, key) }
		for _, key := range slices.SortedFunc(maps.Keys(value), func(a, b string) int { return cmp.Or(cmp.Compare(first(a), first(b)), cmp.Compare(a, b)) }) {
			node.Content = append(node.Content, nodeOf(key, depth+1), nodeOf(value[key], depth+1))
		}
	case []any:
		node.Kind = yamlv3.SequenceNode
		for _, item := range value {
			node.Content = append(node.Content, nodeOf(item, depth+1))
		}
	case string:
		node.SetString(value)
		return node
	default:
		encoded, _ := json.Marshal(value)
		return &yamlv3.Node{Kind: yamlv3.ScalarNode, Value: string(encoded)}
	}
	// Down to a container's fields, and in lists of objects, every entry keeps its own line, so that a diff shows only what is new.
	const containerField = 4
	listOfObjects := node.Kind == yamlv3.SequenceNode && len(node.Content) > 0 && node.Content[0].Kind == yamlv3.MappingNode
	if depth >= containerField && !listOfObjects {
		if encoded, _ := json.Marshal(value); len(encoded) <= oneLine {
			node.Style = yamlv3.FlowStyle
		}
	}
	return node
}
