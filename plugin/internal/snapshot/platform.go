package snapshot

import (
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

// Platform is the install and what it stands on.
type Platform struct {
	ServerVersion string
	// Install is nil before the chart is installed.
	Install *Install
	// CRD is nil when the cluster has no AgentRuntimes.
	CRD *metav1.PartialObjectMetadata
	// Denied is what the server needs and may not do.
	Denied []authorizationv1.ResourceAttributes
	// Kubelets maps each Linux node to its version.
	Kubelets map[string]string
	DryRun   DryRun
}

// CRDName is the AgentRuntime CRD's.
var CRDName = v1alpha1.AgentRuntimes.GroupResource().String()

// ReadPlatform needs ReadInstall.
func (r *Reader) ReadPlatform() {
	r.progress("reading the release and the nodes")
	each(r, SourceCRD, metadataOf("apiextensions.k8s.io/v1", "CustomResourceDefinition"), everywhere, named(CRDName), func(crd *metav1.PartialObjectMetadata) { r.CRD = crd })
	r.Kubelets = map[string]string{}
	each(r, SourceNodes, new(corev1.NodeList), everywhere, all, func(node *corev1.Node) {
		if node.Labels[corev1.LabelOSStable] != string(corev1.Windows) {
			r.Kubelets[node.Name] = node.Status.NodeInfo.KubeletVersion
		}
	})
	install := r.Install
	if install == nil {
		return
	}
	if revisions := r.releases(install.Namespace, install.Name); len(revisions) > 0 {
		install.Release = revisions[len(revisions)-1]
	}
	if d := install.Deployment; d != nil {
		install.Pods = list[*corev1.Pod](r, SourceInstalls, new(corev1.PodList), []string{d.Namespace}, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.Spec.Selector)})
		r.reviewAccess(d.Namespace, &d.Spec.Template.Spec)
	}
}

// reviewAccess asks the API server, so that any authorizer and any hand-made role counts.
func (r *Reader) reviewAccess(namespace string, server *corev1.PodSpec) {
	for _, wanted := range accessNeededBy(server, r.Install.MakesAccounts()) {
		review, err := r.clientset.AuthorizationV1().SubjectAccessReviews().Create(r.ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               serviceaccount.MakeUsername(namespace, server.ServiceAccountName),
				Groups:             append(serviceaccount.MakeGroupNames(namespace), user.AllAuthenticated),
				ResourceAttributes: &wanted,
			},
		}, metav1.CreateOptions{})
		if err != nil {
			r.Unread[SourceAccess] = err
			return
		}
		if !review.Status.Allowed {
			r.Denied = append(r.Denied, wanted)
		}
	}
}

// accessNeededBy reads the server's flags, since those decide what it will ask for.
func accessNeededBy(server *corev1.PodSpec, makesAccounts bool) (needed []authorizationv1.ResourceAttributes) {
	flag := func(name string) string {
		args := server.Containers[0].Args
		if at := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, name+"=") }); at >= 0 {
			return strings.TrimPrefix(args[at], name+"=")
		}
		return ""
	}
	need := func(verbs, group, resource, namespace, name string) {
		for verb := range strings.FieldsSeq(verbs) {
			needed = append(needed, authorizationv1.ResourceAttributes{Verb: verb, Group: group, Resource: resource, Namespace: namespace, Name: name})
		}
	}
	need("list watch", v1alpha1.AgentRuntimes.Group, v1alpha1.AgentRuntimes.Resource, "", "")
	need("get", "apps", "replicasets", "", "")
	need("get", "batch", "jobs", "", "")
	if makesAccounts {
		need("get list watch create", "", "serviceaccounts", "", "")
	}
	for _, name := range []string{"--config-map", "--feature-gates-map"} {
		if namespace, name, watched := strings.Cut(flag(name), "/"); watched {
			need("list watch", "", "configmaps", namespace, name)
		}
	}
	if namespace, name, builtIn := strings.Cut(flag("--ca-secret"), "/"); builtIn {
		need("get list watch create update patch", "", "secrets", namespace, name)
		need("list watch patch", webhooks.Group, "mutatingwebhookconfigurations", "", flag("--webhook-configuration"))
	}
	return needed
}
