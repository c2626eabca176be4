package checks

import (
	"cmp"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// webhookFault is a finding about one webhook, before it is merged with those of the same cause.
type webhookFault struct {
	webhook  *cluster.Webhook
	code     codes.Code
	severity finding.Severity
	cause    string
	// failsCalls adds to the message what happens while every call fails.
	failsCalls bool
	fix        fixFunc

	// subject replaces the webhook's own, if it is set.
	subject finding.Subject
	culprit finding.Subject
	// exclude is a namespace that the fix takes out of the webhook's namespaceSelector.
	exclude string
}

type webhookFaults []webhookFault

func (all *webhookFaults) add(faults ...webhookFault) {
	*all = append(*all, faults...)
}

// fixFunc returns one fix for all the webhooks that share a fault.
type fixFunc func(affected []*cluster.Webhook) finding.Remedy

// advise returns a fix that has no command.
func advise(advice string) fixFunc {
	return adviseCommand(advice, "")
}

func adviseCommand(advice, command string) fixFunc {
	return func([]*cluster.Webhook) finding.Remedy {
		return finding.Remedy{Advice: advice, Command: command}
	}
}

// byCause makes the run function of a check that finds faults in webhooks.
func byCause(find func(*input) webhookFaults) func(*input) finding.List {
	return func(in *input) finding.List {
		return in.mergeByCause(find(in))
	}
}

// mergeByCause returns one finding for the webhooks that have the same fault and the same server,
// since one program, and one chart, is behind them all.
func (in *input) mergeByCause(faults webhookFaults) finding.List {
	type key struct {
		server string
		code   codes.Code
		cause  string
	}
	byKey := func(f webhookFault) key {
		return key{server: cmp.Or(f.webhook.Server(), f.webhook.ID()), code: f.code, cause: f.cause}
	}

	var found finding.List
	for _, group := range lists.GroupBy(faults, byKey) {
		found.Add(in.merge(group))
	}
	return found
}

// merge takes its subject, its severity and its fix from the first of the most severe faults.
func (in *input) merge(group []webhookFault) finding.Finding {
	worst := group[0]
	var affected []*cluster.Webhook
	var subjects []finding.Subject
	for _, f := range group {
		if !worst.severity.AtLeast(f.severity) {
			worst = f
		}
		affected = append(affected, f.webhook)
		subjects = append(subjects, cmp.Or(f.subject, f.webhook.Subject))
	}

	merged := finding.Finding{
		Code:     worst.code,
		Severity: worst.severity,
		Subject:  cmp.Or(worst.subject, worst.webhook.Subject),
		Message:  worst.cause,
		Culprit:  worst.culprit,
	}
	if worst.failsCalls {
		merged.Message += ", so " + effectOfFailure(affected)
		held := in.heldNamespaces(affected)
		if len(held) > 0 {
			merged.Message += "; it keeps namespace " + lists.Summarize(held) + " in Terminating"
		}
		for _, namespace := range held {
			subjects = append(subjects, namespaceSubject(namespace))
		}
	}
	return merged.WithRemedy(worst.fix(affected)).WithAffected(subjects)
}

func (in *input) heldNamespaces(failing []*cluster.Webhook) []string {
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

// withPrefix puts words ahead of a fix's advice.
func withPrefix(prefix string, fix fixFunc) fixFunc {
	return func(affected []*cluster.Webhook) finding.Remedy {
		remedy := fix(affected)
		remedy.Advice = prefix + remedy.Advice
		return remedy
	}
}
