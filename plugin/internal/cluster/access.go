package cluster

import (
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

// reviewAccess records the permissions that the server lacks. It sends SubjectAccessReviews and reads no roles,
// so that every authorizer and every hand-made role counts.
func (r *reader) reviewAccess() {
	namespace := r.Install.Deployment.Namespace
	podSpec := r.Install.Deployment.Spec.Template.Spec
	username := serviceaccount.MakeUsername(namespace, podSpec.ServiceAccountName)
	groups := append(serviceaccount.MakeGroupNames(namespace), user.AllAuthenticated)
	reviews := r.clientset.AuthorizationV1().SubjectAccessReviews()

	for _, attributes := range requiredAccess(r.Install) {
		request := &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               username,
				Groups:             groups,
				ResourceAttributes: &attributes,
			},
		}
		review, err := reviews.Create(r.ctx, request, metav1.CreateOptions{})
		if err != nil {
			r.Unread[SourceAccess] = err
			return
		}
		if !review.Status.Allowed {
			r.Denied = append(r.Denied, attributes)
		}
	}
}

// requiredAccess returns the requests that the install's server makes, one for each verb.
func requiredAccess(install *Install) []authorizationv1.ResourceAttributes {
	args := serverArgs(install.Deployment)
	type resource = authorizationv1.ResourceAttributes
	var required []resource
	require := func(attributes resource, verbs ...string) {
		for _, verb := range verbs {
			attributes.Verb = verb
			required = append(required, attributes)
		}
	}

	require(resource{Group: v1alpha1.AgentRuntimes.Group, Resource: v1alpha1.AgentRuntimes.Resource}, "list", "watch")
	if slices.Contains(args, "--rossoctl") || flagValue(args, "--rossoctl") == "true" {
		runtimes := resource{Group: workloads.RossoctlNames.RuntimeGroup, Resource: v1alpha1.AgentRuntimes.Resource}
		require(runtimes, "list", "watch")
	}
	require(resource{Group: "apps", Resource: "replicasets"}, "get")
	require(resource{Group: "batch", Resource: "jobs"}, "get")
	if !install.PredatesFallback() {
		require(resource{Resource: "pods"}, "get")
	}
	if install.MakesAccounts() {
		require(resource{Resource: "serviceaccounts"}, "get", "list", "watch", "create")
	}
	for _, flag := range []string{"--config-map", "--feature-gates-map"} {
		if namespace, name, ok := strings.Cut(flagValue(args, flag), "/"); ok {
			require(resource{Resource: "configmaps", Namespace: namespace, Name: name}, "list", "watch")
		}
	}
	// With the built-in CA, the server writes its Secret and its caBundle.
	if namespace, name, ok := strings.Cut(flagValue(args, "--ca-secret"), "/"); ok {
		secret := resource{Resource: "secrets", Namespace: namespace, Name: name}
		require(secret, "get", "list", "watch", "create", "update", "patch")
		configuration := resource{
			Group:    webhooks.Group,
			Resource: "mutatingwebhookconfigurations",
			Name:     flagValue(args, "--webhook-configuration"),
		}
		require(configuration, "list", "watch", "patch")
	}
	return required
}

// flagValue returns the value of the first FLAG=VALUE among the arguments, or "" if there is none.
func flagValue(args []string, flag string) string {
	for _, arg := range args {
		if value, ok := strings.CutPrefix(arg, flag+"="); ok {
			return value
		}
	}
	return ""
}
