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
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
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

// How long a client waits for one write, with the default settings.
const (
	// leaderSeconds is half of --leader-elect-renew-deadline. A leader that cannot renew its Lease exits.
	leaderSeconds = 5
	// heartbeatSeconds is the kubelet's nodeStatusUpdateFrequency.
	heartbeatSeconds = 10
)

// traffic is a kind of write that a cluster cannot work without.
type traffic struct {
	code codes.Code
	// what names the writes in a message.
	what string
	// impact says what happens while they fail.
	impact string
	writes []write
	// namespaces hold all of the writes. It is empty if they are for cluster-scoped objects.
	namespaces []string
	// fix keeps a webhook from failing them.
	fix checks.FixFunc
	// except, if set, reports whether a webhook is left to the finding for some other traffic.
	except func(*cluster.Webhook) bool
}

// checkControlPlane finds the webhooks that are called for the writes of Kubernetes' own components.
func checkControlPlane(in *checks.Input) checks.Faults {
	all := []traffic{systemPodTraffic(in), systemWorkloadTraffic(in), leaseTraffic(in), nodeTraffic(in)}
	// Manifests may be applied to a cluster of any version.
	if !in.Live || checks.IsOlderThan(in.ServerVersion, reviewsSkipWebhooksSince) {
		all = append(all, reviewTraffic(in))
	}

	var found checks.Faults
	for _, t := range all {
		for _, w := range in.Webhooks {
			if t.except == nil || !t.except(w) {
				found.Add(interceptionFaults(in, w, t)...)
			}
		}
	}
	return found
}

func interceptionFaults(in *checks.Input, w *cluster.Webhook, t traffic) checks.Faults {
	called := intercepts(w, t.writes)
	if called.Answer == webhooks.No {
		return nil
	}

	f := checks.Fault{Code: t.code, Webhook: w, Fix: t.fix, Exclude: t.namespaces}
	if !w.FailsClosed() {
		f.Severity, f.Cause = failsOpenTooLate(in, w, t)
	}
	switch {
	case f.Cause != "":
	case w.FailsClosed() && called.Answer == webhooks.Yes:
		f.Severity = finding.Error
		f.Cause = fmt.Sprintf("it fails closed on %s, so while it is down %s", called.of(t.what), t.impact)
	case w.FailsClosed():
		f.Severity = finding.Warning
		f.Cause = fmt.Sprintf("it fails closed on %s, %s", called.of(t.what), called.doubt())
	case called.Answer == webhooks.Yes && !hasWildcard(w):
		// A wildcard matches every kind of write, and checkWildcards reports it once.
		f.Severity = finding.Info
		f.Cause = fmt.Sprintf("it is called for %s, and can delay each by %d s", t.what, *w.TimeoutSeconds)
		f.Fix = checks.Advise("exclude those requests in its rules or selectors")
		f.Exclude = nil
	default:
		return nil
	}
	return checks.Faults{f}
}

// failsOpenTooLate returns a cause if a client gives up on a write before the API server gives up on the webhook.
// failurePolicy Ignore then does not save the write.
func failsOpenTooLate(in *checks.Input, w *cluster.Webhook, t traffic) (severity finding.Severity, cause string) {
	for _, timed := range t.writes {
		called := intercepts(w, []write{timed})
		if timed.clientSeconds == 0 || called.Answer == webhooks.No {
			continue
		}
		waits := fmt.Sprintf("%s, for which %s waits only %d s", called.of(t.what), timed.User.Name, timed.clientSeconds)

		if *w.TimeoutSeconds >= timed.clientSeconds {
			cause = fmt.Sprintf("it fails open after %d s on %s, ", *w.TimeoutSeconds, waits)
			if called.Answer == webhooks.Yes {
				return finding.Error, cause + "so while it hangs " + t.impact
			}
			cause += called.doubt()
			continue
		}

		// One that is too slow by itself has a finding of its own, and is no reason to blame the others.
		isQuickAlone := func(other *cluster.Webhook) bool { return *other.TimeoutSeconds < timed.clientSeconds }
		together := lists.Filter(Chain(in.Webhooks).failingOpen(), isQuickAlone)
		if chain := Chain(together).Matching(timed.Request); chain.Seconds() >= timed.clientSeconds {
			cause = fmt.Sprintf("%s together fail open after %d s on %s, so while they all hang %s",
				lists.Summarize(chain.IDs()), chain.Seconds(), waits, t.impact)
		}
	}
	return finding.Warning, cause
}

// systemPod stands for the DNS and network Pods.
func systemPod() *corev1.Pod {
	dns := plainPod(metav1.NamespaceSystem)
	dns.GenerateName = "coredns-"
	dns.Labels = map[string]string{"k8s-app": "kube-dns"}
	return dns
}

