package preview

import (
	"bytes"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// outcomeText says in a few words what becomes of the Pod.
func (e *Entry) outcomeText() string {
	switch {
	case e.PodSecurity != "":
		return "rejected by Pod Security"
	case len(e.limitFindings) > 0:
		return "rejected by a LimitRange"
	case e.guardFindings.Has(finding.Error):
		return "rejected by the guard"
	case e.Effect.Outcome == inject.Unchanged:
		return "already injected"
	case e.Effect.Outcome == inject.Completed:
		return string(inject.Injected)
	default:
		return string(e.Effect.Outcome)
	}
}

// headline says what becomes of the Pod and, when there are old values, what the change means for the workload.
func (e *Entry) headline() string {
	headline := e.outcomeText()
	if !e.isCompared {
		return headline
	}
	if e.old == nil {
		return headline + "; new"
	}
	if e.old.Template.Name != e.Template.Name {
		headline += "; in place of " + e.old.Template.Name
	}
	oldOutcome := e.old.outcomeText()
	if oldOutcome != headline {
		headline += ", was " + oldOutcome
	}

	switch {
	case e.needsRestart():
		return headline + "; needs a restart"
	case !e.changed():
		return headline + "; no change"
	case !e.isRefused():
		return headline + "; changes with its next Pod"
	default:
		return headline
	}
}

// changed reports whether there is an old state, in which injection gave the workload something else.
func (e *Entry) changed() bool {
	return len(e.changes) > 0
}

// needsRestart reports whether the workload has Pods that only a restart would bring up to date.
func (e *Entry) needsRestart() bool {
	if !e.changed() {
		return false
	}
	hasOldPods := !e.old.isRefused()
	// A change of the template rolls the workload by itself.
	hasSameTemplate := bytes.Equal(e.old.Submitted, e.Submitted) && e.old.Template.Key == e.Template.Key
	// Jobs and CronJobs get new Pods with their next run.
	runsToCompletion := e.Template.Group == "batch"
	return hasOldPods && hasSameTemplate && !e.isRejected() && !runsToCompletion
}

// details returns the lines that say why the Pod is skipped, or what it gets.
func (e *Entry) details() []string {
	var lines []string
	if e.Effect.Outcome == inject.Skipped {
		reason := e.Effect.Reasons[0]
		lines = append(lines, fmt.Sprintf("[%s] %s", reason.Code, reason.Cause))
	}

	status := e.Effect.Status
	if len(status.Sidecars) > 0 {
		lines = append(lines, "profile: "+status.Profile)
		lines = append(lines, "sidecars: "+strings.Join(status.Sidecars, ", "))
	}
	if !e.isRefused() && workloads.IsAgentOrTool(e.Template.Pod.Labels) {
		lines = append(lines, "protection: "+e.Next.Protection.String())
		if access := e.Next.Access; access != nil {
			lines = append(lines, access.Lines()...)
		}
	}
	if len(status.Overrides) > 0 {
		lines = append(lines, "overrides: "+strings.Join(status.Overrides, ", "))
	}
	if len(status.Addons) > 0 {
		lines = append(lines, "add-ons: "+strings.Join(status.Addons, ", "))
	}
	cpu := e.addedRequest(corev1.ResourceCPU)
	memory := e.addedRequest(corev1.ResourceMemory)
	if !cpu.IsZero() || !memory.IsZero() {
		lines = append(lines, fmt.Sprintf("requests added: %s CPU, %s memory", cpu.String(), memory.String()))
	}
	if status.AgentRuntime != "" {
		lines = append(lines, "AgentRuntime: "+status.AgentRuntime)
	}
	return append(lines, e.notes...)
}

// summary counts the workloads by outcome, as in "3 workloads, 2 injected, 1 skipped".
func (v *View) summary() string {
	if v.Failure != "" {
		return "Nothing was previewed, because " + v.Failure + "."
	}
	entries := v.Entries
	var outcomes []string // In order of first appearance.
	counts := map[string]int{}
	restarts := 0
	for _, entry := range entries {
		outcome := entry.outcomeText()
		if counts[outcome] == 0 {
			outcomes = append(outcomes, outcome)
		}
		counts[outcome]++
		if entry.needsRestart() {
			restarts++
		}
	}

	parts := []string{report.Count(len(entries), "workload")}
	for _, outcome := range outcomes {
		parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
	}
	hasOldValues := len(entries) > 0 && entries[0].isCompared
	if hasOldValues {
		parts = append(parts, fmt.Sprintf("%d to restart", restarts))
	}
	if count := len(v.Problems.Only(codes.NotChecked)); count > 0 {
		parts = append(parts, report.Count(count, "thing")+" not checked")
	}
	return strings.Join(parts, ", ")
}
