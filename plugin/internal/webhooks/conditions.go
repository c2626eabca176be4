package webhooks

import (
	"context"
	"errors"
	"strings"
	"sync"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/utils/ptr"
)

// compiledConditions are a webhook's matchConditions, compiled by the API server's own code.
type compiledConditions struct {
	matcher matchconditions.Matcher
	errors  []error
}

// conditionCompiler is built on first use, because it is slow to build and few webhooks need it.
var conditionCompiler = sync.OnceValue(func() cel.ConditionCompiler {
	environments := environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())
	return cel.NewConditionCompiler(environments)
})

func (w *Webhook) compileConditions() compiledConditions {
	var expressions []cel.ExpressionAccessor
	for _, condition := range w.MatchConditions {
		expression := matchconditions.MatchCondition(condition)
		expressions = append(expressions, &expression)
	}
	variables := cel.OptionalVariableDeclarations{HasAuthorizer: true}
	compiled := conditionCompiler().CompileCondition(expressions, variables, environment.StoredExpressions)

	// Only under Fail does the matcher return errors. evaluateConditions applies the webhook's real policy.
	failurePolicy := ptr.To(registrationv1.Fail)
	return compiledConditions{
		matcher: matchconditions.NewMatcher(compiled, failurePolicy, "webhook", "admit", w.Name),
		errors:  compiled.CompilationErrors(),
	}
}

// ConditionErrors returns an error for each match condition that does not compile.
func (w *Webhook) ConditionErrors() []error {
	if len(w.MatchConditions) == 0 {
		return nil
	}
	return w.conditions().errors
}

// WithConditions returns a copy of the webhook that has other match conditions.
func (w *Webhook) WithConditions(conditions []registrationv1.MatchCondition) *Webhook {
	changed := *w
	changed.MatchConditions = conditions
	changed.conditions = sync.OnceValue(changed.compileConditions)
	return &changed
}

// ConditionFailure is a match condition that ended in an error.
type ConditionFailure struct {
	registrationv1.MatchCondition
	// Reason is CEL's own error, such as "no such key: labels".
	Reason string
}

// FailedConditionIn returns the first of the webhook's conditions that an error of the API server quotes, or nil.
// Such an error names neither the webhook nor the condition.
func (w *Webhook) FailedConditionIn(message string) *ConditionFailure {
	for _, condition := range w.MatchConditions {
		_, rest, isQuoted := strings.Cut(message, "expression '"+condition.Expression+"' resulted in error: ")
		if !isQuoted {
			continue
		}
		// Several errors come as a list in brackets.
		reason, _, _ := strings.Cut(rest, ", expression '")
		return &ConditionFailure{MatchCondition: condition, Reason: strings.TrimSuffix(reason, "]")}
	}
	return nil
}

// FailedConditionFor returns a condition whose error would decide what happens to the request, or nil.
func (w *Webhook) FailedConditionFor(request Request) *ConditionFailure {
	if len(w.MatchConditions) == 0 || w.matchRulesAndSelectors(request).Answer == No {
		return nil
	}
	result := w.runConditions(&request, &recordingAuthorizer{})
	if result.Error == nil {
		return nil
	}
	return w.FailedConditionIn(result.Error.Error())
}

func (w *Webhook) runConditions(request *Request, recorder *recordingAuthorizer) matchconditions.MatchResult {
	attributes := request.attributes()
	versioned := &admission.VersionedAttributes{
		Attributes:         attributes,
		VersionedKind:      request.Kind,
		VersionedObject:    admission.NewLazyObject(attributes.GetObject()),
		VersionedOldObject: admission.NewLazyObject(attributes.GetOldObject()),
	}
	return w.conditions().matcher.Match(context.Background(), versioned, nil, recorder)
}

// evaluateConditions says whether a request meets the match conditions, and why if the answer is not Yes.
func (w *Webhook) evaluateConditions(request *Request) (answer Answer, clause string) {
	recorder := &recordingAuthorizer{}
	result := w.runConditions(request, recorder)

	switch {
	case recorder.called:
		return Maybe, "that ask the authorizer"
	case result.Error != nil && w.FailsClosed():
		// The API server would reject this request, but it is synthetic, and the real one may not fail.
		return Maybe, "that fail here (" + result.Error.Error() + ")"
	case result.Error != nil:
		return No, "that fail, and are ignored (" + result.Error.Error() + ")"
	case !result.Matches:
		return No, result.FailedConditionName
	default:
		return Yes, ""
	}
}

// recordingAuthorizer records that a condition asked for a decision that only the cluster can make.
type recordingAuthorizer struct {
	called bool
}

func (a *recordingAuthorizer) Authorize(context.Context, authorizer.Attributes) (authorizer.Decision, string, error) {
	a.called = true
	return authorizer.DecisionNoOpinion, "", errors.New("no authorizer")
}
