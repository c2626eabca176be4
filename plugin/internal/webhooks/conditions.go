package webhooks

import (
	"context"
	"errors"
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

// evaluateConditions says whether a request meets the match conditions, and why if the answer is not Yes.
func (w *Webhook) evaluateConditions(request *Request) (answer Answer, clause string) {
	attributes := request.attributes()
	versioned := &admission.VersionedAttributes{
		Attributes:         attributes,
		VersionedKind:      request.Kind,
		VersionedObject:    admission.NewLazyObject(attributes.GetObject()),
		VersionedOldObject: admission.NewLazyObject(attributes.GetOldObject()),
	}
	recorder := &recordingAuthorizer{}
	result := w.conditions().matcher.Match(context.Background(), versioned, nil, recorder)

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
