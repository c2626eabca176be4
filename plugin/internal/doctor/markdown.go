package doctor

import (
	"fmt"
	"io"
	"strings"
	"time"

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
