package webhooks

import (
	"fmt"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var controlPlaneCheck = checks.Check{
	Name:          "control-plane",
	Title:         "Control plane traffic",
	Needs:         []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
	WhyNoEvidence: noWebhooks,
	Run:           checks.ByCause(checkControlPlane),
}

// reviewsSkipWebhooksSince is the minor version from which no webhook is called for a token or access review.
const reviewsSkipWebhooksSince = 37

var (
	kubeletUser = user.DefaultInfo{
		Name:   "system:node:node",
		Groups: []string{user.NodesGroup, user.AllAuthenticated},
	}
	controllerManagerUser = user.DefaultInfo{
		Name:   user.KubeControllerManager,
		Groups: []string{user.AllAuthenticated},
	}
)

// criticalWrite is a kind of write that a cluster cannot work without.
type criticalWrite struct {
	code codes.Code
	// what names the writes in a message.
	what string
	// impact says what happens while they fail.
	impact string
	// requests are examples of such writes.
	requests []webhooks.Request
	// except, if set, reports whether a webhook is left to the finding for some other write.
	except func(*cluster.Webhook) bool
}

// checkControlPlane finds the webhooks that are called for the writes of Kubernetes' own components.
func checkControlPlane(in *checks.Input) checks.Faults {
	writes := []criticalWrite{systemPodWrites(in), systemWorkloadWrites(in), leaseWrites(in), nodeWrites()}
	// Manifests may be applied to a cluster of any version.
	if !in.Live || checks.IsOlderThan(in.ServerVersion, reviewsSkipWebhooksSince) {
		writes = append(writes, reviewWrites())
	}

	var found checks.Faults
	for _, write := range writes {
		for _, w := range in.Webhooks {
			if write.except == nil || !write.except(w) {
				found.Add(interceptionFaults(in, w, write)...)
			}
		}
	}
	return found
}

func interceptionFaults(in *checks.Input, w *cluster.Webhook, write criticalWrite) checks.Faults {
	var match webhooks.Match
	for _, request := range write.requests {
		match = strongerMatch(match, w.Match(request))
	}
	if match.Answer == webhooks.No {
		return nil
	}

	f := checks.Fault{Code: write.code, Webhook: w}
	switch {
	case w.FailsClosed() && match.Answer == webhooks.Yes:
		f.Severity = finding.Error
		f.Cause = fmt.Sprintf("it fails closed on %s, so while it is down %s", write.what, write.impact)
		f.Fix = interceptionFix(in, write)
	case w.FailsClosed():
		f.Severity = finding.Warning
		f.Cause = fmt.Sprintf("it fails closed on %s, unless they are excluded by its %s", write.what, match)
		f.Fix = interceptionFix(in, write)
	case match.Answer == webhooks.Yes && !hasWildcard(w):
		// A wildcard matches every kind of write, and checkWildcards reports it once.
		f.Severity = finding.Info
		f.Cause = fmt.Sprintf("it is called for %s, and can delay each by %d s", write.what, *w.TimeoutSeconds)
		f.Fix = checks.Advise("exclude those requests in its rules or selectors")
	default:
		return nil
	}
	if write.code == codes.InterceptsSystem && w.FailsClosed() {
		f.Exclude = metav1.NamespaceSystem
	}
	return checks.Faults{f}
}

func interceptionFix(in *checks.Input, write criticalWrite) checks.FixFunc {
	if write.code == codes.InterceptsSystem {
		return excludeNamespacesFix(in)
	}
	return checks.PatchFix(in, checks.FieldChange{
		Advice: "take those resources out of its rules, or set failurePolicy to Ignore",
		Field:  "failurePolicy",
		Value:  checks.Always(registrationv1.Ignore),
	})
}

func systemPodWrites(in *checks.Input) criticalWrite {
	dns := plainPod(metav1.NamespaceSystem)
	dns.GenerateName = "coredns-"
	dns.Labels = map[string]string{"k8s-app": "kube-dns"}
	return criticalWrite{
		code:     codes.InterceptsSystem,
		what:     "Pods in kube-system",
		impact:   "DNS and network Pods cannot start",
		requests: []webhooks.Request{webhooks.CreatePod(dns, in.NamespaceLabels(dns.Namespace))},
	}
}

func systemWorkloadWrites(in *checks.Input) criticalWrite {
	dns := metav1.ObjectMeta{
		Namespace: metav1.NamespaceSystem,
		Name:      "coredns",
		Labels:    map[string]string{"k8s-app": "kube-dns"},
	}
	pods := systemPodWrites(in).requests[0]
	return criticalWrite{
		code:     codes.InterceptsSystem,
		what:     "workloads in kube-system",
		impact:   "DNS and network Pods cannot be scaled, upgraded or rolled back",
		requests: slices.Concat(workloadWrites(in, "Deployment", dns), workloadWrites(in, "DaemonSet", dns)),
		// Workloads are written so rarely that a webhook which fails open delays nothing that matters.
		except: func(w *cluster.Webhook) bool { return !w.FailsClosed() || w.Match(pods).Answer != webhooks.No },
	}
}

func leaseWrites(in *checks.Input) criticalWrite {
	return criticalWrite{
		code:   codes.InterceptsLeases,
		what:   "Leases",
		impact: "nodes go NotReady and controllers lose their leader",
		requests: []webhooks.Request{
			renewLease(in, corev1.NamespaceNodeLease, "node", kubeletUser),
			renewLease(in, metav1.NamespaceSystem, "kube-controller-manager", controllerManagerUser),
		},
	}
}

func renewLease(in *checks.Input, namespace, name string, holder user.DefaultInfo) webhooks.Request {
	return webhooks.Request{
		Operation:       apiadmission.Update,
		Kind:            coordinationv1.SchemeGroupVersion.WithKind("Lease"),
		Object:          &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}},
		NamespaceLabels: in.NamespaceLabels(namespace),
		User:            holder,
	}
}

func nodeWrites() criticalWrite {
	kind := corev1.SchemeGroupVersion.WithKind("Node")
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}
	return criticalWrite{
		code:   codes.InterceptsNodes,
		what:   "the kubelets' writes to Nodes",
		impact: "nodes cannot join or report",
		requests: []webhooks.Request{
			{Operation: apiadmission.Create, Kind: kind, Object: node, User: kubeletUser},
			{Operation: apiadmission.Update, Kind: kind, Subresource: "status", Object: node, User: kubeletUser},
		},
	}
}

func reviewWrites() criticalWrite {
	return criticalWrite{
		code:   codes.InterceptsTokenReviews,
		what:   "token and access reviews",
		impact: "kubelets and aggregated APIs cannot check their callers",
		requests: []webhooks.Request{
			{
				Operation: apiadmission.Create,
				Kind:      authenticationv1.SchemeGroupVersion.WithKind("TokenReview"),
				Object:    &authenticationv1.TokenReview{},
				User:      kubeletUser,
			},
			{
				Operation: apiadmission.Create,
				Kind:      authorizationv1.SchemeGroupVersion.WithKind("SubjectAccessReview"),
				Object:    &authorizationv1.SubjectAccessReview{},
				User:      kubeletUser,
			},
		},
	}
}
