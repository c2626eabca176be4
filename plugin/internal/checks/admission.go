package checks

import (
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
				found.Add(finding.NotChecked, finding.Skipped, finding.Subject{Object: "an agent"}, "report this as a bug", "%v", a.err)
			case a.imagined || a.Outcome == inject.Skipped:
			case a.selected.Verdict == webhooks.No:
				found.Add(finding.AgentExcluded, finding.Warning, a.Workload().Subject(), include(a),
					"it is labelled for AuthBridge, and its new Pods will run without, because of the webhook's %s", a.selected)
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
			found.Add(code, severity, a.Workload().Subject(), notice.Fix, "%s%s", prefix, notice.Cause)
		}
	}
}
