package preview

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

// View is a preview, ready to print.
type View struct {
	Entries []Entry
	// Problems are those of the input.
	Problems finding.List
	Ignore   []finding.Code
	NoDiff   bool
}

func (v *View) diff(e *Entry) []string {
	if v.NoDiff {
		return nil
	}
	return e.Diff()
}

// WriteText prints a summary and a diff per workload.
func (v *View) WriteText(p report.Printer) error {
	styles := map[string]report.Style{"+": report.Green, "-": report.Red, "@": report.Cyan}
	for _, e := range v.Entries {
		p.Linef(report.Bold, "%s: %s", e.Subject().Object, e.headline())
		for _, line := range e.details() {
			p.Linef(report.Plain, "  %s", line)
		}
		for _, f := range e.Findings().Without(v.Ignore) {
			f.Object = ""
			p.Finding("  ", f)
		}
		for _, line := range v.diff(&e) {
			p.Linef(styles[line[:min(1, len(line))]], "%s", line)
		}
		p.Linef(report.Plain, "")
	}
	for _, f := range v.Problems {
		p.Finding("", f)
	}
	p.Linef(report.Bold, "%s", summary(v.Entries))
	return p.Flush()
}

// WriteList prints the admitted Pods as a v1 List.
func (v *View) WriteList(w io.Writer, asYAML bool) error {
	list := struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
	}{"v1", "List", []json.RawMessage{}}
	for _, e := range v.Entries {
		if e.Admitted != nil {
			list.Items = append(list.Items, e.Admitted)
		}
	}
	if !asYAML {
		return report.WriteJSON(w, list)
	}
	// Through WriteJSON, since a YAML parser rejects the control characters that it escapes.
	var encoded strings.Builder
	if err := report.WriteJSON(&encoded, list); err != nil {
		return err
	}
	text, err := yaml.JSONToYAML([]byte(encoded.String()))
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

// commentBudget leaves room under GitHub's limit of 65,536 characters a comment.
const commentBudget = 60000

var markdownEscaper = strings.NewReplacer(`\`, `\\`, "|", `\|`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "<", "&lt;", "&", "&amp;", "@", "&#64;")

func cell(text string) string { return markdownEscaper.Replace(report.Clean(text)) }

// WriteMarkdown prints a pull-request comment: a table, then as many folded diffs as fit.
func (v *View) WriteMarkdown(w io.Writer) error {
	var out strings.Builder
	fmt.Fprintf(&out, "### AuthBridge preview\n\n%s\n\n", summary(v.Entries))
	describe := func(f finding.Finding) string {
		return fmt.Sprintf("**%s** `%s` %s. Fix: %s", f.Severity, f.Code, cell(f.Message), cell(f.Fix))
	}
	for _, f := range v.Problems {
		fmt.Fprintf(&out, "%s: %s\n\n", cell(strings.TrimSpace(f.Place()+" "+f.Object)), describe(f))
	}
	out.WriteString("| Workload | Pod | Details |\n|---|---|---|\n")
	for _, e := range v.Entries {
		var lines []string
		for _, line := range e.details() {
			lines = append(lines, cell(line))
		}
		for _, f := range e.Findings().Without(v.Ignore) {
			lines = append(lines, describe(f))
		}
		fmt.Fprintf(&out, "| %s | %s | %s |\n", cell(e.Subject().Object), e.headline(), strings.Join(lines, "<br>"))
	}
	for _, e := range v.Entries {
		lines := v.diff(&e)
		for i := range lines {
			lines[i] = report.Clean(lines[i])
		}
		diff, fence := strings.Join(lines, "\n"), "```"
		for strings.Contains(diff, fence) {
			fence += "`"
		}
		if out.Len()+len(diff) > commentBudget && diff != "" {
			out.WriteString("\nThe other diffs would not fit in a comment. `helm kagenti preview` shows them all.\n")
			break
		} else if diff != "" {
			fmt.Fprintf(&out, "\n<details><summary>%s</summary>\n\n%sdiff\n%s\n%[2]s\n\n</details>\n", html.EscapeString(report.Clean(e.Subject().Object)), fence, diff)
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}
