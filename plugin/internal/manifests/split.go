package manifests

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// split cuts a file into its YAML documents and JSON values, which are not parsed yet.
func split(file string, text []byte) []*Document {
	var documents []*Document
	for _, document := range splitYAML(file, text) {
		jsonValues := splitJSON(document)
		if len(jsonValues) == 0 {
			documents = append(documents, document)
			continue
		}
		documents = append(documents, jsonValues...)
	}
	return documents
}

const documentStart = "---"

// documentMarker matches the lines that start and end a document. YAML allows them nowhere else.
var documentMarker = regexp.MustCompile(`^(---|\.\.\.|%YAML)(\s|$)`)

func isDocumentMarker(line []byte) bool {
	// The first byte rules out most lines, and is much cheaper to test than the expression.
	return strings.IndexByte("-.%", line[0]) >= 0 && documentMarker.Match(line)
}

// splitYAML cuts a file at its document markers.
func splitYAML(file string, text []byte) []*Document {
	var documents []*Document
	start := finding.Position{File: file, Line: 1}
	startOffset := 0

	lineOffset := 0
	lineNumber := 1
	for line := range bytes.Lines(text) {
		if isDocumentMarker(line) {
			documents = append(documents, &Document{Text: text[startOffset:lineOffset], start: start})

			if bytes.HasPrefix(line, []byte(documentStart)) {
				// The next document may begin on the marker's own line.
				startOffset = lineOffset + len(documentStart)
				start.Line = lineNumber
			} else {
				startOffset = lineOffset + len(line)
				start.Line = lineNumber + 1
			}
		}
		lineOffset += len(line)
		lineNumber++
	}
	return append(documents, &Document{Text: text[startOffset:], start: start})
}

// splitJSON returns the values of a JSON stream, such as jq prints, or nil for any other text.
func splitJSON(stream *Document) []*Document {
	var documents []*Document
	decoder := json.NewDecoder(bytes.NewReader(stream.Text))
	start := stream.start
	previousOffset := 0
	for {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return documents
		}
		if err != nil {
			return nil
		}

		offset := int(decoder.InputOffset()) - len(value)
		start.Line += countNewlines(stream.Text[previousOffset:offset])
		previousOffset = offset
		documents = append(documents, &Document{Text: value, start: start})
	}
}

func countNewlines(text []byte) int {
	return bytes.Count(text, []byte("\n"))
}
