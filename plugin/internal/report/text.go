package report

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// WriteText prints the picture, the findings and one summary line.
func (r *Report) WriteText(p Printer) error {
	p.Linef(Bold, "%s", r.Target)
	r.printWebhooks(p)
	r.printCertificates(p)
	if r.Checklist {
		r.printChecklist(p)
	} else {
		for _, alike := range groupAlike(r.Findings) {
			p.Linef(Plain, "")
			p.Finding("", alike...)
		}
	}

	counts := map[finding.Severity]int{}
	for _, f := range r.Findings {
		counts[f.Severity]++
	}
	summary := fmt.Sprintf("%s, %s, %d info, %d skipped",
		Count(counts[finding.Error], "error"), Count(counts[finding.Warning], "warning"), counts[finding.Info], counts[finding.Skipped])
	if r.ignored > 0 {
		summary += fmt.Sprintf(", %d ignored", r.ignored)
	}
	p.Linef(Plain, "")
	p.Linef(Bold, "%s", summary)
	return p.Flush()
}

func (r *Report) printChecklist(p Printer) {
	group, shown := "", map[finding.Finding]bool{}
	for _, section := range r.sections {
		if section.Group != group {
			group = section.Group
			p.Linef(Plain, "")
			p.Linef(Bold, "%s", group)
		}
		if len(section.Findings) == 0 {
			p.Print(Green, "  ✓")
		} else {
			look := looks[section.Findings[0].Severity]
			p.Print(look.style, "  "+look.mark)
		}
		p.Linef(Plain, " %s", section.Title)
		for _, alike := range groupAlike(section.Findings) {
			// One unread source can hold up many checks.
			if shown[alike[0]] {
				p.Linef(Plain, "      %s, as above", alike[0].Severity)
			} else {
				p.Finding("      ", alike...)
			}
			shown[alike[0]] = true
		}
	}
}

// groupAlike gathers the findings that differ only in their subject.
func groupAlike(findings finding.List) (groups []finding.List) {
	index := map[finding.Finding]int{}
	for _, f := range findings {
		text := f
		text.Subject = finding.Subject{}
		if _, seen := index[text]; !seen {
			index[text], groups = len(groups), append(groups, nil)
		}
		groups[index[text]] = append(groups[index[text]], f)
	}
	return groups
}
