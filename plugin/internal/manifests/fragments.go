package manifests

import (
	"slices"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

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
