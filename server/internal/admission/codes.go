package admission

import (
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
)

// The outcomes that the server adds to the engine's.
const (
	// outcomeError is a failure of the webhook, not of the Pod. A retry may succeed.
	outcomeError inject.Outcome = "error"
	// outcomeBadRequest is a call that was not an AdmissionReview.
	outcomeBadRequest inject.Outcome = "bad-request"
)

// The reason codes that the server adds to the engine's.
const (
	codeNotAPodCreate   names.Code = "not-a-pod-create"
	codeOwnerUnreadable names.Code = "owner-unreadable"
	codeAccountFailed   names.Code = "service-account-failed"
	codeUnknownCaller   names.Code = "unknown-caller"
	codeStarting        names.Code = "starting"
	codeOverloaded      names.Code = "overloaded"
	codeTooManyItems    names.Code = "too-many-items"
	codeInternalError   names.Code = "internal-error"
)

// codeRuntimesOverLimit denies a Pod whose AgentRuntime may be one that did not fit in memory.
const codeRuntimesOverLimit names.Code = "agent-runtimes-over-limit"

// unhandledRequestResult admits, unchanged, an object or operation that the route is not for.
var unhandledRequestResult = inject.Result{
	Outcome: inject.Skipped,
	Reasons: []notice.Notice{{Code: codeNotAPodCreate}},
}

// overloadedResult is for a request that found no room in a budget in time.
var overloadedResult = errorResult(codeOverloaded, "too many large Pods arrived at once", "retry")

// errorResult is a result with outcomeError and exactly one reason.
func errorResult(code names.Code, cause, fix string) inject.Result {
	return inject.Result{
		Outcome: outcomeError,
		Reasons: []notice.Notice{{Code: code, Cause: cause, Fix: fix}},
	}
}
