package manifests

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	yamlv3 "go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// Document is one YAML document or JSON value that is not empty.
type Document struct {
	// Value is what kubectl and Helm would read: maps, lists and scalars, by the rules of YAML 1.1.
	Value any
	// Text is the document as it was written.
	Text []byte

	// start is where Text begins in its file.
	start finding.Position
	// tree holds the line of each key. It is nil for JSON that is not also valid YAML.
	tree *yamlv3.Node
}

// Documents parses each document of a file separately, so that a broken one does not hide the rest.
func Documents(file string, text []byte) (documents []*Document, problems finding.List) {
	var parser fileParser
	for _, document := range split(file, text) {
		failure := parser.parse(document)
		if failure != nil {
			subject := finding.Subject{Position: document.position(failure.line)}
			problems.Add(unreadableInput(subject, failure.cause, failure.fix))
			continue
		}
		if document.Value != nil {
			documents = append(documents, document)
		}
	}
	return documents, problems
}

// parseFailure says why a document cannot be read.
type parseFailure struct {
	// line is 1 for the document's first line.
	line  int
	cause string
	fix   string
}

// fileParser parses the documents of one file, which share the limit on aliases.
type fileParser struct {
	aliasGrowth int
}

// parse sets a document's Value and tree. An empty document keeps a nil Value.
func (p *fileParser) parse(document *Document) *parseFailure {
	tree, treeErr := parseTree(document.Text)
	document.tree = tree

	// Not all JSON is valid YAML, so JSON is decoded as it is, with or without a tree.
	if json.Valid(document.Text) {
		return document.decodeJSON(document.Text)
	}
	if treeErr != nil {
		return syntaxFailure(document.Text, treeErr)
	}
	if tree == nil {
		return nil
	}

	if failure := p.limitAliases(tree); failure != nil {
		return failure
	}
	encoded, err := yaml.YAMLToJSON(document.Text)
	if err != nil {
		return syntaxFailure(document.Text, err)
	}
	return document.decodeJSON(encoded)
}

// limitAliases rejects the document that takes the file over maxAliasGrowth.
func (p *fileParser) limitAliases(tree *yamlv3.Node) *parseFailure {
	p.aliasGrowth += aliasGrowth(tree)
	if p.aliasGrowth <= maxAliasGrowth {
		return nil
	}

	// The count starts again, so that the documents after this one can be read.
	p.aliasGrowth = 0
	return &parseFailure{
		line:  tree.Line,
		cause: fmt.Sprintf("its aliases expand to over %d MiB", maxAliasGrowth>>20),
		fix:   "use fewer nested aliases",
	}
}

// decodeJSON sets Value from the document's JSON form.
func (d *Document) decodeJSON(encoded []byte) *parseFailure {
	if err := kjson.Unmarshal(encoded, &d.Value); err != nil {
		return syntaxFailure(d.Text, err)
	}
	if deeperThan(maxDepth, d.Value) {
		return &parseFailure{
			line:  1,
			cause: fmt.Sprintf("it is nested more than %d levels deep", maxDepth),
			fix:   "flatten it",
		}
	}
	return nil
}

// parseTree returns the root node of a YAML document, or nil when the document is empty.
func parseTree(text []byte) (*yamlv3.Node, error) {
	decoder := yamlv3.NewDecoder(bytes.NewReader(text))

	var document yamlv3.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	// The parser stops after a complete {...}, and would silently drop what follows it.
	var rest yamlv3.Node
	err = decoder.Decode(&rest)
	if !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, errors.New("more text follows the document without a --- line"))
	}
	return document.Content[0], nil
}
