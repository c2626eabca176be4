package explain

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
)

var verdictMarks = map[Verdict]string{
	Pass:    "✓",
	Stop:    "✗",
	Info:    "·",
	Unknown: "?",
}

var headlines = map[inject.Outcome]string{
	inject.Injected:  "a new Pod is injected",
	inject.Completed: "a new Pod is injected",
	inject.Unchanged: "it is injected",
	inject.Skipped:   "a new Pod is not injected",
	inject.Refused:   "a new Pod is refused",
	outcomeUnknown:   "cannot tell",
}

// WriteText prints the outcome first, and then the steps, settings, webhooks and findings behind it.
func (e *Explanation) WriteText(p report.Printer) error {
	p.Line(report.Plain, e.Target)
	p.Linef(report.Bold, "%s: %s", e.Object, headlines[e.Outcome])

	printSteps(p, "Steps", e.Steps)

	e.printSettings(p)

	var pending []string
	for _, change := range e.Changes {
		pending = append(pending, change.String())
	}
	printList(p, "What a new Pod would change", pending)
	printList(p, "Mutating webhooks that it reaches, in call order", e.Webhooks)
	printList(p, "Validating webhooks that it then reaches, all at once", e.ValidatingWebhooks)

	e.printToken(p)
	for _, f := range e.Findings {
		p.Newline()
		p.Finding("", f)
	}
	p.Newline()
	p.Line(report.Plain, "To check that the namespace has what the sidecars need, run:")
	p.Verbatim(report.Plain, "  helm kagenti doctor --agent-namespace "+e.namespace)
	return p.Flush()
}

func printSteps(p report.Printer, heading string, steps []Step) {
	var rows [][]string
	for _, step := range steps {
		detail := step.Detail
		if step.Name == namespaceSelectorStep || step.Name == objectSelectorStep {
			detail = report.SpacedSelector(detail)
		}
		rows = append(rows, []string{verdictMarks[step.Verdict] + " " + step.Name, detail})
	}
	p.Heading(heading)
	p.Table(report.Table{Indent: "  ", Rows: rows})
}

var tokenHeadlines = map[TokenOutcome]string{
	TokenAccepted: "The token would be let in",
	TokenRefused:  "The token would be refused",
	TokenUnknown:  "Whether the token would be let in is not known",
}

func (e *Explanation) printToken(p report.Printer) {
	if e.Token == nil {
		return
	}
	heading := tokenHeadlines[e.Token.Verdict]
	if e.Token.Pod != "" {
		heading += " (Pod " + e.Token.Pod + ")"
	}
	printSteps(p, heading, e.Token.Checks)
}

func (e *Explanation) printSettings(p report.Printer) {
	if len(e.Settings) == 0 {
		return
	}
	const sourceColumn = 1
	table := report.Table{
		Indent:     "  ",
		GroupBy:    []int{sourceColumn},
		GroupTitle: func(row []string) string { return row[sourceColumn] + ":" },
	}
	for _, setting := range e.Settings {
		if e.AllSettings || setting.Source != settings.FromBuiltIn.String() {
			table.Rows = append(table.Rows, []string{setting.Name, setting.Source, setting.Value})
		}
	}

	p.Heading("Settings, and where each comes from")
	p.Table(table)
	if hidden := len(e.Settings) - len(table.Rows); hidden > 0 {
		p.Linef(report.Plain, "  To see %s at the default, add --all-settings.", report.Count(hidden, "setting"))
	}
}

func printList(p report.Printer, heading string, items []string) {
	if len(items) == 0 {
		return
	}
	p.Heading(heading)
	for _, item := range items {
		p.Line(report.Plain, "  "+item)
	}
}
