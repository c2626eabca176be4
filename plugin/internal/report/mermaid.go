package report

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// MermaidClasses defines the colours of the nodes that have a severity.
const MermaidClasses = "  classDef error fill:#ffebe9,stroke:#cf222e,stroke-width:3px,color:#1f2328\n" +
	"  classDef warning fill:#fff8c5,stroke:#9a6700,stroke-width:2px,color:#1f2328"

// MermaidNode declares a box under an ID of our own, so that no name becomes part of the diagram's syntax.
// The lines are plain text, and the severity may be empty.
func MermaidNode(id string, severity finding.Severity, lines ...string) string {
	node := id + "[" + MermaidLabel(lines...) + "]"
	if severity != "" {
		node += ":::" + string(severity)
	}
	return node
}

// MermaidLabel quotes lines of plain text for a node or an edge.
func MermaidLabel(lines ...string) string {
	var escaped []string
	for _, line := range lines {
		escaped = append(escaped, mermaidText(line))
	}
	return `"` + strings.Join(escaped, "<br>") + `"`
}

// mermaidSyntax matches all that Mermaid, or the Markdown and HTML within its labels, could take for syntax.
// That includes what would start a link or a list.
var mermaidSyntax = regexp.MustCompile(`(?i)www\.|^[^a-z]|[^a-z0-9 ,./-]`)

// mermaidText writes such characters as Mermaid's numeric entities.
func mermaidText(text string) string {
	return mermaidSyntax.ReplaceAllStringFunc(Escape(text), func(match string) string {
		var entities strings.Builder
		for _, r := range match {
			fmt.Fprintf(&entities, "#%d;", r)
		}
		return entities.String()
	})
}
