// Package rejection finds the culprit in the API server's error for a Pod that it would not create.
// The text is all there is to go by, since events and conditions keep nothing else.
package rejection

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kagenti/kagenti-webhook/server/inject/parse"
)

// Kind is what rejected a Pod.
type Kind int

// The kinds of rejection. The comments say what a Rejection's Name is, where it has one.
const (
	Unknown Kind = iota
	// FailedCall names a webhook that gave no answer.
	FailedCall
	// Denial names a webhook that answered no.
	Denial
	// Timeout means that admission as a whole took too long.
	Timeout
	// QuotaExceeded names a ResourceQuota.
	QuotaExceeded
	// QuotaNeedsResources names a ResourceQuota that counts a request or a limit which a container lacks.
	QuotaNeedsResources
	LimitRange
	PodSecurity
	// Policy names a ValidatingAdmissionPolicy or a MutatingAdmissionPolicy.
	Policy
	// MissingAccount names a ServiceAccount.
	MissingAccount
	// NotAllowed means that the user may not create Pods.
	NotAllowed
	// NoDryRun names a webhook with side effects, which refuses every dry run.
	NoDryRun
	// FailedCondition means that a match condition of some webhook ended in an error. The reason quotes its expression.
	FailedCondition
)

// Rejection is an error of the API server, understood.
type Rejection struct {
	Kind Kind
	Name string
	// Reason is the error without its preamble, which has the Pod's random name.
	Reason string
}

// patterns match the start of each reason. The first group, if there is one, is the name.
var patterns = map[Kind]*regexp.Regexp{
	FailedCall:          regexp.MustCompile(`failed calling webhook "([^"]*)"`),
	Denial:              regexp.MustCompile(`admission webhook "([^"]*)" denied the request`),
	NoDryRun:            regexp.MustCompile(`admission webhook "([^"]*)" does not support dry run`),
	FailedCondition:     regexp.MustCompile(`(?s)\[?expression '.*' resulted in error: `),
	Timeout:             regexp.MustCompile(`Timeout: request did not complete|resource quota evaluation timed out`),
	QuotaExceeded:       regexp.MustCompile(`exceeded quota: ([^,]*), requested`),
	QuotaNeedsResources: regexp.MustCompile(`failed quota: ([^:]*): must specify`),
	LimitRange:          regexp.MustCompile(`\[?(?:m(?:in|ax)imum \S+ usage|\S+ max limit to request ratio) per `),
	PodSecurity:         regexp.MustCompile(`violates PodSecurity "`),
	Policy:              regexp.MustCompile(`(?:ValidatingAdmissionPolicy|policy) ['"]([^'"]*)['"] (?:with binding|denied request: )`),
	MissingAccount:      regexp.MustCompile(`error looking up service account [^/]*/([a-z0-9][^:]*): .* not found`),
	NotAllowed:          regexp.MustCompile(`User ".*" cannot create resource "pods"`),
}

var preamble = regexp.MustCompile(`^.*?"[^"]*" is (?:forbidden|invalid): `)

// Parse reads an error, or the message of an event or a condition that quotes one.
func Parse(message string) Rejection {
	found := Rejection{Kind: Unknown, Reason: preamble.ReplaceAllString(message, "")}

	// The earliest match wins, because a webhook or a policy may put any text in its own part.
	earliest := len(message)
	for kind, pattern := range patterns {
		match := pattern.FindStringSubmatchIndex(message)
		if match == nil || match[0] >= earliest {
			continue
		}
		earliest = match[0]
		found = Rejection{Kind: kind, Reason: message[earliest:]}
		if pattern.NumSubexp() > 0 {
			found.Name = message[match[2]:match[3]]
		}
	}
	return found
}

// IsCallFailure reports whether a webhook failed to answer, which says nothing against the Pod.
func (r Rejection) IsCallFailure() bool {
	return r.Kind == FailedCall || r.Kind == Timeout
}

var quotaAmounts = regexp.MustCompile(`requested: (\S+), used: (\S+), limited: `)

// QuotaUsage returns what one Pod asks of each exceeded resource, and how much of it is in use.
// Both are empty for any other kind than QuotaExceeded.
func (r Rejection) QuotaUsage() (requested, used corev1.ResourceList) {
	match := quotaAmounts.FindStringSubmatch(r.Reason)
	if r.Kind != QuotaExceeded || match == nil {
		return nil, nil
	}
	return parseResources(match[1]), parseResources(match[2])
}

// parseResources reads "NAME=AMOUNT,NAME=AMOUNT". It leaves out what it cannot read, as in a message that was cut.
func parseResources(text string) corev1.ResourceList {
	resources := corev1.ResourceList{}
	for entry := range strings.SplitSeq(text, ",") {
		name, written, _ := strings.Cut(entry, "=")
		// Anyone who may write an event chooses this text, so it gets the limits of a manifest.
		var amount resource.Quantity
		err := json.Unmarshal([]byte(strconv.Quote(written)), &amount, parse.LimitedQuantities())
		if err == nil {
			resources[corev1.ResourceName(name)] = amount
		}
	}
	return resources
}
