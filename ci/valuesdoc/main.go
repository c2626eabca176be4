// Command valuesdoc turns values.yaml, on standard input, into the manual's page of values.
package main

import (
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const heading = `<!-- Generated from chart/values.yaml by make generate. Do not edit. -->
# Values

The schema rejects unknown keys, and ` + "`helm kagenti validate`" + ` finds more. The keys of [the earlier chart](migration.md) are accepted too.

| Key | Default | Meaning |
|---|---|---|
`

func main() {
	var document yaml.Node
	if err := yaml.NewDecoder(os.Stdin).Decode(&document); err != nil {
		log.Fatal(err)
	}
	fmt.Print(heading)
	describe(document.Content[0], "")
}

// describe gives a row to each commented key, and goes into a mapping whose own keys have comments.
func describe(mapping *yaml.Node, prefix string) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], pair[1]
		path, meaning := prefix+key.Value, unset(prefix, key.HeadComment)
		switch {
		case hasComments(value):
			if meaning != "" {
				row(path, "", meaning)
			}
			describe(value, path+".")
		case meaning == "":
			log.Fatalf("%s has no comment", path)
		default:
			row(path, oneLine(value), meaning)
		}
		unset(prefix, key.FootComment)
	}
}

var commentedOut = regexp.MustCompile(`^(\w+): \S+$`)

// unset gives a row to each key that is commented out, and returns the rest of the comment.
func unset(prefix, comment string) (rest string) {
	for line := range strings.Lines(comment) {
		line = strings.TrimSpace(strings.TrimPrefix(line, "#"))
		if key := commentedOut.FindStringSubmatch(line); key != nil {
			row(prefix+key[1], "unset", rest)
			rest = ""
		} else {
			rest = strings.TrimSpace(rest + " " + line)
		}
	}
	return rest
}

func hasComments(node *yaml.Node) bool {
	return slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return child.HeadComment != "" || hasComments(child) })
}

func oneLine(node *yaml.Node) string {
	if len(node.Content) > 0 {
		node.Style = yaml.FlowStyle
	}
	text, err := yaml.Marshal(node)
	if err != nil {
		log.Fatal(err)
	}
	return "`" + strings.TrimSpace(string(text)) + "`"
}

func row(path, value, meaning string) { fmt.Printf("| `%s` | %s | %s |\n", path, value, meaning) }
