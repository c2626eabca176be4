package status

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

var columns = []string{"NAMESPACE", "WORKLOAD", "PROFILE", "PROXY", "UP-TO-DATE", "PROTECTION", "SERVING", "REASON"}

const emptyCell = "-"

// cells returns one text for each of the columns.
func (w *Workload) cells() []string {
	upToDate := fmt.Sprintf("?/%d", w.Pods)
	if w.Outdated != nil {
		upToDate = fmt.Sprintf("%d/%d", w.Pods-*w.Outdated, w.Pods)
	}
	grade := string(w.Protection)
	if w.Proved {
		grade += ", proved"
	}
	var reasons []string
	for _, reason := range w.reasons {
		reasons = append(reasons, reason.String())
	}
	for _, code := range w.ServingReasons {
		reasons = append(reasons, string(code))
	}
	return []string{
		w.Namespace,
		strings.ToLower(w.Kind) + "/" + w.Name,
		cmp.Or(w.Profile, emptyCell),
		cmp.Or(versionOf(w.ProxyImage), emptyCell),
		upToDate,
		grade,
		string(w.Serving),
		cmp.Or(strings.Join(reasons, ", "), emptyCell),
	}
}

// The columns that a narrow terminal shows once above the workloads that share them.
const (
	namespaceColumn = 0
	profileColumn   = 2
	proxyColumn     = 3
)

func (s *Status) table() report.Table {
	table := report.Table{
		Header:     columns,
		GroupBy:    []int{namespaceColumn, profileColumn, proxyColumn},
		GroupTitle: groupTitle,
	}
	for _, w := range s.Workloads {
		table.Rows = append(table.Rows, w.cells())
	}
	return table
}

func groupTitle(row []string) string {
	title := "Namespace " + row[namespaceColumn]
	if row[profileColumn] != emptyCell {
		title += ", profile " + row[profileColumn]
	}
	if row[profileColumn] == names.ClassicProfile {
		return title
	}
	if row[proxyColumn] == emptyCell {
		return title + ", no proxy"
	}
	return title + ", proxy " + row[proxyColumn]
}

// versionOf returns an image's tag or, failing that, the start of its digest.
func versionOf(image string) string {
	name, digest, _ := strings.Cut(image, "@")
	_, tag, _ := strings.Cut(path.Base(name), ":")
	if image == "" || tag != "" {
		return tag
	}
	return cmp.Or(fmt.Sprintf("%.19s", digest), "latest")
}

// summary counts the workloads by grade, and the outdated Pods.
func (s *Status) summary() string {
	if len(s.Workloads) == 0 {
		return "No agent or tool was found there. -n, -A and -l choose where to look."
	}
	byGrade := map[agents.Grade]int{}
	var pods, outdated, notServing int
	for _, w := range s.Workloads {
		byGrade[w.Protection]++
		pods += w.Pods
		if w.Serving == agents.ServingNo {
			notServing++
		}
		outdated += ptr.Deref(w.Outdated, 0)
	}

	var grades []string
	for _, grade := range agents.Grades {
		if byGrade[grade] > 0 {
			grades = append(grades, fmt.Sprintf("%d %s", byGrade[grade], grade))
		}
	}
	summary := report.Count(len(s.Workloads), "workload") + ". Protection: " + strings.Join(grades, ", ") + "."
	if notServing > 0 {
		summary += fmt.Sprintf(" Not serving: %d.", notServing)
	}
	if !s.canTellOutdated {
		return summary
	}
	return fmt.Sprintf("%s Outdated Pods: %d of %d.", summary, outdated, pods)
}

// reasonsInUse returns each reason once, without the details of any one workload.
func (s *Status) reasonsInUse() agents.Protection {
	var all agents.Protection
	for _, w := range s.Workloads {
		for _, reason := range w.reasons {
			if !all.Has(reason.Code) {
				all = all.Add(reason.With(""))
			}
		}
	}
	return all
}

func (s *Status) pendingChanges() changes.Tally {
	tally := changes.Tally{}
	for _, w := range s.Workloads {
		tally.Add(w.Changes)
	}
	return tally
}

// accessGroup is the workloads whose proxies have the same settings.
type accessGroup struct {
	lines     []string
	workloads []string
}

const accessHeading = "Who may call through the proxy"

func (s *Status) accessGroups() []*accessGroup {
	var groups []*accessGroup
	byText := map[string]*accessGroup{}
	for _, w := range s.Workloads {
		name := w.Namespace + "/" + w.Name
		if len(w.Access) > 1 {
			name += " (some Pods)"
		}
		for _, access := range w.Access {
			lines := access.Lines()
			text := strings.Join(lines, "\n")
			if byText[text] == nil {
				byText[text] = &accessGroup{lines: lines}
				groups = append(groups, byText[text])
			}
			byText[text].workloads = append(byText[text].workloads, name)
		}
	}
	return groups
}

const restartHint = "helm kagenti restart applies them."

// WriteText prints the table and its summary, and then who may call, and each pending change and each reason once.
func (s *Status) WriteText(p report.Printer) error {
	p.Line(report.Plain, s.Target)
	p.Newline()
	if len(s.Workloads) > 0 {
		p.Table(s.table())
		p.Newline()
	}
	p.Line(report.Bold, s.summary())

	if groups := s.accessGroups(); len(groups) > 0 {
		p.Heading(accessHeading)
		for _, group := range groups {
			p.Line(report.Plain, "  "+strings.Join(group.workloads, ", "))
			for _, line := range group.lines {
				p.Line(report.Plain, "    "+line)
			}
		}
	}
	if tally := s.pendingChanges(); len(tally) > 0 {
		p.Heading("Pending changes. " + restartHint)
		for _, change := range tally.ByReach() {
			p.Linef(report.Plain, "  %s, %s", change, report.Count(tally[change], "workload"))
		}
	}
	if reasons := s.reasonsInUse(); len(reasons) > 0 {
		p.Heading("Reasons")
		for _, reason := range reasons {
			p.Linef(report.Plain, "  %s: %s", reason.Code, reason.Cause)
			p.Labelled(report.Plain, "    fix: ", reason.Fix)
		}
	}
	for _, f := range s.Findings {
		p.Newline()
		p.Finding("", f)
	}
	return p.Flush()
}
