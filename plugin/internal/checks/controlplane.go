package checks

import (
	"fmt"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

var controlPlane = Check{
	Title: "no webhook can stall Kubernetes itself",
	needs: needs(snapshot.SourceConfigurations, snapshot.SourceNamespaces),
	run: func(in *input, found *finding.List) {
		for _, vital := range vitalWrites(in) {
			for _, w := range in.Webhooks {
				vital.report(in, w, found)
			}
		}
	},
}

// vital is a kind of write that a cluster cannot do without.
type vital struct {
	code       finding.Code
	what, harm string
	requests   []webhooks.Request
}

func vitalWrites(in *input) []vital {
	kubelet := user.DefaultInfo{Name: "system:node:node", Groups: []string{user.NodesGroup, user.AllAuthenticated}}
	manager := user.DefaultInfo{Name: user.KubeControllerManager, Groups: []string{user.AllAuthenticated}}
	write := func(operation apiadmission.Operation, kind schema.GroupVersionKind, subresource string, object runtime.Object, by user.DefaultInfo) webhooks.Request {
		return webhooks.Request{
			Operation: operation, Kind: kind, Subresource: subresource, Object: object, User: by,
			NamespaceLabels: in.NamespaceLabels(object.(metav1.Object).GetNamespace()),
		}
	}
	lease := func(namespace, name string, by user.DefaultInfo) webhooks.Request {
		object := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		return write(apiadmission.Update, coordinationv1.SchemeGroupVersion.WithKind("Lease"), "", object, by)
	}
	dns := plainPod(metav1.NamespaceSystem)
	dns.GenerateName, dns.Labels = "coredns-", map[string]string{"k8s-app": "kube-dns"}
	node, nodeKind := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}, corev1.SchemeGroupVersion.WithKind("Node")

	all := []vital{
		{finding.InterceptsSystem, "Pods in kube-system", "DNS and network Pods cannot start", []webhooks.Request{
			webhooks.CreatePod(dns, in.NamespaceLabels(dns.Namespace)),
		}},
		{finding.InterceptsLeases, "Leases", "nodes go NotReady and controllers lose their leader", []webhooks.Request{
			lease(corev1.NamespaceNodeLease, "node", kubelet), lease(metav1.NamespaceSystem, "kube-controller-manager", manager),
		}},
		{finding.InterceptsNodes, "the kubelets' writes to Nodes", "nodes cannot join or report", []webhooks.Request{
			write(apiadmission.Create, nodeKind, "", node, kubelet), write(apiadmission.Update, nodeKind, "status", node, kubelet),
		}},
	}
	// From 1.37, the API server calls no webhook for a review. Manifests may go to any version.
	if in.Live && !olderThan(in.ServerVersion, 37) {
		return all
	}
	return append(all, vital{finding.InterceptsTokenReviews, "token and access reviews", "kubelets and aggregated APIs cannot check their callers", []webhooks.Request{
		write(apiadmission.Create, authenticationv1.SchemeGroupVersion.WithKind("TokenReview"), "", &authenticationv1.TokenReview{}, kubelet),
		write(apiadmission.Create, authorizationv1.SchemeGroupVersion.WithKind("SubjectAccessReview"), "", &authorizationv1.SubjectAccessReview{}, kubelet),
	}})
}

func (v vital) report(in *input, w *snapshot.Webhook, found *finding.List) {
	var match webhooks.Match
	var namespace string
	for _, request := range v.requests {
		if m := w.Match(request); m.Answer > match.Answer {
			match, namespace = m, request.Object.(metav1.Object).GetNamespace()
		}
	}
	if match.Answer == webhooks.No {
		return
	}
	fix := setField(in, w, "take them out of its rules, or let it fail open", "failurePolicy", "Ignore")
	if v.code == finding.InterceptsSystem {
		fix = excludeNamespace(in, w, namespace)
	}
	switch {
	case w.FailsClosed() && match.Answer == webhooks.Yes:
		found.Add(finding.Finding{
			Code:     v.code,
			Severity: finding.Error,
			Subject:  w.Subject,
			Message:  fmt.Sprintf("it fails closed on %s, so while it is down %s", v.what, v.harm),
			Fix:      fix,
		})
	case w.FailsClosed():
		found.Add(finding.Finding{
			Code:     v.code,
			Severity: finding.Warning,
			Subject:  w.Subject,
			Message:  fmt.Sprintf("it fails closed on %s, unless they are kept out by its %s", v.what, match),
			Fix:      fix,
		})
	case match.Answer == webhooks.Yes && !hasWildcard(w): // wildcard-rules says it once for all four
		found.Add(finding.Finding{
			Code:     v.code,
			Severity: finding.Info,
			Subject:  w.Subject,
			Message:  fmt.Sprintf("it is called for %s, and can delay each by %d s", v.what, *w.TimeoutSeconds),
			Fix:      "leave them out of its rules or selectors",
		})
	}
}
