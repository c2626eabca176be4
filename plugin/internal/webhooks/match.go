package webhooks

import (
	"path"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
	"k8s.io/apiserver/pkg/authentication/user"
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

// Request is a write that the API server might receive.
type Request struct {
	Operation admission.Operation
	Kind      schema.GroupVersionKind
	// Resource is needed only if it is not the plural of Kind, as for a Binding that is sent to pods/binding.
	Resource    schema.GroupVersionResource
	Subresource string
	// Object gives the name, the namespace and the labels. It is also the old object of an update or a deletion.
	Object runtime.Object
	// PartialLabels means that the real object may have more labels than Object has.
	PartialLabels   bool
	NamespaceLabels Labels
	User            user.DefaultInfo
}

// Controller returns the user that one of Kubernetes' own controllers acts as.
func Controller(name string) user.DefaultInfo {
	return user.DefaultInfo{
		Name:   "system:serviceaccount:kube-system:" + name,
		Groups: []string{"system:serviceaccounts", "system:serviceaccounts:kube-system", user.AllAuthenticated},
	}
}

// CreatePod returns the request by which the ReplicaSet controller would create a Pod.
func CreatePod(pod *corev1.Pod, namespace Labels) Request {
	return Request{
		Operation:       admission.Create,
		Kind:            corev1.SchemeGroupVersion.WithKind("Pod"),
		Object:          pod,
		NamespaceLabels: namespace,
		User:            Controller("replicaset-controller"),
	}
}

func (r *Request) metadata() metav1.Object {
	metadata, _ := meta.Accessor(r.Object) // Every request is for an object that has metadata.
	return metadata
}

func (r *Request) resource() schema.GroupVersionResource {
	if !r.Resource.Empty() {
		return r.Resource
	}
	plural, _ := meta.UnsafeGuessKindToResource(r.Kind)
	return plural
}

// Describe uses the words of a webhook's rules, as in "CREATE pods/binding".
func (r *Request) Describe() string {
	return string(r.Operation) + " " + path.Join(r.resource().Resource, r.Subresource)
}

// attributes converts the request to the form that the API server's matchers take.
func (r *Request) attributes() admission.Attributes {
	metadata := r.metadata()

	var object, oldObject runtime.Object
	if r.Operation != admission.Delete {
		object = r.Object
	}
	if r.Operation != admission.Create {
		oldObject = r.Object
	}

	var noOptions runtime.Object
	const dryRun = false
	return admission.NewAttributesRecord(
		object, oldObject, r.Kind,
		metadata.GetNamespace(), metadata.GetName(),
		r.resource(), r.Subresource,
		r.Operation, noOptions, dryRun, &r.User,
	)
}
