package manifests

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"unicode"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/parallel"
)

// Document is one YAML document or JSON value that is not empty.
type Document struct {
	// Value is what kubectl and Helm would read: maps, lists and scalars, by the rules of YAML 1.1.
	Value any
	// Text is the document as it was written.
	Text []byte

	// start is where Text begins in its file.
	start finding.Position
	// rootLine is the line of Text on which its value begins. It is 0 if there is no tree, as for JSON that is not also valid YAML.
	rootLine int
	// keptTree is nil if tree parses Text again.
	keptTree *yamlv3.Node
}

// maxReparsedSize is the size of the largest document whose tree is not kept. A tree takes 15 times the memory of its text,
// and only a finding about a field needs it. But a List may have such a finding for each of its items.
const maxReparsedSize = 8 << 10

// tree holds the line of each key. It may be nil.
func (d *Document) tree() *yamlv3.Node {
	if d.keptTree != nil || d.rootLine == 0 {
		return d.keptTree
	}
	tree, _ := treeOf(d.Text) // It has been parsed before.
	return tree
}

// Documents parses each document of a file separately, so that a broken one does not hide the rest.
func Documents(file string, text []byte) (documents []*Document, problems finding.List) {
	parsed := parseFile(file, text)
	return parsed.documents, parsed.problems
}

// parsedFile is the result of Documents.
type parsedFile struct {
	documents []*Document
	problems  finding.List
	// overLimit is true if one of the problems is a limit of ours, and not a fault in the syntax.
	overLimit bool
}

func parseFile(file string, text []byte) parsedFile {
	all := split(file, text)
	scans := parallel.Map(all, (*Document).scan)
	failures := make([]*parseFailure, len(all))

	// The documents share the limit on aliases, so that step takes them in order.
	var aliases aliasBudget
	var wellFormed []int
	for i, document := range all {
		failures[i] = scans[i].failure
		if failures[i] == nil {
			failures[i] = aliases.spend(scans[i].aliasGrowth, document.rootLine)
		}
		if failures[i] == nil {
			wellFormed = append(wellFormed, i)
		}
	}
	for n, failure := range parallel.Map(wellFormed, func(i int) *parseFailure { return all[i].decode() }) {
		failures[wellFormed[n]] = failure
	}

	var parsed parsedFile
	for i, document := range all {
		if failure := failures[i]; failure != nil {
			subject := finding.Subject{Position: document.position(failure.line)}
			parsed.problems.Add(unreadableInput(subject, failure.cause, failure.fix))
			parsed.overLimit = parsed.overLimit || failure.isLimit
		} else if document.Value != nil {
			parsed.documents = append(parsed.documents, document)
		}
	}
	return parsed
}

// parseFailure says why a document cannot be read.
type parseFailure struct {
	// line is 1 for the document's first line.
	line    int
	cause   string
	fix     string
	isLimit bool
}

// scanResult is what must be known of a document before it is safe to decode.
type scanResult struct {
	aliasGrowth int
	failure     *parseFailure
}

// scan checks the document's syntax and sets its rootLine, which stays 0 if the document is empty.
func (d *Document) scan() scanResult {
	if isDenseData(d.Text) {
		return scanResult{failure: &parseFailure{
			line:    1,
			cause:   fmt.Sprintf("it holds over %d values of under %d bytes each", maxDenseValues, denseValueSize),
			fix:     "keep such data out of the manifests, or write it as one string",
			isLimit: true,
		}}
	}
	tree, err := treeOf(d.Text)
	// Not all JSON is valid YAML, so JSON is decoded as it is, with or without a tree.
	if err != nil && !json.Valid(d.Text) {
		return scanResult{failure: syntaxFailure(d.Text, err)}
	}
	if tree == nil {
		return scanResult{}
	}
	d.rootLine = tree.Line
	if len(d.Text) > maxReparsedSize {
		d.keptTree = tree
	}
	return scanResult{aliasGrowth: aliasGrowth(tree)}
}

// decode sets the document's Value, which stays nil if the document is empty.
func (d *Document) decode() *parseFailure {
	if json.Valid(d.Text) {
		return d.decodeJSON(d.Text)
	}
	if d.rootLine == 0 {
		return nil
	}
	encoded, err := yaml.YAMLToJSON(d.Text)
	if err != nil {
		return syntaxFailure(d.Text, err)
	}
	return d.decodeJSON(encoded)
}

// aliasBudget counts the bytes that aliases have added to one file.
type aliasBudget struct {
	spent int
}

// spend rejects the document that takes the file over maxAliasGrowth.
func (b *aliasBudget) spend(growth, line int) *parseFailure {
	b.spent += growth
	if b.spent <= maxAliasGrowth {
		return nil
	}
	// The count starts again, so that the documents after this one can be read.
	b.spent = 0
	return &parseFailure{
		line:    line,
		cause:   fmt.Sprintf("its aliases expand to over %d MiB", maxAliasGrowth>>20),
		fix:     "use fewer nested aliases",
		isLimit: true,
	}
}

// decodeJSON sets Value from the document's JSON form.
func (d *Document) decodeJSON(encoded []byte) *parseFailure {
	if err := kjson.Unmarshal(encoded, &d.Value); err != nil {
		return syntaxFailure(d.Text, err)
	}
	if deeperThan(maxDepth, d.Value) {
		return &parseFailure{
			line:    1,
			cause:   fmt.Sprintf("it is nested more than %d levels deep", maxDepth),
			fix:     "flatten it",
			isLimit: true,
		}
	}
	return nil
}

// treeOf returns the root node of a YAML document, or nil when the document is empty.
func treeOf(text []byte) (*yamlv3.Node, error) {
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

// parserMessage splits the first line of a parser's error into the line number and the reason.
var parserMessage = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?(.*)`)

// syntaxFailure explains a parser's error. Parsers report only the symptom, so the fix comes from
// searching the text for the usual causes.
func syntaxFailure(text []byte, err error) *parseFailure {
	parts := parserMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // The parser gives no number for line 1.
	failure := &parseFailure{
		line:  max(line, 1),
		cause: fmt.Sprintf("this is not valid YAML or JSON: %.200s", parts[2]),
		fix:   "correct the syntax at or just after this line",
	}

	unprintableOffset := bytes.IndexFunc(text, isUnprintable)
	nonBreakingSpaceOffset := bytes.IndexRune(text, '\u00a0')
	switch {
	case unprintableOffset >= 0:
		failure.line = 1 + countNewlines(text[:unprintableOffset])
		failure.fix = "save it as UTF-8, without control characters"
	case nonBreakingSpaceOffset >= 0:
		failure.line = 1 + countNewlines(text[:nonBreakingSpaceOffset])
		failure.fix = "replace the non-breaking space, which text from a web page often has"
	case hasMarkdownFence(text):
		failure.fix = "remove the ``` lines"
	case bytes.Contains(text, []byte("{{")):
		failure.fix = "if it is a template, render it first, with helm template"
	case bytes.Contains(text, []byte("\n\t")):
		failure.fix = "indent with spaces, not tabs"
	}
	return failure
}

// isUnprintable reports whether a rune is invalid UTF-8, or a control character other than white space.
func isUnprintable(r rune) bool {
	if r == utf8.RuneError {
		return true
	}
	return unicode.IsControl(r) && !unicode.IsSpace(r)
}

func hasMarkdownFence(text []byte) bool {
	return bytes.HasPrefix(text, []byte("```")) || bytes.Contains(text, []byte("\n```"))
}
