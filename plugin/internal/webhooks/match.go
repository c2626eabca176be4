package webhooks

import (
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
)

// Answer says whether something matches.
type Answer int

// The answers are ordered, so that the lower of two says whether both match.
const (
	No Answer = iota
	// Maybe means that it depends on something that the input does not show.
	Maybe
	Yes
)

// Match says whether the API server would call a webhook.
type Match struct {
	Answer Answer
	// Field is the field of the webhook that made the answer No or Maybe.
	Field string
	// Clause is the requirement or condition within that field.
	Clause string
}

// String names the part of the webhook that decided the answer. It is empty for Yes.
func (m Match) String() string {
	return strings.TrimSpace(m.Field + " " + m.Clause)
}

// and combines two steps of matching. Of two equal answers, it keeps the reason of the earlier.
func (m Match) and(next Match) Match {
	if next.Answer < m.Answer {
		return next
	}
	return m
}

// Match takes the API server's steps in its order: rules, selectors, then match conditions.
func (w *Webhook) Match(request Request) Match {
	match := w.matchRulesAndSelectors(request)
	if match.Answer == No || len(w.MatchConditions) == 0 {
		return match
	}
	answer, clause := w.evaluateConditions(&request)
	return match.and(Match{Answer: answer, Field: "matchConditions", Clause: clause})
}

func (w *Webhook) matchRulesAndSelectors(request Request) Match {
	if w.RuleFor(request) == nil {
		return Match{Answer: No, Field: "rules"}
	}

	match := Match{Answer: Yes}
	metadata := request.metadata()

	// A namespace selector does not exclude cluster-scoped objects.
	if metadata.GetNamespace() != "" {
		answer, clause := w.Namespaces.Match(request.NamespaceLabels)
		match = match.and(Match{Answer: answer, Field: "namespaceSelector", Clause: clause})
	}

	objectLabels := Labels{Set: metadata.GetLabels(), Partial: request.PartialLabels}
	answer, clause := w.Objects.Match(objectLabels)
	return match.and(Match{Answer: answer, Field: "objectSelector", Clause: clause})
}

// RuleFor returns the first rule that covers the request, or nil.
func (w *Webhook) RuleFor(request Request) *registrationv1.RuleWithOperations {
	attributes := request.attributes()
	for i, rule := range w.Rules {
		matcher := rules.Matcher{Rule: rule, Attr: attributes}
		if matcher.Matches() {
			return &w.Rules[i]
		}
	}
	return nil
}
