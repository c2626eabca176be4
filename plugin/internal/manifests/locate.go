package manifests

import (
	"slices"
	"strconv"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// mergeTag is the tag of YAML's merge key, <<.
const mergeTag = "!!merge"

// Locate follows a path of keys and indexes as far as the document has it. It returns the position
// that it reached, and how many steps of the path it took.
func (d *Document) Locate(path []string) (position finding.Position, steps int) {
	if d.rootLine == 0 {
		return d.start, 0
	}
	line := d.rootLine
	// Every object is asked for its own line, which is not worth parsing it again.
	if len(path) == 0 {
		return d.position(line), 0
	}

	node := d.tree()
	for _, step := range path {
		key, value := findChild(node, step)
		if value == nil {
			break
		}
		node = value
		line = key.Line
		steps++
	}
	return d.position(line), steps
}

// position converts a line of the document to a position in its file.
func (d *Document) position(line int) finding.Position {
	return finding.Position{File: d.start.File, Line: d.start.Line + line - 1}
}

// findChild returns the entry of a mapping or the item of a list, or nil when there is none.
// An item is its own key.
func findChild(node *yamlv3.Node, step string) (key, value *yamlv3.Node) {
	switch node.Kind {
	case yamlv3.AliasNode:
		return findChild(node.Alias, step)
	case yamlv3.MappingNode:
		return findEntry(node, step)
	case yamlv3.SequenceNode:
		index, err := strconv.Atoi(step)
		if err != nil || index < 0 || index >= len(node.Content) {
			return nil, nil
		}
		item := node.Content[index]
		return item, item
	default:
		return nil, nil
	}
}

// findEntry looks a key up in a mapping. The last of two equal keys wins, and the mapping's own keys
// win over merged ones.
func findEntry(mapping *yamlv3.Node, name string) (key, value *yamlv3.Node) {
	for entry := range slices.Chunk(mapping.Content, 2) {
		entryKey, entryValue := entry[0], entry[1]
		switch {
		case entryKey.Value == name:
			key, value = entryKey, entryValue
		case entryKey.Tag == mergeTag && value == nil:
			key, value = findChild(entryValue, name)
		}
	}
	return key, value
}

// Shadowed is a key that the same mapping sets again further down.
type Shadowed struct {
	Path []string
	// At is the position of the earlier key, whose value is lost.
	At finding.Position

	lost *yamlv3.Node
}

// Loses reports whether the lost value has that key, at any depth.
func (s Shadowed) Loses(key string) bool {
	var has func(*yamlv3.Node) bool
	has = func(node *yamlv3.Node) bool {
		_, child := findChild(node, key)
		return child != nil || slices.ContainsFunc(node.Content, has)
	}
	return has(s.lost)
}

// ShadowedKeys returns the keys whose values are replaced by a later duplicate.
func (d *Document) ShadowedKeys() []Shadowed {
	return d.shadowedKeysUnder(d.tree(), nil)
}

// ShadowedKeys returns those of the object, with paths that start at it.
func (o Object) ShadowedKeys() []Shadowed {
	node := o.nodeAt(nil)
	if node == nil {
		return nil
	}
	return o.document.shadowedKeysUnder(node, nil)
}

func (d *Document) shadowedKeysUnder(node *yamlv3.Node, path []string) []Shadowed {
	if node == nil {
		return nil
	}

	var shadowed []Shadowed
	if node.Kind != yamlv3.MappingNode {
		for i, item := range node.Content {
			shadowed = append(shadowed, d.shadowedKeysUnder(item, childPath(path, strconv.Itoa(i)))...)
		}
		return shadowed
	}
	earlierEntries := map[string][]*yamlv3.Node{}
	for entry := range slices.Chunk(node.Content, 2) {
		key, value := entry[0], entry[1]
		keyPath := childPath(path, key.Value)

		earlier, repeated := earlierEntries[key.Value]
		if repeated && key.Tag != mergeTag {
			shadowed = append(shadowed, Shadowed{Path: keyPath, At: d.position(earlier[0].Line), lost: earlier[1]})
		}
		earlierEntries[key.Value] = entry
		shadowed = append(shadowed, d.shadowedKeysUnder(value, keyPath)...)
	}
	return shadowed
}

// childPath returns a copy of path with one more step.
func childPath(path []string, step string) []string {
	return append(slices.Clip(path), step)
}

// Fragment returns a field of the object as a document of its own, with the lines that it has in the object's file.
func (o Object) Fragment(path ...string) *Document {
	fragment := &Document{Value: o.Field(path...), start: o.Subject(path...).Position}
	if node := o.nodeAt(path); node != nil {
		fragment.keptTree = node
		fragment.rootLine = node.Line
		fragment.start = o.document.start
	}
	return fragment
}

// Embedded parses text that is a field of the object, such as a file in a ConfigMap.
func (o Object) Embedded(text string, path ...string) ([]*Document, finding.List) {
	key := o.Subject(path...).Position
	documents, problems := Documents(key.File, []byte(text))

	// Only a block keeps its lines. Any other text is placed at its key.
	node := o.nodeAt(path)
	isBlock := node != nil && node.Style == yamlv3.LiteralStyle
	for _, document := range documents {
		document.start.Line += key.Line
		if !isBlock {
			document.start = key
			document.keptTree = nil
			document.rootLine = 0
		}
	}
	for i := range problems {
		problems[i].Line += key.Line
		if !isBlock {
			problems[i].Position = key
		}
	}
	return documents, problems
}

// nodeAt returns nil if the object's file does not have the field.
func (o Object) nodeAt(path []string) *yamlv3.Node {
	if o.document == nil {
		return nil
	}
	node := o.document.tree()
	for _, step := range slices.Concat(o.path, path) {
		if node == nil {
			return nil
		}
		_, node = findChild(node, step)
	}
	return node
}

// AddDocuments adds the objects of documents that are parsed already.
func (in *Input) AddDocuments(documents []*Document) {
	for _, document := range documents {
		in.collect(document, document.Value, nil)
	}
}