func systemPodTraffic(in *checks.Input) traffic {
	dns := systemPod()
	service := metav1.ObjectMeta{Namespace: dns.Namespace, Name: "kube-dns", Labels: dns.Labels}
	return traffic{
		code:       codes.InterceptsSystem,
		what:       "Pods in kube-system",
		impact:     "DNS and network Pods cannot start",
		writes:     slices.Concat(podStartWrites(in, dns), endpointWrites(in, service)),
		namespaces: []string{metav1.NamespaceSystem},
		fix:        excludeNamespacesFix(in),
	}
}

func systemWorkloadTraffic(in *checks.Input) traffic {
	dns := systemPod()
	workload := metav1.ObjectMeta{Namespace: dns.Namespace, Name: "coredns", Labels: dns.Labels}
	const recreates = false
	podWrites := systemPodTraffic(in).writes
	writes := slices.Concat(
		rolloutWrites(in, "Deployment", workload, dns, recreates),
		rolloutWrites(in, "DaemonSet", workload, dns, recreates),
	)
	return traffic{
		code:       codes.InterceptsSystem,
		what:       "workloads in kube-system",
		impact:     "DNS and network Pods cannot be upgraded or rolled back",
		writes:     writes,
		namespaces: []string{metav1.NamespaceSystem},
		fix:        excludeNamespacesFix(in),
		// Workloads are written so rarely that a webhook which fails open delays nothing that matters.
		except: func(w *cluster.Webhook) bool {
			return !w.FailsClosed() || intercepts(w, podWrites).Answer >= intercepts(w, writes).Answer
		},
	}
}

func leaseTraffic(in *checks.Input) traffic {
	lease := func(holder user.DefaultInfo, op apiadmission.Operation, namespace, name string, seconds int32) write {
		kind := coordinationv1.SchemeGroupVersion.WithKind("Lease")
		request := writeOf(in, holder, op, kind, metav1.ObjectMeta{Namespace: namespace, Name: name})
		request.clientSeconds = seconds
		return request
	}
	return traffic{
		code:   codes.InterceptsLeases,
		what:   "Leases",
		impact: "nodes go NotReady or controllers lose their leader",
		writes: []write{
			lease(controllerManagerUser, apiadmission.Update, metav1.NamespaceSystem, "kube-controller-manager", leaderSeconds),
			lease(schedulerUser, apiadmission.Update, metav1.NamespaceSystem, "kube-scheduler", leaderSeconds),
			lease(kubeletUser, apiadmission.Update, corev1.NamespaceNodeLease, "node", heartbeatSeconds),
			lease(kubeletUser, apiadmission.Create, corev1.NamespaceNodeLease, "node", heartbeatSeconds),
		},
		namespaces: []string{metav1.NamespaceSystem, corev1.NamespaceNodeLease},
		fix:        checks.WithPrefix("take Leases out of its rules, or ", excludeNamespacesFix(in)),
	}
}

var nodeMetadata = metav1.ObjectMeta{Name: "node"}

func nodeStatusWrite(in *checks.Input) write {
	status := writeOf(in, kubeletUser, apiadmission.Update, coreKind("Node"), nodeMetadata).to("status")
	status.clientSeconds = heartbeatSeconds
	return status
}

func nodeTraffic(in *checks.Input) traffic {
	shorten := fmt.Sprintf("keep the timeouts of all webhooks for nodes/status under %d s in total", heartbeatSeconds)
	return traffic{
		code:   codes.InterceptsNodes,
		what:   "Nodes",
		impact: "nodes cannot join or report",
		writes: []write{
			writeOf(in, kubeletUser, apiadmission.Create, coreKind("Node"), nodeMetadata),
			nodeStatusWrite(in),
			// A new Node takes no Pods until this controller has lifted its not-ready taint.
			writeOf(in, webhooks.Controller("node-controller"), apiadmission.Update, coreKind("Node"), nodeMetadata),
		},
		fix: checks.PatchFix(in, failOpenChange, timeoutChange(in, shorten)),
	}
}

var failOpenChange = checks.FieldChange{
	Advice: "take those resources out of its rules, or set failurePolicy to Ignore",
	Field:  "failurePolicy",
	Value:  checks.Always(registrationv1.Ignore),
}

func reviewTraffic(in *checks.Input) traffic {
	review := func(kind schema.GroupVersionKind) write {
		return writeOf(in, kubeletUser, apiadmission.Create, kind, metav1.ObjectMeta{})
	}
	return traffic{
		code:   codes.InterceptsTokenReviews,
		what:   "token and access reviews",
		impact: "kubelets and aggregated APIs cannot check their callers",
		writes: []write{
			review(authenticationv1.SchemeGroupVersion.WithKind("TokenReview")),
			review(authorizationv1.SchemeGroupVersion.WithKind("SubjectAccessReview")),
		},
		fix: checks.PatchFix(in, failOpenChange),
	}
}
