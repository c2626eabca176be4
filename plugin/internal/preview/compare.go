package preview

import (
	"fmt"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func (e *Entry) isAgent() bool {
	return e.old != nil && e.old.isAgent() || workloads.IsAgentOrTool(e.Template.Pod.Labels)
}

func (e *Entry) findChanges() []changes.Change {
	var found []changes.Change
	if e.old.isRejected() != e.isRejected() {
		found = append(found, changes.Change{Name: "a new Pod", Old: e.old.outcomeText(), New: e.outcomeText()})
	}
	if e.old.isRefused() || e.isRefused() || e.old.nextJSON == e.nextJSON {
		return found
	}

	// A value that is the workload's name would make a change of its own for each workload.
	names := strings.NewReplacer(e.Template.Namespace+"/"+e.Template.Name, "NAMESPACE/WORKLOAD")
	generalize := func(value string) string {
		if value == e.Template.Name {
			return "WORKLOAD"
		}
		return names.Replace(value)
	}
	for _, change := range changes.BetweenPredicted(e.old.pods(), e.pods()) {
		if !strings.HasSuffix(change.Name, " image") {
			change.Old = generalize(change.Old)
			change.New = generalize(change.New)
		}
		found = append(found, change)
	}
	return found
}

// protectionFindings reports a change that takes an agent's proxy away, makes a new hole in it, or lets more callers in.
func (e *Entry) protectionFindings() finding.List {
	switch {
	case e.isRefused():
		return nil // A Pod that is refused has an error of its own.
	case e.usual != nil && workloads.IsAgentOrTool(e.Template.Pod.Labels):
		return protectionReduced("it is a new agent or tool, whose protection would usually be %s, and is %s",
			e.usual.Next.Protection, e.Next.Protection.LostSince(e.usual.Next.Protection))
	case e.old != nil && !e.old.isRefused():
		return protectionReduced("its protection was %s, and becomes %s", e.old.Next.Protection, e.ToReview(e.old.Agent))
	default:
		return nil
	}
}

func protectionReduced(format string, before, lost agents.Protection) finding.List {
	if len(lost) == 0 {
		return nil
	}
	return finding.List{{
		Code:     codes.ProtectionReduced,
		Severity: finding.Warning,
		Message:  fmt.Sprintf(format, before.Grade(), lost.DescribeLoss()) + ", because " + lost[0].Cause,
		Fix:      lost[0].Fix + "; or, if that is meant, pass --ignore protection-reduced",
	}}
}
