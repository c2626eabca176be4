package explain

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

var (
	marks     = map[Verdict]string{Pass: "✓", Stop: "✗", Info: "·", Unknown: "?"}
	headlines = map[inject.Outcome]string{
		inject.Injected: "a new Pod is injected", inject.Completed: "a new Pod is injected", inject.Unchanged: "it is injected",
		inject.Skipped: "a new Pod is not injected", inject.Refused: "a new Pod is refused", inject.Outcome(Unknown): "cannot tell",
	}
)

// WriteText leads with the answer.
func (e *Explanation) WriteText(p report.Printer) error {
	p.Linef(report.Plain, "%s", e.Target)
	p.Linef(report.Bold, "%s: %s", e.Object, headlines[e.Outcome])
	section := func(title string, rows [][]string) {
		if len(rows) > 0 {
			p.Linef(report.Plain, "")
			p.Linef(report.Bold, "%s", title)
			p.Table("  ", rows)
		}
	}
	var steps, settings, calls [][]string
	for _, step := range e.Steps {
		steps = append(steps, []string{marks[step.Verdict] + " " + step.Step, step.Detail})
	}
	for _, setting := range e.Settings {
		settings = append(settings, []string{setting.Name, setting.Source, setting.Value})
	}
	for _, webhook := range e.Webhooks {
		calls = append(calls, []string{webhook})
	}
	section("Steps", steps)
	section("Settings, and where each comes from", settings)
	section("Mutating webhooks that it reaches, in call order", calls)
	for _, f := range e.Findings {
		p.Linef(report.Plain, "")
		p.Finding("", f)
	}
	p.Linef(report.Plain, "")
	p.Linef(report.Plain, "helm kagenti doctor checks that the webhook answers, and that the namespace has what the sidecars need.")
	return p.Flush()
}
