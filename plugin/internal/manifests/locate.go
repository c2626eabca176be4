package manifests

import (
	"slices"
	"strconv"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// Locate follows a path of keys and indexes as far as the document has it, and
// returns that place with the number of steps taken.
func (d *Document) Locate(path []string) (at finding.Position, steps int) {
	node := d.tree
	if node == nil {
		return d.start, 0
	}
	line := node.Line
	for _, step := range path {
		key, value := child(node, step)
		if value == nil {
			break
		}
		node, line, steps = value, key.Line, steps+1
	}
	return d.position(line), steps
}

func (d *Document) position(line int) finding.Position {
	return finding.Position{File: d.start.File, Line: d.start.Line + line - 1}
}

func child(node *yamlv3.Node, step string) (key, value *yamlv3.Node) {
	switch node.Kind {
	case yamlv3.AliasNode:
		return child(node.Alias, step)
	case yamlv3.SequenceNode:
		if index, err := strconv.Atoi(step); err == nil && index >= 0 && index < len(node.Content) {
			return node.Content[index], node.Content[index]
		}
	case yamlv3.MappingNode:
		// Of two equal keys, the last counts.
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Value == step {
				key, value = pair[0], pair[1]
			} else if pair[0].Tag == "!!merge" && value == nil {
				key, value = child(pair[1], step)
			}
		}
	}
	return key, value
}

// Shadowed is a key that the same mapping sets again further down.
type Shadowed struct {
	Path []string
	At   finding.Position
}

// ShadowedKeys finds the keys whose values are lost to a later twin.
func (d *Document) ShadowedKeys() (found []Shadowed) {
	var visit func(node *yamlv3.Node, path []string)
	visit = func(node *yamlv3.Node, path []string) {
		if node == nil || node.Kind != yamlv3.MappingNode {
			return
		}
		lines := map[string]int{}
		for pair := range slices.Chunk(node.Content, 2) {
			here := append(slices.Clip(path), pair[0].Value)
			if line, repeated := lines[pair[0].Value]; repeated && pair[0].Tag != "!!merge" {
				found = append(found, Shadowed{here, d.position(line)})
			}
			lines[pair[0].Value] = pair[0].Line
			visit(pair[1], here)
		}
	}
	visit(d.tree, nil)
	return found
}
