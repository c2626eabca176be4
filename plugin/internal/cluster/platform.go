package cluster

import (
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
)

// Platform holds the install, and the parts of the cluster that it depends on.
type Platform struct {
	ServerVersion string
	// Install is nil before the chart is installed.
	Install *Install
	// Config and Gates are the server's, or the defaults before an install. They are nil if they could not be read.
	Config *config.Config
	Gates  *config.Gates
	// ConfigIsUnknown means that they are nil, and that the agents are to be judged by their Pods instead.
	ConfigIsUnknown bool
	// RuntimeCRDs are those of the AgentRuntime CRDs that the server would watch, and that exist.
	RuntimeCRDs []manifests.Object
	// UnservedCRDs names those of them that do not serve the version that the server reads.
	UnservedCRDs []string
	// Denied are the permissions that the server needs and lacks.
	Denied []authorizationv1.ResourceAttributes
	// Kubelets maps each Linux node to its kubelet's version.
	Kubelets map[string]string
	// DenyingGuard names the guard's bindings, if the guard denies agent Pods without the proxy.
	// It is read only when the install has no webhook.
	DenyingGuard []string
}

// CRDName is the name of the AgentRuntime CRD.
var CRDName = v1alpha1.AgentRuntimes.GroupResource().String()

var crdKind = webhooks.CRDKind.WithVersion("v1")

// readPlatform reads the CRD, the nodes and the operator's gates, and the install's release, Pods and permissions.
func (r *reader) readPlatform() {
	r.progress("reading the release and the nodes")
	r.readCRD()
	r.readKubelets()
	r.readOperatorGates()
	if r.Install == nil {
		return
	}
	r.readRelease()
	if r.Install.Deployment != nil {
		r.readServerPods()
		r.reviewAccess()
	}
}

func (r *reader) readCRD() {
	for _, platform := range workloads.AllNames {
		if platform == workloads.RossoctlNames && !r.ReadsRossoctlNames() {
			continue
		}
		byName := query{source: SourceCRD, namespaces: allNamespaces, fieldSelector: nameIs(platform.RuntimeResource())}
		r.forEachOfKind(webhooks.CRDKind, byName, func(crd manifests.Object) {
			r.RuntimeCRDs = append(r.RuntimeCRDs, crd)
			r.readServedVersion(platform)
		})
	}
}

// readServedVersion asks discovery whether an AgentRuntime CRD serves the version that the server reads.
func (r *reader) readServedVersion(platform workloads.Names) {
	kind := schema.GroupKind{Group: platform.RuntimeGroup, Kind: workloads.RuntimeKind}
	_, err := r.client.RESTMapper().RESTMapping(kind, v1alpha1.GroupVersion.Version)
	if meta.IsNoMatchError(err) {
		r.UnservedCRDs = append(r.UnservedCRDs, platform.RuntimeResource())
		return
	}
	if err != nil {
		r.Unread[SourceCRD] = err
	}
}

func (r *reader) readKubelets() {
	r.Kubelets = map[string]string{}
	forEach(r, new(corev1.NodeList), clusterWide(SourceNodes), func(node *corev1.Node) {
		if node.Labels[corev1.LabelOSStable] != string(corev1.Windows) {
			r.Kubelets[node.Name] = node.Status.NodeInfo.KubeletVersion
		}
	})
}

func (r *reader) readServerPods() {
	deployment := r.Install.Deployment
	r.Install.Pods = list[*corev1.Pod](r, new(corev1.PodList), query{
		source:        SourceInstalls,
		namespaces:    []string{deployment.Namespace},
		labelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector),
	})
}

// readGuard finds out whether agent Pods are denied, or start unprotected, while the install has no webhook.
func (r *reader) readGuard() {
	if r.Install.Webhook != nil {
		return
	}
	var denying []string
	ofRelease := labels.Merge(chartLabels, labels.Set{instanceLabel: r.Install.Name})
	bindings := query{source: SourceGuard, namespaces: allNamespaces, labelSelector: ofRelease.String()}
	emptyList := new(registrationv1.ValidatingAdmissionPolicyBindingList)
	forEach(r, emptyList, bindings, func(binding *registrationv1.ValidatingAdmissionPolicyBinding) {
		// These two protect running Pods. They exist without guard.enabled, and stop no new Pod.
		locksPods := strings.HasSuffix(binding.Name, "-proxy-config") || strings.HasSuffix(binding.Name, "-proxy-binding")
		if slices.Contains(binding.Spec.ValidationActions, registrationv1.Deny) && !locksPods {
			denying = append(denying, binding.Name)
		}
	})

	requiresProxy := func(binding string) bool { return strings.HasSuffix(binding, "-proxy") }
	if slices.ContainsFunc(denying, requiresProxy) {
		r.DenyingGuard = denying
	}
}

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
