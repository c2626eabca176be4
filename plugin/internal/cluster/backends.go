package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

// Backend is a Service that webhooks name, with what runs behind it.
type Backend struct {
	// Service is nil when it does not exist.
	Service *corev1.Service
	// Workloads make the Pods that the Service selects.
	Workloads []*workloads.Workload
	// Ready are the Service's ready endpoints. It is empty for manifests.
	Ready []Endpoint
}

// Endpoint is one ready replica.
type Endpoint struct {
	// Pod is empty for an address that someone entered by hand.
	Pod string
	// Ports maps the name of each Service port to its number on this replica.
	Ports map[string]int32
	// Running is that Pod, with any sidecar that was injected into it. It is nil unless it was asked for and could be read.
	Running *corev1.Pod
}

// backendsByService indexes backends by the name of their Service.
type backendsByService map[types.NamespacedName]*Backend

// longRunningKinds are the built-in kinds of workload that may run a server.
var longRunningKinds = []schema.GroupKind{
	{Group: "apps", Kind: "Deployment"},
	{Group: "apps", Kind: "StatefulSet"},
	{Group: "apps", Kind: "DaemonSet"},
}

// readBackends reads the Services behind the webhooks, with their workloads and endpoints.
func (r *reader) readBackends() {
	r.progress("reading the webhooks' Services")
	var serviceNamespaces []string
	for _, w := range r.Callees() {
		if service := w.ClientConfig.Service; service != nil {
			serviceNamespaces = append(serviceNamespaces, service.Namespace)
		}
	}
	namespaces := listScope(serviceNamespaces)

	// Workloads are read in preference to Pods, because a deadlocked webhook has no Pods.
	candidates := r.readLongRunningWorkloads(namespaces)
	services := list[*corev1.Service](r, new(corev1.ServiceList), query{source: SourceServices, namespaces: namespaces})
	backends := r.linkBackends(services, candidates)
	r.readBackendPods(backends)
	r.readEndpoints(backends, namespaces)
}

func (r *reader) readLongRunningWorkloads(namespaces []string) []*workloads.Workload {
	var found []*workloads.Workload
	for _, kind := range longRunningKinds {
		r.forEachOfKind(kind, query{source: SourceBackends, namespaces: namespaces}, func(object manifests.Object) {
			if workload := workloads.From(object, &r.Problems); workload != nil {
				found = append(found, workload)
			}
		})
	}
	return found
}

// readBackendPods looks among Pods for the servers that have no built-in workload,
// because they are bare Pods or an operator runs them.
func (r *reader) readBackendPods(backends backendsByService) {
	withoutWorkload := map[string][]*Backend{}
	var namespaces []string
	for name, backend := range backends {
		if backend.hasSelector() && len(backend.Workloads) == 0 {
			withoutWorkload[name.Namespace] = append(withoutWorkload[name.Namespace], backend)
			namespaces = append(namespaces, name.Namespace)
		}
	}
	pods := query{source: SourceBackends, namespaces: listScope(namespaces)}
	forEach(r, new(corev1.PodList), pods, func(pod *corev1.Pod) {
		for _, backend := range withoutWorkload[pod.Namespace] {
			if backend.selects(pod) {
				backend.Workloads = append(backend.Workloads, workloads.OfPod(pod))
			}
		}
	})
}

