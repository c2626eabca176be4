package preview

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// verdict is injected, skipped or refused, in the words of the engine.
func (p *Pod) verdict() string {
	switch {
	case p.Violations != "":
		return "rejected by Pod Security"
	case p.outside.Has(finding.Error):
		return "rejected by the guard"
	case p.Outcome == inject.Unchanged:
		return "already injected"
	case p.Outcome == inject.Completed:
		return string(inject.Injected)
	}
	return string(p.Outcome)
}

// details say why a Pod is skipped, or what it gets.
func (e *Entry) details() (lines []string) {
	if e.Outcome == inject.Skipped {
		lines = append(lines, fmt.Sprintf("[%s] %s", e.Reasons[0].Code, e.Reasons[0].Cause))
	}
	if len(e.Status.Sidecars) > 0 {
		lines = append(lines, "sidecars: "+strings.Join(e.Status.Sidecars, ", "))
	}
	if len(e.Status.Addons) > 0 {
		lines = append(lines, "add-ons: "+strings.Join(e.Status.Addons, ", "))
	}
	if cpu, memory := e.Added[corev1.ResourceCPU], e.Added[corev1.ResourceMemory]; !cpu.IsZero() || !memory.IsZero() {
		lines = append(lines, fmt.Sprintf("requests added: %s CPU, %s memory", &cpu, &memory))
	}
	if e.Status.AgentRuntime != "" {
		lines = append(lines, "AgentRuntime: "+e.Status.AgentRuntime)
	}
	return append(lines, e.Notes...)
}

// needsRestart is false where new Pods come by themselves, or could not be made.
func (e *Entry) needsRestart() bool {
	return e.Changed() && e.Admitted != nil && e.Violations == "" && e.Before.Admitted != nil && e.Group != "batch"
}

// headline is the verdict and, with old values, what the change means.
func (e *Entry) headline() string {
	verdict := e.verdict()
	if e.Before == nil {
		return verdict
	}
	if was := e.Before.verdict(); was != verdict {
		verdict += ", was " + was
	}
	switch {
	case e.needsRestart():
		return verdict + "; needs a restart"
	case !e.Changed():
		return verdict + "; no change"
	case e.Admitted != nil:
		return verdict + "; changes with its next Pod"
	}
	return verdict
}

func summary(entries []Entry) string {
	counts, restarts := map[string]int{}, 0
	var order []string
	for _, e := range entries {
		if counts[e.verdict()]++; counts[e.verdict()] == 1 {
			order = append(order, e.verdict())
		}
		if e.needsRestart() {
			restarts++
		}
	}
	parts := []string{report.Count(len(entries), "workload")}
	for _, verdict := range order {
		parts = append(parts, fmt.Sprint(counts[verdict], " ", verdict))
	}
	if len(entries) > 0 && entries[0].Before != nil {
		parts = append(parts, fmt.Sprint(restarts, " to restart"))
	}
	return strings.Join(parts, ", ")
}
