package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/markdown"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

// maxDiagramWebhooks keeps a diagram within what Mermaid draws. Beyond it, only faulty webhooks get their own box.
const maxDiagramWebhooks = 40

// box is one node of the diagram.
type box struct {
	// lines are plain text.
	lines []string
	// severity is that of the most severe finding about it, or "" if there is no error or warning.
	severity finding.Severity
}

// writeChain draws the policies and the webhooks whose rules cover a new Pod, in call order.
func (r *Report) writeChain(page *strings.Builder, s *cluster.Snapshot) {
	page.WriteString("\n## The admission chain for a Pod\n\n")
	if s.Unread[cluster.SourceConfigurations] != nil {
		page.WriteString("The webhook configurations could not be read.\n")
		return
	}

	var mutating, validating []box
	for _, policy := range s.Policies {
		if policy.CoversPods {
			mutating = append(mutating, box{lines: []string{"policy " + policy.Name}})
		}
	}
	for _, w := range s.Webhooks {
		switch {
		case !w.CoversPods():
		case w.Mutating():
			mutating = append(mutating, r.boxFor(w))
		default:
			validating = append(validating, r.boxFor(w))
		}
	}

	page.WriteString("Mutating webhooks are called in turn, and then validating webhooks all at once. " +
		"Their selectors decide which of them a given Pod reaches.\n\n")
	page.WriteString(markdown.Block("mermaid", flowchart(collapse(mutating), collapse(validating))))
}

func (r *Report) boxFor(w *cluster.Webhook) box {
	b := box{lines: []string{w.ID(), fmt.Sprintf("%s, %d s", *w.FailurePolicy, *w.TimeoutSeconds)}}
	for _, f := range r.Findings {
		if !f.Severity.AtLeast(finding.Warning) || !f.Concerns(w.Subject) {
			continue
		}
		// The findings are sorted, so the first is the most severe.
		b.severity = cmp.Or(b.severity, f.Severity)
		if line := fmt.Sprintf("%s %s", f.Severity, f.Code); !slices.Contains(b.lines, line) {
			b.lines = append(b.lines, line)
		}
	}
	return b
}

// collapse shortens a long list, by putting a count in place of each run of boxes that it leaves out.
func collapse(boxes []box) []box {
	if len(boxes) <= maxDiagramWebhooks {
		return boxes
	}

	var shown, hidden []box
	countHidden := func() {
		if len(hidden) == 0 {
			return
		}
		count := box{lines: []string{report.Count(len(hidden), "more webhook")}}
		for _, b := range hidden {
			if b.severity != "" && count.severity != finding.Error {
				count.severity = b.severity
			}
		}
		shown = append(shown, count)
		hidden = nil
	}
	for _, b := range boxes {
		if b.severity == "" || len(shown) >= maxDiagramWebhooks {
			hidden = append(hidden, b)
			continue
		}
		countHidden()
		shown = append(shown, b)
	}
	countHidden()
	return shown
}

func flowchart(mutating, validating []box) string {
	lines := []string{"flowchart TD", `  request(["A Pod is created"])`}
	addEdge := func(from, to string) {
		lines = append(lines, "  "+from+" --> "+to)
	}

	last := "request"
	for i, b := range mutating {
		id := fmt.Sprintf("mutating%d", i+1)
		addEdge(last, report.MermaidNode(id, b.severity, b.lines...))
		last = id
	}
	addEdge(last, `builtIn(["Pod Security, LimitRanges and validating policies"])`)

	const stored = `stored(["Quotas, and the Pod is stored"])`
	for i, b := range validating {
		id := fmt.Sprintf("validating%d", i+1)
		addEdge("builtIn", report.MermaidNode(id, b.severity, b.lines...))
		addEdge(id, stored)
	}
	if len(validating) == 0 {
		addEdge("builtIn", stored)
	}

	lines = append(lines, report.MermaidClasses)
	return strings.Join(lines, "\n")
}
