// Package compat tests the promises to users: documented names stay unless the changelog
// lists them, and the data of each release survives an upgrade and a rollback.
//
// The tests with the build tag "compat" need Git history, and "make compat" runs them.
package compat

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

var (
	codeSpan  = regexp.MustCompile("`([^`]+)`")
	firstCell = regexp.MustCompile(`(?m)^\|[^|]*`)
)

// removedNames returns the names of one kind that the changelog lists as removed after that version.
// Only a table's first column counts, under the heading "Removed KIND", because other text also names what stays.
func removedNames(changelog, version, kind string) (sets.Set[string], error) {
	newer, _, found := strings.Cut(changelog, "\n## "+version+"\n")
	if !found {
		return nil, fmt.Errorf("the changelog has no section %q", version)
	}
	table := regexp.MustCompile(`(?m)^\| Removed ` + regexp.QuoteMeta(kind) + ` \|.*\n(?:\|.*\n)+`)
	tables := strings.Join(table.FindAllString(newer, -1), "")
	return codeSpansIn(tables, firstCell), nil
}

// codeSpansIn returns the Markdown code spans within each match of the pattern.
func codeSpansIn(text string, pattern *regexp.Regexp) sets.Set[string] {
	return captures(strings.Join(pattern.FindAllString(text, -1), "\n"), codeSpan)
}

// captures returns what the pattern's groups capture in the text.
func captures(text string, pattern *regexp.Regexp) sets.Set[string] {
	names := sets.New[string]()
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		names.Insert(match[1:]...)
	}
	return names.Delete("")
}

// goneNames returns the released names that the current ones lack.
// It leaves out those inside another that is gone, such as the keys of a removed section of the values.
func goneNames(released, current sets.Set[string]) sets.Set[string] {
	gone := released.Difference(current)
	outermost := gone.Clone()
	for name := range gone {
		for i, character := range name {
			if strings.ContainsRune(".=[ ", character) && gone.Has(name[:i]) {
				outermost.Delete(name)
			}
		}
	}
	return outermost
}

// valueNames returns each key that a values.schema.json declares, and each choice of an enum as KEY=CHOICE.
func valueNames(schema []byte) (sets.Set[string], error) {
	var root map[string]any
	if err := json.Unmarshal(schema, &root); err != nil {
		return nil, err
	}
	names := sets.New[string]()
	addValueNames(names, root, root, "")
	return names, nil
}

// addValueNames adds the names under one node of the schema, which describes that key.
func addValueNames(names sets.Set[string], root map[string]any, node any, key string) {
	keywords, _ := node.(map[string]any)

	properties, _ := keywords["properties"].(map[string]any)
	for name, property := range properties {
		child := strings.TrimPrefix(key+"."+name, ".")
		names.Insert(child)
		addValueNames(names, root, property, child)
	}
	if items, ok := keywords["items"]; ok {
		addValueNames(names, root, items, key+"[]")
	}
	choices, _ := keywords["enum"].([]any)
	for _, choice := range choices {
		names.Insert(fmt.Sprintf("%s=%v", key, choice))
	}

	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		parts, _ := keywords[keyword].([]any)
		for _, part := range parts {
			addValueNames(names, root, part, key)
		}
	}
	for _, keyword := range []string{"then", "else"} {
		if branch, ok := keywords[keyword]; ok {
			addValueNames(names, root, branch, key)
		}
	}
	if reference, ok := keywords["$ref"].(string); ok {
		// A broken reference adds nothing, so its keys are reported as gone.
		target, _, _ := unstructured.NestedFieldNoCopy(root, strings.Split(reference, "/")[1:]...)
		addValueNames(names, root, target, key)
	}
}
