package status

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/markdown"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

// WriteMarkdown prints the same parts as WriteText, and a diagram.
func (s *Status) WriteMarkdown(w io.Writer) error {
	var page strings.Builder
	fmt.Fprintf(&page, "# helm kagenti status\n\n**%s**\n\nChecked: %s\n", s.summary(), report.MarkdownText(s.Target))
	if len(s.Workloads) > 0 {
		page.WriteString("\n" + markdown.Header(columns...))
	}
	for _, workload := range s.Workloads {
		cells := workload.cells()
		for i, cell := range cells {
			cells[i] = report.MarkdownCode(cell)
		}
		page.WriteString(markdown.Row(cells...))
	}

	s.writeDiagram(&page)
	if groups := s.accessGroups(); len(groups) > 0 {
		page.WriteString("\n## " + accessHeading + "\n\n" + markdown.Header("Workloads", "Settings"))
		for _, group := range groups {
			page.WriteString(markdown.Row(codeLines(group.workloads), codeLines(group.lines)))
		}
	}
	if tally := s.pendingChanges(); len(tally) > 0 {
		page.WriteString("\n## Pending changes\n\n" + markdown.Header("What", "Old", "New", "Workloads"))
		for _, change := range tally.ByReach() {
			page.WriteString(markdown.Row(
				report.MarkdownCode(change.Name),
				report.MarkdownCode(change.Old),
				report.MarkdownCode(change.New),
				strconv.Itoa(tally[change]),
			))
		}
	}
	if reasons := s.reasonsInUse(); len(reasons) > 0 {
		page.WriteString("\n## Reasons\n\n" + markdown.Header("Reason", "Meaning", "Fix"))
		for _, reason := range reasons {
			code := markdown.Code(string(reason.Code))
			page.WriteString(markdown.Row(code, report.MarkdownText(reason.Cause), report.MarkdownText(reason.Fix)))
		}
	}
	page.WriteString(report.MarkdownFindings(s.Findings))
	_, err := io.WriteString(w, page.String())
	return err
}

func codeLines(texts []string) string {
	var lines []string
	for _, text := range texts {
		lines = append(lines, report.MarkdownCode(text))
	}
	return strings.Join(lines, "<br>")
}

// maxArrows keeps a diagram within what Mermaid draws.
const maxArrows = 150

// diagram is a Mermaid flowchart whose nodes have IDs of our own.
type diagram struct {
	lines []string
	ids   map[node]string
	// arrows counts those that are drawn, and leftOut those that are not.
	arrows, leftOut int
}

// node is a workload, or else a kind of caller or a host.
type node struct {
	workload *agents.Agent
	text     string
}

// writeDiagram draws who may call whom. The workloads with a fault come first, so that a large diagram has those.
func (s *Status) writeDiagram(page *strings.Builder) {
	if len(s.Workloads) == 0 {
		return
	}
	d := &diagram{lines: []string{"flowchart LR"}, ids: map[node]string{}}
	isSound := func(w *Workload) bool { return w.Protection == agents.Full && w.Serving != agents.ServingNo }
	for _, sound := range []bool{false, true} {
		for _, w := range s.Workloads {
			if isSound(w) == sound {
				d.add(w)
			}
		}
	}
	page.WriteString("\n## Who may call whom\n\n" +
		"A dotted arrow is a rule that lets callers in, and a solid one is a route. Red marks what is open or broken.\n\n")
	page.WriteString(markdown.Block("mermaid", strings.Join(append(d.lines, report.MermaidClasses), "\n")))
	if d.leftOut > 0 {
		fmt.Fprintf(page, "\nThe diagram leaves out %s. `-n` and `-l` choose fewer workloads.\n", report.Count(d.leftOut, "arrow"))
	}
}

func (d *diagram) add(w *Workload) {
	self := node{workload: w.agent}
	if holes := w.agent.Protection.WithoutToken(); len(holes) > 0 {
		d.arrow(node{text: "anyone, without a token"}, "-.->", self, holes.Reasons(), true)
	}
	for _, access := range w.Access {
		for _, callers := range access.Callers() {
			// The same words stand for other callers in another namespace.
			callers = strings.Replace(callers, "of its namespace", "of "+w.Namespace, 1)
			d.arrow(node{text: callers}, "-.->", self, "", false)
		}
	}
	for _, call := range w.agent.Calls {
		target := node{workload: call.Target}
		if call.Target == nil {
			target.text = call.Destination.String()
		}
		label := cmp.Or(string(call.Fault), strings.Join(call.Audiences, ", "), string(call.Action))
		d.arrow(self, "-->", target, label, call.Fault != "")
	}
}

func (d *diagram) arrow(from node, shape string, to node, label string, isFault bool) {
	if d.arrows == maxArrows {
		d.leftOut++
		return
	}
	if label != "" {
		shape += "|" + report.MermaidLabel(fmt.Sprintf("%.80s", label)) + "|"
	}
	line := fmt.Sprintf("  %s %s %s", d.idOf(from), shape, d.idOf(to))
	d.lines = append(d.lines, line)
	if isFault {
		d.lines = append(d.lines, fmt.Sprintf("  linkStyle %d stroke:#cf222e,stroke-width:3px", d.arrows))
	}
	d.arrows++
}

// idOf declares the node when it is first used.
func (d *diagram) idOf(n node) string {
	if id, isDeclared := d.ids[n]; isDeclared {
		return id
	}
	id := fmt.Sprintf("n%d", len(d.ids)+1)
	d.ids[n] = id
	declaration := id + "([" + report.MermaidLabel(fmt.Sprintf("%.80s", n.text)) + "])"
	if a := n.workload; a != nil {
		lines := []string{a.Namespace + "/" + a.Name, "protection " + string(a.Protection.Grade())}
		severity := severityOfGrade[a.Protection.Grade()]
		if a.Serving == agents.ServingNo {
			lines = append(lines, "not serving")
			severity = finding.Error
		}
		declaration = report.MermaidNode(id, severity, lines...)
	}
	d.lines = append(d.lines, "  "+declaration)
	return id
}

var severityOfGrade = map[agents.Grade]finding.Severity{
	agents.Partial: finding.Warning,
	agents.Unknown: finding.Warning,
	agents.None:    finding.Error,
}
