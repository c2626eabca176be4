package webhooks

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apiadmission "k8s.io/apiserver/pkg/admission"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var conditionsCheck = checks.Check{
	Name:          "match-conditions",
	Title:         "Match conditions",
	Needs:         []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
	WhyNoEvidence: noConditions,
	Run:           checks.ByCause(checkConditions),
}

func noConditions(in *checks.Input) string {
	hasConditions := func(w *cluster.Webhook) bool { return len(w.MatchConditions) > 0 }
	return checks.UnlessFound(slices.ContainsFunc(in.Webhooks, hasConditions), "no webhook has one")
}

// checkConditions finds the match conditions that end in an error for an ordinary object.
// The API server then applies the failurePolicy, and never calls the webhook.
func checkConditions(in *checks.Input) checks.Faults {
	var found checks.Faults
	for _, w := range in.Webhooks {
		failure, tried := firstConditionFailure(w)
		if failure == nil {
			continue
		}

		effect := "the API server rejects the request, with an error that names no webhook"
		if !w.FailsClosed() {
			effect = "the API server skips the webhook without any error"
		}
		severity := finding.Warning
		// Objects that opt in with a label may well have whatever else the condition reads.
		if w.FailsClosed() && tried.isCommon && !w.Objects.OptIn() && len(namespacesMatching(in, w.Namespaces)) > 0 {
			severity = finding.Error
		}
		found.Add(checks.Fault{
			Code:     codes.ConditionFails,
			Severity: severity,
			Webhook:  w,
			Cause: fmt.Sprintf("its matchCondition %s (%s) fails with %q on %s for %s, so %s",
				failure.Name, report.OneLine(failure.Expression), failure.Reason, tried.Describe(), tried.object, effect),
			Fix: GuardConditionFix(in, w, failure.Name),
		})
	}
	return found
}

// sample is an ordinary request on which conditions are tried.
type sample struct {
	webhooks.Request
	// object describes its object in a message.
	object string
	// isCommon is false if the objects of a real cluster may all have what this one lacks.
	isCommon bool
}

// commonResources are written by people and charts, and so come with any labels and annotations, or none.
var commonResources = []string{
	"configmaps", "cronjobs", "daemonsets", "deployments", "ingresses", "namespaces", "persistentvolumeclaims",
	"secrets", "serviceaccounts", "services", "statefulsets",
}

// samplesFor returns the common ones first.
func samplesFor(w *cluster.Webhook) []sample {
	var common, rare []sample
	for _, request := range ordinaryPodRequests(w, false) {
		common = append(common, sample{Request: request, object: "an ordinary Pod", isCommon: true})
	}
	for _, request := range ordinaryOtherRequests(w) {
		other := sample{Request: request, object: "an object with no optional metadata"}
		other.isCommon = request.Subresource == "binding" ||
			request.Operation == apiadmission.Create && slices.Contains(commonResources, request.Resource.Resource)
		if other.isCommon {
			common = append(common, other)
		} else {
			rare = append(rare, other)
		}
	}
	for _, request := range ordinaryPodRequests(w, true) {
		rare = append(rare, sample{Request: request, object: "a Pod with no owner or labels"})
	}
	return append(common, rare...)
}

// firstConditionFailure returns nil if the conditions fail for no sample, or do not compile, which is another finding.
func firstConditionFailure(w *cluster.Webhook) (*webhooks.ConditionFailure, sample) {
	if len(w.MatchConditions) == 0 || len(w.ConditionErrors()) > 0 {
		return nil, sample{}
	}
	for _, tried := range samplesFor(w) {
		// One condition that is false outweighs the errors of the others, so all of them must be judged rightly.
		if slices.ContainsFunc(w.MatchConditions, tried.lacksInputOf) {
			continue
		}
		if failure := w.FailedConditionFor(tried.Request); failure != nil {
			return failure, tried
		}
	}
	return nil, sample{}
}

