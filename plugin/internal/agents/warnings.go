package agents

import (
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
)

// AllWarnings returns the webhook's warnings, which the API server gives only to the controller that creates a Pod.
func (a *Agent) AllWarnings() finding.List {
	var next inject.Result
	if a.isPredicted() {
		next.Warnings = a.Warnings
	}
	return a.WithRecordedWarnings(finding.FromResult(next, a.Subject()))
}

// WithRecordedWarnings adds those that only its Pods record, as when another webhook's container drew them.
// It leaves out the codes that this release does not have. The next Pod shows what has become of such a case.
func (a *Agent) WithRecordedWarnings(found finding.List) finding.List {
	for _, pod := range a.Pods {
		for _, code := range workloads.StatusOf(pod.Pod).Warnings {
			isReported := slices.ContainsFunc(found, func(f finding.Finding) bool { return f.Code == code })
			if !isReported && codes.IsFromWebhook(code) {
				found.Add(a.recordedWarning(pod, code))
			}
		}
	}
	return found
}

// recordedWarning asks the engine for the words, since a Pod records only the code.
func (a *Agent) recordedWarning(pod Pod, code codes.Code) finding.Finding {
	f := finding.New(code, a.Subject(), fmt.Sprintf("Pod %s got this warning when it was created", pod.Name)).
		WithSeverity(finding.Warning).
		WithFix("look up the code in the manual; if you have corrected the cause, replace the Pod")
	again, _ := a.fleet.AdmitPod(pod.Pod) // After an error it has no warnings.
	if index := slices.IndexFunc(again.Warnings, func(warning notice.Notice) bool { return warning.Code == code }); index >= 0 {
		f.Message += ": " + again.Warnings[index].Cause
		f.Fix = again.Warnings[index].Fix
	}
	return f
}
