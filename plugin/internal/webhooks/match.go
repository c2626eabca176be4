package webhooks

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"
)

// Request is a write that the API server might receive.
type Request struct {
	Operation   admission.Operation
	Kind        schema.GroupVersionKind
	Subresource string
	// Object gives the name, the namespace and the labels.
	Object          runtime.Object
	PartialLabels   bool
	NamespaceLabels Labels
	User            user.DefaultInfo
}

// Controller is one of Kubernetes' own controllers, as a user.
func Controller(name string) user.DefaultInfo {
	return user.DefaultInfo{
		Name:   "system:serviceaccount:kube-system:" + name,
		Groups: []string{"system:serviceaccounts", "system:serviceaccounts:kube-system", user.AllAuthenticated},
	}
}

// CreatePod is the ReplicaSet controller creating that Pod.
func CreatePod(pod *corev1.Pod, namespace Labels) Request {
	return Request{
		Operation: admission.Create, Kind: corev1.SchemeGroupVersion.WithKind("Pod"),
		Object: pod, NamespaceLabels: namespace, User: Controller("replicaset-controller"),
	}
}

func (r *Request) attributes() admission.Attributes {
	object, _ := meta.Accessor(r.Object) // every request here is for an object with metadata
	resource, _ := meta.UnsafeGuessKindToResource(r.Kind)
	var old runtime.Object
	if r.Operation == admission.Update {
		old = r.Object
	}
	return admission.NewAttributesRecord(r.Object, old, r.Kind, object.GetNamespace(), object.GetName(), resource, r.Subresource, r.Operation, nil, false, &r.User)
}

// RuleFor returns the first rule that covers the request, or nil.
func (w *Webhook) RuleFor(r Request) *registrationv1.RuleWithOperations {
	attributes := r.attributes()
	at := slices.IndexFunc(w.Rules, func(rule registrationv1.RuleWithOperations) bool {
		return (&rules.Matcher{Rule: rule, Attr: attributes}).Matches()
	})
	if at < 0 {
		return nil
	}
	return &w.Rules[at]
}

// Match is whether the API server would call the webhook.
type Match struct {
	Answer Answer
	// Field and Clause are the part of the webhook that decided against Yes.
	Field, Clause string
}

func (m Match) String() string { return strings.TrimSpace(m.Field + " " + m.Clause) }

// Match takes the API server's steps: rules, selectors, then conditions.
func (w *Webhook) Match(r Request) Match {
	if w.RuleFor(r) == nil {
		return Match{No, "rules", ""}
	}
	object, _ := meta.Accessor(r.Object)
	match := Match{Answer: Yes}
	narrow := func(field string, verdict Answer, clause string) {
		if verdict < match.Answer {
			match = Match{verdict, field, clause}
		}
	}
	// A namespace selector does not hold back what has no namespace.
	if object.GetNamespace() != "" {
		verdict, clause := w.Namespaces.Match(r.NamespaceLabels)
		narrow("namespaceSelector", verdict, clause)
	}
	verdict, clause := w.Objects.Match(Labels{object.GetLabels(), r.PartialLabels})
	narrow("objectSelector", verdict, clause)
	if match.Answer != No && len(w.MatchConditions) > 0 {
		verdict, clause := w.conditions().evaluate(&r, w.FailsClosed())
		narrow("matchConditions", verdict, clause)
	}
	return match
}

type conditions struct {
	matcher matchconditions.Matcher
	errors  []error
}

var compiler = sync.OnceValue(func() cel.ConditionCompiler {
	return cel.NewConditionCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
})

func (w *Webhook) compileConditions() conditions {
	var expressions []cel.ExpressionAccessor
	for _, condition := range w.MatchConditions {
		expressions = append(expressions, (*matchconditions.MatchCondition)(&condition))
	}
	compiled := compiler().CompileCondition(expressions, cel.OptionalVariableDeclarations{HasAuthorizer: true}, environment.StoredExpressions)
	return conditions{matchconditions.NewMatcher(compiled, new(registrationv1.Fail), "webhook", "admit", w.Name), compiled.CompilationErrors()}
}

// ConditionErrors are the match conditions that do not compile.
func (w *Webhook) ConditionErrors() []error {
	if len(w.MatchConditions) == 0 {
		return nil
	}
	return w.conditions().errors
}

func (c conditions) evaluate(r *Request, failsClosed bool) (Answer, string) {
	attributes, asked := r.attributes(), new(absentAuthorizer)
	result := c.matcher.Match(context.Background(), &admission.VersionedAttributes{
		Attributes: attributes, VersionedKind: r.Kind,
		VersionedObject: admission.NewLazyObject(r.Object), VersionedOldObject: admission.NewLazyObject(attributes.GetOldObject()),
	}, nil, asked)
	switch {
	case bool(*asked):
		return Maybe, "that ask the authorizer"
	case result.Error != nil && failsClosed:
		// The API server would reject the request, but ours is only a likeness of the real one.
		return Maybe, "that fail here (" + result.Error.Error() + ")"
	case result.Error != nil:
		return No, "that fail, and are ignored (" + result.Error.Error() + ")"
	case !result.Matches:
		return No, result.FailedConditionName
	}
	return Yes, ""
}

// absentAuthorizer notes that a condition needs a decision that only the cluster can make.
type absentAuthorizer bool

func (a *absentAuthorizer) Authorize(context.Context, authorizer.Attributes) (authorizer.Decision, string, error) {
	*a = true
	return authorizer.DecisionNoOpinion, "", errors.New("no authorizer")
}