var (
	// objectUse matches a use of either object, with the field that is read or the comparison that follows.
	objectUse = regexp.MustCompile(`\b(object|oldObject)\b\s*(?:\.\??(\w+)|([=!]=))?`)
	kindUse   = regexp.MustCompile(`\brequest\.\??(kind|requestKind)\b`)
	// detailUse matches the parts of a request that depend on the client, and on how it logged in.
	detailUse = regexp.MustCompile(`\brequest\.\??(options|userInfo\.\??(uid|extra))\b`)
)

// lacksInputOf reports whether the condition reads something that a real request has, and the sample does not model.
func (s sample) lacksInputOf(condition registrationv1.MatchCondition) bool {
	isPod := s.Kind.Kind == "Pod"
	if detailUse.MatchString(condition.Expression) || !isPod && kindUse.MatchString(condition.Expression) {
		return true
	}
	for _, use := range objectUse.FindAllStringSubmatch(condition.Expression, -1) {
		variable, field, comparison := use[1], use[2], use[3]
		switch {
		case variable == "object" && s.Operation == apiadmission.Delete: // It is null, as in a real request.
		case variable == "oldObject" && s.Operation == apiadmission.Create: // So is this.
		case comparison != "" || field == "metadata":
		case isPod && (field == "spec" || field == "kind" || field == "apiVersion"):
		default:
			return true
		}
	}
	return false
}

// GuardConditionFix has the rewritten conditions, if it is enough to let labels and annotations be absent.
func GuardConditionFix(in *checks.Input, w *cluster.Webhook, condition string) checks.FixFunc {
	guarded := &cluster.Webhook{Webhook: w.WithConditions(guardedConditions(w))}
	var rewritten []string
	for i, each := range guarded.MatchConditions {
		if each != w.MatchConditions[i] {
			rewritten = append(rewritten, fmt.Sprintf("the matchCondition %s as %s", each.Name, report.OneLine(each.Expression)))
		}
	}

	isRewritten := func(each registrationv1.MatchCondition) bool {
		return each.Name == condition && !slices.Contains(w.MatchConditions, each)
	}
	stillFails, _ := firstConditionFailure(guarded)
	if !slices.ContainsFunc(guarded.MatchConditions, isRewritten) || len(guarded.ConditionErrors()) > 0 || stillFails != nil {
		return checks.Advise("make the matchCondition " + condition + " allow for what is absent: test a field with has(), " +
			"or read it as in object.spec.?hostNetwork.orValue(false). object is null on DELETE, and oldObject on CREATE")
	}
	return checks.PatchFix(in, checks.FieldChange{
		Advice: "write " + strings.Join(rewritten, ", and "),
		Field:  "matchConditions",
		Value:  func(each *cluster.Webhook) any { return guardedConditions(each) },
	})
}

// mapUse matches a use of an object's labels or annotations, with any has( before it, and any key or method after it.
var mapUse = regexp.MustCompile(`(has\(\s*)?((?:object|oldObject)\.metadata)\.(labels|annotations)\b(\[[^]?]+]|\.\w+\(?)?`)

// guardedConditions take absent labels or annotations for an empty map, and an absent key for an empty string.
func guardedConditions(w *cluster.Webhook) []registrationv1.MatchCondition {
	guarded := slices.Clone(w.MatchConditions)
	for i := range guarded {
		guarded[i].Expression = mapUse.ReplaceAllStringFunc(guarded[i].Expression, guardMapUse)
	}
	return guarded
}

func guardMapUse(use string) string {
	parts := mapUse.FindStringSubmatch(use)
	has, optionalMap, key := parts[1], parts[2]+".?"+parts[3], parts[4]
	switch {
	case has != "" && key == "":
		return use
	case has != "" || key == "" || strings.HasSuffix(key, "("):
		return has + optionalMap + ".orValue({})" + key
	default:
		// This makes [?"key"] of ["key"], and .?key of .key.
		return optionalMap + key[:1] + "?" + key[1:] + `.orValue("")`
	}
}
