package preview

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/markdown"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

const (
	// maxCommentLength leaves some room under GitHub's limit of 65,536 characters for a comment.
	maxCommentLength = 60000
	// maxPartLength keeps the changes from crowding out the findings, and those the rest.
	maxPartLength = 20000
	// maxTextLength is for one name or sentence.
	maxTextLength = 600
)

// comment is a page that never outgrows maxCommentLength.
type comment struct {
	strings.Builder
}

// addPart adds count blocks, or as many as fit into limit bytes, and then says how many it left out.
func (c *comment) addPart(what string, count, limit int, block func(index int) string) {
	end := min(c.Len()+limit, maxCommentLength)
	for i := range count {
		text := block(i)
		if c.Len()+len(text) > end {
			fmt.Fprintf(c, "\n%d more %s would not fit in a comment. `helm kagenti preview` shows them all.\n", count-i, what)
			return
		}
		c.WriteString(text)
	}
}

func shorten(text string) string {
	if len(text) <= maxTextLength {
		return text
	}
	return strings.ToValidUTF8(text[:maxTextLength], "") + "…"
}

func asText(text string) string { return report.MarkdownText(shorten(text)) }
func asCode(text string) string { return report.MarkdownCode(shorten(text)) }

// WriteMarkdown prints a pull request comment. A comparison starts with its changes, and has one diff for each.
// Any other preview has a table of the agents, and as many of their diffs as fit.
func (v *View) WriteMarkdown(w io.Writer) error {
	var c comment
	c.WriteString("### AuthBridge preview\n")
	entries, others := v.ofInterest()
	withDiff := entries
	if v.isCompared() {
		groups := v.changeGroups()
		writeChanges(&c, groups)
		withDiff = examples(groups)
	}

	fmt.Fprintf(&c, "\n%s\n", v.summary())
	if others > 0 {
		fmt.Fprintf(&c, "\n%s\n", describeOthers(others))
	}
	v.writeFindings(&c, entries)
	if !v.isCompared() {
		writeTable(&c, entries)
	}
	if !v.NoDiff {
		c.addPart("diffs", len(withDiff), maxCommentLength, func(i int) string { return diffBlock(withDiff[i]) })
	}
	_, err := io.WriteString(w, c.String())
	return err
}

func writeChanges(c *comment, groups []*changeGroup) {
	if len(groups) == 0 {
		fmt.Fprintf(c, "\n**%s**\n", noChange)
	}
	c.addPart("changes", len(groups), maxPartLength, func(i int) string {
		const maxLines = 20
		group := groups[i]
		var block strings.Builder
		block.WriteString("\n")
		for _, change := range group.changes[:min(len(group.changes), maxLines)] {
			fmt.Fprintf(&block, "- %s: %s → %s\n", asCode(change.Name), asCode(change.Old), asCode(change.New))
		}
		if len(group.changes) > maxLines {
			fmt.Fprintf(&block, "- and %d more\n", len(group.changes)-maxLines)
		}
		fmt.Fprintf(&block, "\nThis reaches **%s**: %s. %s\n",
			report.Count(len(group.entries), "workload"), listNames(group.entries, asCode), group.describeCost())
		return block.String()
	})
}

// findingGroup is one finding, with the workloads that share it. A problem of the input has none.
type findingGroup struct {
	finding.Finding
	entries []*Entry
}

// writeFindings gives each finding once, the most severe first.
func (v *View) writeFindings(c *comment, entries []*Entry) {
	var groups []*findingGroup
	for _, problem := range v.Problems {
		groups = append(groups, &findingGroup{Finding: problem})
	}
	byText := map[[3]string]*findingGroup{}
	for _, entry := range entries {
		for _, f := range entry.Findings().Without(v.Ignore) {
			text := [3]string{string(f.Code), f.Message, f.Fix}
			if byText[text] == nil {
				byText[text] = &findingGroup{Finding: f}
				groups = append(groups, byText[text])
			}
			byText[text].entries = append(byText[text].entries, entry)
		}
	}
	slices.SortStableFunc(groups, func(a, b *findingGroup) int { return report.CompareUrgency(a.Finding, b.Finding) })

	c.addPart("findings", len(groups), maxPartLength, func(i int) string {
		group := groups[i]
		where := cmp.Or(listNames(group.entries, asCode), asCode(report.Location(group.Subject)))
		return fmt.Sprintf("\n**%s** %s %s: %s. Fix: %s\n",
			group.Severity, linkToManual(group.Code), where, asText(group.Message), asText(group.Fix))
	})
}

// linkToManual returns the code, as a link if the manual has an entry for it.
func linkToManual(code codes.Code) string {
	url := report.HelpURL(code)
	if url == "" {
		return fmt.Sprintf("`%s`", code)
	}
	return fmt.Sprintf("[`%s`](%s)", code, url)
}

func writeTable(c *comment, entries []*Entry) {
	if len(entries) == 0 {
		return
	}
	c.WriteString("\n" + markdown.Header("Workload", "Pod", "Details"))
	c.addPart("workloads", len(entries), 2*maxPartLength, func(i int) string {
		var details []string
		for _, line := range entries[i].details() {
			details = append(details, asText(line))
		}
		return markdown.Row(asCode(entries[i].name()), entries[i].headline(), strings.Join(details, "<br>"))
	})
}

// diffBlock has the name in a code element, in which GitHub looks for no mention or link.
func diffBlock(entry *Entry) string {
	lines := entry.diff()
	if len(lines) == 0 {
		return ""
	}
	for i, line := range lines {
		lines[i] = report.Escape(line)
	}
	name := html.EscapeString(report.Escape(shorten(entry.name())))
	return fmt.Sprintf("\n<details><summary><code>%s</code></summary>\n\n%s\n</details>\n",
		name, markdown.Block("diff", strings.Join(lines, "\n")))
}
