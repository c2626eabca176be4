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
		for _, f := range r.Findings {
			p.Linef(Plain, "")
			p.Finding("", f)
		}
	}

	counts := map[finding.Severity]int{}
	for _, f := range r.Findings {
		counts[f.Severity]++
	}
	summary := fmt.Sprintf("%s, %s, %d info, %d skipped", Count(counts[finding.Error], "error"), Count(counts[finding.Warning], "warning"), counts[finding.Info], counts[finding.Skipped])
	if r.ignored > 0 {
		summary += fmt.Sprintf(", %d ignored", r.ignored)
	}
	p.Linef(Plain, "")
	p.Linef(Bold, "%s", summary)
	return p.Flush()
}

func (r *Report) printChecklist(p Printer) {
	group := ""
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
		for _, f := range section.Findings {
			p.Finding("      ", f)
		}
	}
}
