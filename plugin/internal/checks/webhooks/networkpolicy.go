package webhooks

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var networkPolicyCheck = checks.Check{
	Name:  "network-policies",
	Title: "NetworkPolicies in front of webhooks",
	Needs: []cluster.Source{
		cluster.SourceConfigurations,
		cluster.SourceServices,
		cluster.SourceBackends,
		cluster.SourceNetworkPolicies,
	},
	AlsoReads:     checks.ExtensionSources,
	WhyNoEvidence: noServerPods,
	Run:           checks.ByCause(checkNetworkPolicies),
}

// checkNetworkPolicies finds the webhooks whose Pods accept no connection from the control plane.
// That is only a warning until a call has failed, because a cluster may not enforce policies, or may exempt its nodes.
func checkNetworkPolicies(in *checks.Input) checks.Faults {
	var found checks.Faults
	for _, w := range in.Callees() {
		if w.ServicePort() == nil {
			continue
		}
		for _, workload := range w.Backend.Workloads {
			port := podPortOf(w, workload.Pod)
			blocking := blockingPolicies(in, workload.Pod, port)
			if len(blocking) > 0 {
				found.Add(blockedFault(in, w, blocking, port))
				break
			}
		}
	}
	return found
}

// podPortOf returns the port of the Pod that the webhook's calls reach. Its number is 0 if there is none.
func podPortOf(w *cluster.Webhook, pod *corev1.Pod) corev1.ContainerPort {
	target := targetPortOf(w.ServicePort())
	if declared := declaredPort(pod, target); declared != nil {
		return *declared
	}
	return corev1.ContainerPort{ContainerPort: target.IntVal}
}

// blockingPolicies returns the policies that isolate the Pod, unless one of them lets the API server in.
func blockingPolicies(in *checks.Input, pod *corev1.Pod, port corev1.ContainerPort) []*networkingv1.NetworkPolicy {
	if pod.Spec.HostNetwork || port.ContainerPort == 0 {
		return nil
	}

	var isolating []*networkingv1.NetworkPolicy
	for _, policy := range in.NetworkPolicies {
		if !isolatesIngress(policy, pod) {
			continue
		}
		for _, rule := range policy.Spec.Ingress {
			if allowsPort(rule, port) && allowsControlPlane(in, rule) {
				return nil
			}
		}
		isolating = append(isolating, policy)
	}
	return isolating
}

func isolatesIngress(policy *networkingv1.NetworkPolicy, pod *corev1.Pod) bool {
	policyTypes := policy.Spec.PolicyTypes
	coversIngress := len(policyTypes) == 0 || slices.Contains(policyTypes, networkingv1.PolicyTypeIngress)
	return policy.Namespace == pod.Namespace && coversIngress && selectorMatches(&policy.Spec.PodSelector, pod.Labels)
}

// selectorMatches is false for a selector that is absent or malformed.
func selectorMatches(written *metav1.LabelSelector, set labels.Set) bool {
	selector, err := metav1.LabelSelectorAsSelector(written)
	return err == nil && selector.Matches(set)
}

func allowsPort(rule networkingv1.NetworkPolicyIngressRule, port corev1.ContainerPort) bool {
	return len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(allowed networkingv1.NetworkPolicyPort) bool {
		switch {
		case allowed.Protocol != nil && *allowed.Protocol != corev1.ProtocolTCP:
			return false
		case allowed.Port == nil:
			return true
		case allowed.Port.Type == intstr.String:
			return allowed.Port.StrVal == port.Name
		default:
			last := ptr.Deref(allowed.EndPort, allowed.Port.IntVal)
			return allowed.Port.IntVal <= port.ContainerPort && port.ContainerPort <= last
		}
	})
}

// openShiftHostNetwork labels the namespace that stands for host-network traffic in OpenShift's policies.
var openShiftHostNetwork = labels.Set{"policy-group.network.openshift.io/host-network": ""}

// allowsControlPlane accepts any range of addresses, since the API server's own is not known, and kube-system,
// from where konnectivity-agent passes its calls on.
func allowsControlPlane(in *checks.Input, rule networkingv1.NetworkPolicyIngressRule) bool {
	kubeSystem := in.NamespaceLabels(metav1.NamespaceSystem).Set
	return len(rule.From) == 0 || slices.ContainsFunc(rule.From, func(peer networkingv1.NetworkPolicyPeer) bool {
		isAnyPod := peer.PodSelector == nil || selectorMatches(peer.PodSelector, nil)
		isTunnel := isAnyPod || strings.Contains(metav1.FormatLabelSelector(peer.PodSelector), "konnectivity")
		return peer.IPBlock != nil ||
			isTunnel && selectorMatches(peer.NamespaceSelector, kubeSystem) ||
			isAnyPod && selectorMatches(peer.NamespaceSelector, openShiftHostNetwork)
	})
}

func blockedFault(
	in *checks.Input, w *cluster.Webhook, policies []*networkingv1.NetworkPolicy, port corev1.ContainerPort,
) checks.Fault {
	var names []string
	for _, policy := range policies {
		names = append(names, policy.Namespace+"/"+policy.Name)
	}
	return checks.Fault{
		Code:     codes.BlockedByPolicy,
		Severity: severityOfSuspect(w, hasFailedCalls(in, w) && !hasJustAnswered(in, w)),
		Webhook:  w,
		Cause: fmt.Sprintf("NetworkPolicy %s lets nothing from the control plane reach port %d of its Pods",
			lists.Summarize(names), port.ContainerPort),
		FailsCalls: true,
		Culprit:    finding.About("NetworkPolicy", policies[0].Namespace, policies[0].Name),
		Fix:        allowAPIServerFix(in, w, port.ContainerPort),
	}
}

// allowAPIServerFix adds a policy, because a change to the one that exists would open its other Pods too.
func allowAPIServerFix(in *checks.Input, w *cluster.Webhook, port int32) checks.FixFunc {
	advice := fmt.Sprintf("add a NetworkPolicy that allows port %d of its Pods from the API server", port)
	if !in.Live {
		return checks.Advise(advice)
	}

	service := w.Backend.Service
	policy := networkingv1.NetworkPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("allow-%s-%d", service.Name, port)},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: service.Spec.Selector},
			Ingress: []networkingv1.NetworkPolicyIngressRule{
				{Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(port))}}},
			},
		},
	}
	command := finding.Command("printf", "%s", checks.ToJSON(policy)) + " | " +
		finding.Kubectl(service.Namespace, "apply", "-f", "-")
	return checks.AdviseCommand(advice+". This one allows it from anywhere", command)
}
