package checks

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

var admission = Check{
	Title: "each agent's next Pod will be injected",
	needs: agentSources,
	run: func(in *input, found *finding.List) {
		for _, a := range in.agents() {
			switch {
			case a.err != nil:
				found.Add(finding.Finding{
					Code:     finding.NotChecked,
					Severity: finding.Skipped,
					Subject:  finding.Subject{Object: "an agent"},
					Message:  fmt.Sprintf("%v", a.err),
					Fix:      "report this as a bug",
				})
			case a.imagined || a.Outcome == inject.Skipped:
			case a.selected.Answer == webhooks.No:
				found.Add(finding.Finding{
					Code:     finding.AgentExcluded,
					Severity: finding.Warning,
					Subject:  a.Workload().Subject(),
					Message:  fmt.Sprintf("it is labelled for AuthBridge, and its new Pods will run without, because of the webhook's %s", a.selected),
					Fix:      include(a),
				})
			default:
				reportNotices(a, finding.Error, a.Reasons, "its Pods are refused: ", found)
				reportNotices(a, finding.Warning, a.Warnings, "", found)
				if a.Outcome != inject.Refused {
					*found = append(*found, a.rejection...)
				}
			}
		}
	},
}

func include(a *agent) string {
	if a.selected.Clause == snapshot.EnabledLabel+" in (true)" {
		return "label its namespace, then restart it: kubectl label namespace " + a.Request.Namespace + " " + snapshot.EnabledLabel + "=true --overwrite"
	}
	return "move it to a namespace that the webhook selects, or widen the selectors; to leave it out, label it kagenti.io/inject: disabled"
}

func reportNotices(a *agent, severity finding.Severity, notices []inject.Notice, prefix string, found *finding.List) {
	for _, notice := range notices {
		// The AgentRuntimes' own check reports a duplicate, with or without Pods.
		if code := finding.Code(notice.Code); code != finding.DuplicateRuntime {
			found.Add(finding.Finding{
				Code:     code,
				Severity: severity,
				Subject:  a.Workload().Subject(),
				Message:  fmt.Sprintf("%s%s", prefix, notice.Cause),
				Fix:      notice.Fix,
			})
		}
	}
}
