package restart

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

// WriteText prints the plan: each change once, then the workloads in their order, then those that are left alone.
func (p *Plan) WriteText(printer report.Printer) error {
	printer.Line(report.Plain, p.Target)
	tally := changes.Tally{}
	var rows [][]string
	for _, step := range p.Steps {
		tally.Add(step.Changes())
		rows = append(rows, []string{step.Subject().Object, step.describe()})
	}
	if len(tally) > 0 {
		printer.Heading("Changes")
		for _, change := range tally.ByReach() {
			printer.Linef(report.Plain, "  %s, %s", change, report.Count(tally[change], "workload"))
		}
	}
	if len(rows) > 0 {
		printer.Heading(fmt.Sprintf("To restart, %d at a time", p.Batch))
		printer.Table(report.Table{Indent: "  ", Rows: rows})
	}
	if len(p.resumed) > 0 {
		printer.Heading("Restarted by an unfinished run with --all. Add --from-start to restart them again.")
		for _, agent := range p.resumed {
			printer.Linef(report.Plain, "  %s, at %s", agent.Subject().Object, markOf(agent.Template).restartedAt)
		}
	}
	if len(p.LeftAlone) > 0 {
		printer.Heading("Left alone")
		for _, f := range p.LeftAlone {
			printer.Finding("  ", f)
		}
	}

	printer.Heading(fmt.Sprintf("%d to restart, %d left alone, %d with nothing to change.",
		len(p.Steps), len(p.LeftAlone), p.UpToDate))
	return printer.Flush()
}

// describe says why the workload is in the plan, and what the risks are.
func (s Step) describe() string {
	var names []string
	for _, change := range s.Changes() {
		names = append(names, change.Name)
	}
	parts := []string{cmp.Or(strings.Join(slices.Compact(names), ", "), "no change")}
	if s.Underway {
		parts = append(parts, "its rollout has begun, and is waited for")
	}
	if lost := s.LostWith(s.admitted); len(lost) > 0 {
		parts = append(parts, "its protection becomes "+lost.DescribeLoss())
	}
	if s.hasDowntime() {
		parts = append(parts, "it is down until its new Pod is ready")
	}
	return strings.Join(parts, "; ")
}

func (s Step) hasDowntime() bool {
	strategy := s.Template.Object.Text("spec", "strategy", "type")
	replicas, _ := s.Template.Replicas()
	return strategy == string(appsv1.RecreateDeploymentStrategyType) || s.Kind == "StatefulSet" && replicas == 1
}

// HasWork reports whether a run would change anything, if only the marks of an earlier one.
func (p *Plan) HasWork() bool {
	return len(p.Steps)+len(p.finished) > 0
}
