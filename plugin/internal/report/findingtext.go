package report

import (
	"fmt"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

var severityStyles = map[finding.Severity]Style{
	finding.Error:   Red,
	finding.Warning: Yellow,
	finding.Info:    Cyan,
	finding.Skipped: Yellow,
}

// maxAffectedLines is how many affected objects the text lists. JSON and Markdown list them all.
const maxAffectedLines = 10

// Finding writes one finding, or several that differ only in their subject.
func (p Printer) Finding(indent string, findings ...finding.Finding) {
	for _, f := range findings {
		lead := fmt.Sprintf("%s%s [%s]", indent, f.Severity, f.Code)
		p.Led(severityStyles[f.Severity], lead, " "+Location(f.Subject))
	}
	first := findings[0]
	indent += "  "
	p.Labelled(Plain, indent, first.Message)
	p.affected(indent, first.Affected)
	p.remedy(indent, first.Remedy())
	if url := HelpURL(first.Code); url != "" {
		p.Verbatim(Faint, indent+"see: "+url)
	}
}

func (p Printer) affected(indent string, objects []finding.Subject) {
	label := indent + "affects: "
	for _, object := range objects[:min(len(objects), maxAffectedLines)] {
		p.Labelled(Plain, label, Location(object))
		label = strings.Repeat(" ", len(label))
	}
	if len(objects) > maxAffectedLines {
		p.Labelled(Plain, label, fmt.Sprintf("and %d more, which -o json lists", len(objects)-maxAffectedLines))
	}
}

func (p Printer) remedy(indent string, remedy finding.Remedy) {
	if remedy.Command == "" {
		p.Labelled(Plain, indent+"fix: ", remedy.Advice)
		return
	}
	// The command gets a line of its own, so that it is easy to copy.
	p.Labelled(Plain, indent+"fix: ", remedy.Advice+":")
	p.Verbatim(Bold, indent+"  "+remedy.Command)
}

// Location returns "FILE:LINE OBJECT", or as much of that as is known.
func Location(subject finding.Subject) string {
	return strings.TrimSpace(subject.Place() + " " + subject.Object)
}
