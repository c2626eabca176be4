package main

import (
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// commentedOutKey matches a line of a comment that holds a key with an example value.
var commentedOutKey = regexp.MustCompile(`^(\w+): \S+$`)

// valuesPage returns the page of the chart's values.
func valuesPage(root fs.FS) (string, error) {
	rows, err := valueRows(root)
	if err != nil {
		return "", err
	}
	return render("values.md.tmpl", rows)
}

// valueRows returns the rows of a Markdown table of the values, whose comments give their meanings.
func valueRows(root fs.FS) (string, error) {
	values, err := root.Open("chart/values.yaml")
	if err != nil {
		return "", err
	}
	defer values.Close()

	var document yaml.Node
	if err := yaml.NewDecoder(values).Decode(&document); err != nil {
		return "", err
	}
	var rows strings.Builder
	if err := writeMapping(&rows, "", document.Content[0]); err != nil {
		return "", err
	}
	return rows.String(), nil
}

// writeMapping writes the rows for the keys of a mapping. The prefix is the mapping's path, with a final dot.
func writeMapping(out io.Writer, prefix string, mapping *yaml.Node) error {
	// A mapping's content alternates between keys and values.
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := pair[0]
		value := pair[1]

		meaning := writeCommentedOutKeys(out, prefix, key.HeadComment)
		if err := writeKey(out, prefix+key.Value, value, meaning); err != nil {
			return err
		}
		writeCommentedOutKeys(out, prefix, key.FootComment)
	}
	return nil
}

// writeKey writes one row for a key, or a row for each key inside it if those have comments of their own.
func writeKey(out io.Writer, path string, value *yaml.Node, meaning string) error {
	if containsComments(value) {
		if meaning != "" {
			writeRow(out, path, "", meaning)
		}
		return writeMapping(out, path+".", value)
	}

	if meaning == "" {
		return fmt.Errorf("%s has no comment", path)
	}
	defaultValue, err := inlineYAML(value)
	if err != nil {
		return err
	}
	writeRow(out, path, "`"+defaultValue+"`", meaning)
	return nil
}

// writeCommentedOutKeys writes a row for each key that is commented out, with the text above it as its meaning.
// It returns the rest of the comment as one line.
func writeCommentedOutKeys(out io.Writer, prefix, comment string) string {
	text := ""
	for line := range strings.Lines(comment) {
		line = strings.TrimPrefix(line, "#")
		line = strings.TrimSpace(line)

		match := commentedOutKey.FindStringSubmatch(line)
		if match == nil {
			text = strings.TrimSpace(text + " " + line)
			continue
		}
		writeRow(out, prefix+match[1], "unset", text)
		text = ""
	}
	return text
}

// containsComments reports whether anything inside the node, at any depth, has a comment above it.
func containsComments(node *yaml.Node) bool {
	for _, child := range node.Content {
		if child.HeadComment != "" || containsComments(child) {
			return true
		}
	}
	return false
}

// inlineYAML encodes a value in flow style, so that it fits in a table cell.
func inlineYAML(node *yaml.Node) (string, error) {
	if len(node.Content) > 0 {
		node.Style = yaml.FlowStyle
	}
	encoded, err := yaml.Marshal(node)
	if err != nil {
		return "", err
	}
	return strings.TrimSpace(string(encoded)), nil
}
