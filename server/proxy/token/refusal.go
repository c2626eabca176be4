package token

import "fmt"

// Reason says why a request was let in or kept out. It is the same in answers, logs and metrics.
type Reason string

// The reasons for which Verify refuses a token.
const (
	NoKeys               Reason = "no-keys"
	TooLarge             Reason = "token-too-large"
	Malformed            Reason = "malformed-token"
	UnsupportedAlgorithm Reason = "unsupported-algorithm"
	WrongIssuer          Reason = "wrong-issuer"
	BadSignature         Reason = "bad-signature"
	WrongType            Reason = "wrong-token-type"
	NoExpiry             Reason = "no-expiry"
	Expired              Reason = "expired"
	NotYetValid          Reason = "not-yet-valid"
	WrongAudience        Reason = "wrong-audience"
	// CallerNotAllowed is for a valid token of someone who may not call.
	CallerNotAllowed Reason = "caller-not-allowed"
	// InsufficientScope is for a valid token that a rule would allow if it had more scopes.
	InsufficientScope Reason = "insufficient-scope"
)

// Refusal is what the caller is told. Its message never repeats text from the request.
type Refusal struct {
	Reason  Reason
	Message string
	// Scope lists the scopes that would let the caller in, with spaces. Only InsufficientScope has it.
	Scope string
	// Detail is for the log alone.
	Detail string
}

// IsByPolicy is true if the token is valid, and its caller may not call.
func (r *Refusal) IsByPolicy() bool {
	return r.Reason == CallerNotAllowed || r.Reason == InsufficientScope
}

// Refusef returns a Refusal with a formatted message.
func Refusef(reason Reason, format string, args ...any) *Refusal {
	return &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
