package checks

import (
	"cmp"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// Fault is a finding about one webhook, before it is merged with those of the same cause.
type Fault struct {
	Webhook  *cluster.Webhook
	Code     codes.Code
	Severity finding.Severity
	Cause    string
	// FailsCalls adds to the message what happens while every call fails.
	FailsCalls bool
	Fix        FixFunc

	// Subject replaces the webhook's own, if it is set.
	Subject finding.Subject
	Culprit finding.Subject
	// Exclude are the namespaces that the fix takes out of the webhook's namespaceSelector.
	Exclude []string
}

// Faults collects faults.
type Faults []Fault

// Add appends faults.
func (all *Faults) Add(faults ...Fault) {
	*all = append(*all, faults...)
}

// FixFunc returns one fix for all the webhooks that share a fault.
type FixFunc func(affected []*cluster.Webhook) finding.Remedy

// Advise returns a fix that has no command.
func Advise(advice string) FixFunc {
	return AdviseCommand(advice, "")
}

// AdviseCommand returns a fix that is the same for all the webhooks.
func AdviseCommand(advice, command string) FixFunc {
	return func([]*cluster.Webhook) finding.Remedy {
		return finding.Remedy{Advice: advice, Command: command}
	}
}

// ByCause makes the run function of a check that finds faults in webhooks.
func ByCause(find func(*Input) Faults) func(*Input) finding.List {
	return func(in *Input) finding.List {
		return in.MergeByCause(find(in))
	}
}

// MergeByCause returns one finding for the webhooks that have the same fault and the same server,
// since one program, and one chart, is behind them all.
func (in *Input) MergeByCause(faults Faults) finding.List {
	type key struct {
		server string
		code   codes.Code
		cause  string
	}
	byKey := func(f Fault) key {
		return key{server: cmp.Or(f.Webhook.Server(), f.Webhook.ID()), code: f.Code, cause: f.Cause}
	}

	var found finding.List
	for _, group := range lists.GroupBy(faults, byKey) {
		found.Add(in.merge(group))
	}
	return found
}

// merge takes its subject, its severity and its fix from the first of the most severe faults.
func (in *Input) merge(group []Fault) finding.Finding {
	worst := group[0]
	var affected []*cluster.Webhook
	var subjects []finding.Subject
	for _, f := range group {
		if !worst.Severity.AtLeast(f.Severity) {
			worst = f
		}
		affected = append(affected, f.Webhook)
		subjects = append(subjects, cmp.Or(f.Subject, f.Webhook.Subject))
	}

	merged := finding.New(worst.Code, cmp.Or(worst.Subject, worst.Webhook.Subject), worst.Cause).
		WithSeverity(worst.Severity).
		WithCulprit(worst.Culprit)
	if worst.FailsCalls {
		merged.Message += ", so " + effectOfFailure(affected)
		held := in.heldNamespaces(affected)
		if len(held) > 0 {
			merged.Message += "; it keeps namespace " + lists.Summarize(held) + " in Terminating"
		}
		for _, namespace := range held {
			subjects = append(subjects, NamespaceSubject(namespace))
		}
	}
	return merged.WithRemedy(worst.Fix(affected)).WithAffected(subjects)
}

func (in *Input) heldNamespaces(failing []*cluster.Webhook) []string {
	var held []string
	for _, w := range failing {
		held = append(held, in.HeldInTerminating(w)...)
	}
	return held
}

// effectOfFailure says what breaks while the calls to those webhooks fail.
func effectOfFailure(failing []*cluster.Webhook) string {
	var failsClosed, failsOpen bool
	var crds, apis []string
	for _, w := range failing {
		switch {
		case w.IsConversion():
			crds = append(crds, w.API())
		case w.IsAPIService():
			apis = append(apis, w.API())
		case w.FailsClosed():
			failsClosed = true
		default:
			failsOpen = true
		}
	}

	var effects []string
	if failsClosed {
		effects = append(effects, "every request that it matches is rejected")
	} else if failsOpen {
		effects = append(effects, "the API server skips it without any error")
	}
	if len(crds) > 0 {
		effects = append(effects, "the objects of "+lists.Summarize(crds)+" cannot be used in another version than "+
			"the stored one, which can stall garbage collection and the deletion of namespaces")
	}
	if len(apis) > 0 {
		effects = append(effects, "the API "+lists.Summarize(apis)+" is unavailable, "+
			"which fails discovery and the deletion of every namespace")
	}
	return strings.Join(effects, ", and ")
}

// WithPrefix puts words ahead of a fix's advice.
func WithPrefix(prefix string, fix FixFunc) FixFunc {
	return func(affected []*cluster.Webhook) finding.Remedy {
		remedy := fix(affected)
		remedy.Advice = prefix + remedy.Advice
		return remedy
	}
}

// SeverityIfBroken grades a fault that makes every call to the webhook fail.
func SeverityIfBroken(w *cluster.Webhook) finding.Severity {
	if IsNeverCalled(w) {
		return finding.Info
	}
	return finding.Error
}

// SeverityIfUnreachable grades a server that is down. That is only a warning if the webhook fails open,
// because its owner has allowed for it.
func SeverityIfUnreachable(w *cluster.Webhook) finding.Severity {
	switch {
	case IsNeverCalled(w):
		return finding.Info
	case w.FailsClosed():
		return finding.Error
	default:
		return finding.Warning
	}
}

// WarningIf returns Warning for a severe finding, and Info for any other.
func WarningIf(severe bool) finding.Severity {
	if severe {
		return finding.Warning
	}
	return finding.Info
}

// IsNeverCalled reports whether no request can match the webhook, so that its other faults do no harm.
func IsNeverCalled(w *cluster.Webhook) bool {
	cause, _ := WhyNeverCalled(w)
	return cause != ""
}

// WhyNeverCalled returns "" if some request can match the webhook. Otherwise it returns the cause,
// and whether that is a usual way to turn a webhook off.
func WhyNeverCalled(w *cluster.Webhook) (cause string, deliberate bool) {
	switch {
	case w.IsConversion() && w.HasOneVersion():
		return "its CRD has only one version", true
	case !w.IsAdmission():
		return "", false
	case len(w.Rules) == 0:
		// A policy engine adds its rules with the first policy.
		return "it has no rules", true
	case !w.Objects.Satisfiable():
		return "no labels can satisfy its objectSelector " + w.Objects.String(), false
	case !w.Namespaces.Satisfiable():
		return "no labels can satisfy its namespaceSelector " + w.Namespaces.String(), false
	case isIstioOffSwitch(w.Objects) || isIstioOffSwitch(w.Namespaces):
		return "its selector is the one by which Istio turns a webhook off", true
	case slices.ContainsFunc(w.MatchConditions, isAlwaysFalse):
		return "one of its matchConditions is false", true
	default:
		return "", false
	}
}

func isIstioOffSwitch(selector webhooks.Selector) bool {
	return strings.Contains(selector.String(), "=never-match")
}

func isAlwaysFalse(condition registrationv1.MatchCondition) bool {
	return strings.TrimSpace(condition.Expression) == "false"
}
