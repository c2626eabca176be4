package doctor

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/markdown"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

// WriteMarkdown writes a report that can be handed over: the versions and the time, the findings, every check,
// and a diagram of the admission chain.
func (r *Report) WriteMarkdown(w io.Writer) error {
	var page strings.Builder
	fmt.Fprintf(&page, "# helm kagenti %s\n\n**%s**\n\n", r.command, r.Summary())
	r.writeOrigin(&page)
	page.WriteString(report.MarkdownFindings(r.Findings))
	r.WriteChecks(&page)
	r.writeChain(&page, r.Fleet.Snapshot)
	r.writeWebhooks(&page)
	r.writeCertificates(&page)
	_, err := io.WriteString(w, page.String())
	return err
}

// writeOrigin says what made the report, and from what, for someone who was not there.
func (r *Report) writeOrigin(page *strings.Builder) {
	s := r.Fleet
	page.WriteString(markdown.Header("Checked", report.MarkdownText(r.Target)))
	page.WriteString(markdown.Row("Time", s.Now.UTC().Format(time.RFC3339)))
	if s.Live {
		page.WriteString(markdown.Row("Kubernetes", report.MarkdownCode(s.ServerVersion)))
	}
	if s.Install != nil && s.Install.Version != "" {
		page.WriteString(markdown.Row("Chart", report.MarkdownCode(s.Install.Version)))
	}
	page.WriteString(markdown.Row("Plugin", report.MarkdownCode(s.Version)))
	for _, note := range r.Notes {
		page.WriteString(markdown.Row("Note", report.MarkdownText(note)))
	}
}

func (r *Report) writeWebhooks(page *strings.Builder) {
	if len(r.Webhooks)+len(r.ConversionWebhooks)+len(r.APIServices) == 0 {
		return
	}
	page.WriteString("\n## Webhooks\n\n" + markdown.Header("Type", "Name", "Server", "Rules", "Settings"))
	for _, w := range r.Webhooks {
		page.WriteString(markdown.Row(
			w.Type,
			report.MarkdownCode(w.Configuration+"/"+w.Name),
			report.MarkdownCode(w.Server),
			report.MarkdownCode(strings.Join(w.Rules, "; ")),
			report.MarkdownText(fmt.Sprintf("%s, %d s", w.FailurePolicy, w.TimeoutSeconds)),
		))
	}
	for _, extension := range r.ConversionWebhooks {
		page.WriteString(markdown.Row("conversion", report.MarkdownCode(extension.Name), report.MarkdownCode(extension.Server), "", ""))
	}
	for _, extension := range r.APIServices {
		page.WriteString(markdown.Row("aggregated API", report.MarkdownCode(extension.Name), report.MarkdownText(extension.server()), "", ""))
	}
}

func (r *Report) writeCertificates(page *strings.Builder) {
	if len(r.Certificates) == 0 {
		return
	}
	page.WriteString("\n## Certificates\n\n" + markdown.Header("Webhook", "Evidence", "Issuer", "Expires", "Days left"))
	for _, row := range r.certificateRows() {
		for i, cell := range row {
			row[i] = report.MarkdownCode(cell)
		}
		page.WriteString(markdown.Row(row...))
	}
}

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