func (r *reader) readEndpoints(backends backendsByService, namespaces []string) {
	endpointSlices := query{source: SourceEndpoints, namespaces: namespaces}
	forEach(r, new(discoveryv1.EndpointSliceList), endpointSlices, func(slice *discoveryv1.EndpointSlice) {
		service := types.NamespacedName{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
		if backend, ok := backends[service]; ok {
			backend.addEndpoints(slice)
		}
	})
}

// readRunningPods gets the Pod of each ready endpoint.
func (r *reader) readRunningPods() {
	isServedByService := func(w *Webhook) bool { return w.Backend != nil && w.Backend.Service != nil }
	onePerBackend := lists.FirstOfEach(lists.Filter(r.Callees(), isServedByService), func(w *Webhook) *Backend { return w.Backend })
	concurrently(onePerBackend, maxConcurrentRequests, func(w *Webhook) {
		pods := r.clientset.CoreV1().Pods(w.Backend.Service.Namespace)
		for i, endpoint := range w.Backend.Ready {
			if endpoint.Pod == "" {
				continue
			}
			// No verdict depends on the Pod. Without it, the advice for a failed call is only less precise.
			if pod, err := pods.Get(r.ctx, endpoint.Pod, metav1.GetOptions{}); err == nil {
				w.Backend.Ready[i].Running = pod
			}
		}
	})
}

// linkBackends gives a Backend to each webhook that names a Service, and fills it in with that Service
// and the candidates that it selects.
func (s *Snapshot) linkBackends(services []*corev1.Service, candidates []*workloads.Workload) backendsByService {
	backends := backendsByService{}
	for _, w := range s.Callees() {
		reference := w.ClientConfig.Service
		if reference == nil {
			continue
		}
		name := types.NamespacedName{Namespace: reference.Namespace, Name: reference.Name}
		if backends[name] == nil {
			backends[name] = new(Backend)
		}
		w.Backend = backends[name]
	}

	byNamespace := map[string][]*workloads.Workload{}
	for _, candidate := range candidates {
		if !belongsToWorkload(candidate) {
			byNamespace[candidate.Namespace] = append(byNamespace[candidate.Namespace], candidate)
		}
	}
	for _, service := range services {
		if backend, ok := backends[namespacedName(service)]; ok {
			backend.Service = service
			backend.Workloads = lists.Filter(byNamespace[service.Namespace], func(w *workloads.Workload) bool { return backend.selects(w.Pod) })
		}
	}
	return backends
}

// belongsToWorkload reports whether it is a Pod or ReplicaSet with a controller, which already counts its replicas.
func belongsToWorkload(workload *workloads.Workload) bool {
	isPodOrReplicaSet := workload.Kind == "Pod" || workload.Kind == "ReplicaSet"
	return isPodOrReplicaSet && metav1.GetControllerOf(workload.Object) != nil
}

func (b *Backend) hasSelector() bool {
	return b.Service != nil && len(b.Service.Spec.Selector) > 0
}

func (b *Backend) selects(pod *corev1.Pod) bool {
	return b.hasSelector() && labels.ValidatedSetSelector(b.Service.Spec.Selector).Matches(labels.Set(pod.Labels))
}

// addEndpoints records the ready endpoints of one EndpointSlice.
func (b *Backend) addEndpoints(slice *discoveryv1.EndpointSlice) {
	ports := map[string]int32{}
	for _, port := range slice.Ports {
		if port.Port != nil {
			ports[ptr.Deref(port.Name, "")] = *port.Port
		}
	}
	for _, endpoint := range slice.Endpoints {
		pod := ""
		if endpoint.TargetRef != nil && endpoint.TargetRef.Kind == "Pod" {
			pod = endpoint.TargetRef.Name
		}
		ready := ptr.Deref(endpoint.Conditions.Ready, true)
		// A dual-stack Pod is in two slices.
		repeated := pod != "" && slices.ContainsFunc(b.Ready, func(known Endpoint) bool { return known.Pod == pod })
		if ready && !repeated {
			b.Ready = append(b.Ready, Endpoint{Pod: pod, Ports: ports})
		}
	}
}

// ServicePort returns the TCP port of the Service that the webhook names, or nil if there is none.
func (w *Webhook) ServicePort() *corev1.ServicePort {
	if w.Backend == nil || w.Backend.Service == nil {
		return nil
	}
	for _, port := range w.Backend.Service.Spec.Ports {
		isTCP := port.Protocol == "" || port.Protocol == corev1.ProtocolTCP
		if isTCP && port.Port == *w.ClientConfig.Service.Port {
			return &port
		}
	}
	return nil
}

// readNetworkPolicies reads those of the namespaces in which webhooks run.
func (r *reader) readNetworkPolicies() {
	var namespaces []string
	for _, w := range r.Callees() {
		if w.Backend != nil && len(w.Backend.Workloads) > 0 {
			namespaces = append(namespaces, w.Backend.Service.Namespace)
		}
	}
	policies := query{source: SourceNetworkPolicies, namespaces: listScope(namespaces)}
	r.NetworkPolicies = list[*networkingv1.NetworkPolicy](r, new(networkingv1.NetworkPolicyList), policies)
}
