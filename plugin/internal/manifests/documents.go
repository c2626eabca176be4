package manifests

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// Document is one YAML document or JSON value that is not empty.
type Document struct {
	// Value is what kubectl and Helm would read: maps, lists and scalars, by the rules of YAML 1.1.
	Value any
	Text  []byte
	start finding.Position
	// tree knows where each key is. It is nil for JSON that is not also YAML.
	tree *yamlv3.Node
}

// Documents parses each document apart, so that a broken one does not hide the rest.
func Documents(file string, text []byte) (documents []*Document, problems finding.List) {
	growth := 0
	for _, chunk := range split(file, text) {
		parts := chunk.splitJSON()
		if parts == nil {
			parts = []*Document{chunk}
		}
		for _, d := range parts {
			if fault := d.parse(&growth); fault != nil {
				at := finding.Position{File: file, Line: d.start.Line + fault.line - 1}
				problems.Add(finding.Finding{
					Code:     finding.UnreadableInput,
					Severity: finding.Error,
					Subject:  finding.Subject{Position: at},
					Message:  fault.cause,
					Fix:      fault.fix,
				})
			} else if d.Value != nil {
				documents = append(documents, d)
			}
		}
	}
	return documents, problems
}

// marker matches the lines that start and end a document. YAML allows them nowhere else.
var marker = regexp.MustCompile(`^(---|\.\.\.|%YAML)(\s|$)`)

func split(file string, text []byte) (chunks []*Document) {
	from, fromLine, offset, number := 0, 1, 0, 1
	cut := func() {
		chunks = append(chunks, &Document{Text: text[from:offset], start: finding.Position{File: file, Line: fromLine}})
	}
	for line := range bytes.Lines(text) {
		if strings.IndexByte("-.%", line[0]) >= 0 && marker.Match(line) {
			cut()
			from, fromLine = offset+len(line), number+1
			if line[0] == '-' { // the document may start on this very line
				from, fromLine = offset+len("---"), number
			}
		}
		offset, number = offset+len(line), number+1
	}
	cut()
	return chunks
}

// splitJSON returns the values of a JSON stream, such as jq prints, or nil for anything else.
func (d *Document) splitJSON() (values []*Document) {
	decoder, at, counted := json.NewDecoder(bytes.NewReader(d.Text)), d.start, 0
	for {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return values
		} else if err != nil {
			return nil
		}
		begins := int(decoder.InputOffset()) - len(value)
		at.Line += bytes.Count(d.Text[counted:begins], []byte("\n"))
		values, counted = append(values, &Document{Text: value, start: at}), begins
	}
}

// fault is why a document cannot be read. Its line counts from the document's first.
type fault struct {
	line       int
	cause, fix string
}

func (d *Document) parse(growth *int) *fault {
	encoded := d.Text
	tree, err := parseTree(d.Text)
	if d.tree = tree; !json.Valid(encoded) {
		if err != nil {
			return d.syntaxFault(err)
		}
		if tree == nil {
			return nil
		}
		if *growth += aliasGrowth(tree); *growth > maxAliasGrowth {
			*growth = 0
			return &fault{tree.Line, fmt.Sprintf("its aliases expand to over %d MiB", maxAliasGrowth>>20), "use fewer nested aliases"}
		}
		if encoded, err = yaml.YAMLToJSON(d.Text); err != nil {
			return d.syntaxFault(err)
		}
	}
	if err := kjson.Unmarshal(encoded, &d.Value); err != nil {
		return d.syntaxFault(err)
	}
	if deeperThan(maxDepth, d.Value) {
		return &fault{1, fmt.Sprintf("it is nested more than %d levels deep", maxDepth), "flatten it"}
	}
	return nil
}

func parseTree(text []byte) (*yamlv3.Node, error) {
	decoder := yamlv3.NewDecoder(bytes.NewReader(text))
	var first, second yamlv3.Node
	if err := decoder.Decode(&first); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// A parser stops after a complete {...}, and would drop what follows in silence.
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, errors.New("more text follows the document without a --- line"))
	}
	return first.Content[0], nil
}

var parserMessage = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?(.*)`)

func (d *Document) syntaxFault(err error) *fault {
	parts := parserMessage.FindStringSubmatch(err.Error())
	f := &fault{cause: fmt.Sprintf("this is not valid YAML or JSON: %.200s", parts[2]), fix: "correct the syntax at or just after this line"}
	f.line, _ = strconv.Atoi(parts[1]) // the parser leaves out line 1
	f.line = max(f.line, 1)

	unprintable := bytes.IndexFunc(d.Text, func(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) })
	switch {
	case unprintable >= 0:
		f.line, f.fix = d.lineOf(unprintable), "save it as UTF-8, without control characters"
	case bytes.Contains(d.Text, []byte("\u00a0")):
		f.line, f.fix = d.lineOf(bytes.Index(d.Text, []byte("\u00a0"))), "replace the non-breaking space, which text from a web page often has"
	case bytes.HasPrefix(d.Text, []byte("```")) || bytes.Contains(d.Text, []byte("\n```")):
		f.fix = "remove the ``` lines"
	case bytes.Contains(d.Text, []byte("{{")):
		f.fix = "if it is a template, render it first, with helm template"
	case bytes.Contains(d.Text, []byte("\n\t")):
		f.fix = "indent with spaces, not tabs"
	}
	return f
}

func (d *Document) lineOf(offset int) int { return 1 + bytes.Count(d.Text[:offset], []byte("\n")) }

// aliasGrowth measures what the aliases would add, without expanding them.
func aliasGrowth(tree *yamlv3.Node) int {
	anchored, written := map[*yamlv3.Node]int{}, 0
	var expanded func(*yamlv3.Node) int
	expanded = func(node *yamlv3.Node) int {
		if node.Kind == yamlv3.AliasNode {
			return anchored[node.Alias]
		}
		size := len(node.Value) + 8
		written += size
		for _, child := range node.Content {
			size = min(size+expanded(child), 1<<40)
		}
		if node.Anchor != "" {
			anchored[node] = size
		}
		return size
	}
	size := expanded(tree)
	return size - written
}

func deeperThan(limit int, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			if limit == 0 || deeperThan(limit-1, child) {
				return true
			}
		}
	case []any:
		for _, child := range value {
			if limit == 0 || deeperThan(limit-1, child) {
				return true
			}
		}
	}
	return false
}
