package webhooks

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	apiadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

// write is a request that the control plane depends on.
type write struct {
	webhooks.Request
	// onlyIf is set if only some clusters depend on it, and the plugin cannot tell whether this is one.
	onlyIf string
	// clientSeconds is set if its sender gives up sooner than the API server does.
	clientSeconds int32
}

// interception says whether a webhook is called for a write.
type interception struct {
	webhooks.Match
	write write
}

// intercepts returns the first of the writes for which it is most certain that the webhook is called.
func intercepts(w *cluster.Webhook, writes []write) interception {
	var surest interception
	for _, each := range writes {
		match := w.Match(each.Request)
		if match.Answer == webhooks.Yes && each.onlyIf != "" {
			match = webhooks.Match{Answer: webhooks.Maybe}
		}
		if match.Answer > surest.Answer {
			surest = interception{Match: match, write: each}
		}
	}
	return surest
}

// of adds the request to the name of what it is for.
func (i interception) of(what string) string {
	return fmt.Sprintf("%s (%s)", what, i.write.Describe())
}

// doubt says why the answer is only Maybe.
func (i interception) doubt() string {
	if i.Field == "" {
		return "which matters if " + i.write.onlyIf
	}
	return "unless they are excluded by its " + i.String()
}

var (
	kubeletUser = user.DefaultInfo{
		Name:   "system:node:node",
		Groups: []string{user.NodesGroup, user.AllAuthenticated},
	}
	controllerManagerUser = user.DefaultInfo{Name: user.KubeControllerManager, Groups: []string{user.AllAuthenticated}}
	schedulerUser         = user.DefaultInfo{Name: user.KubeScheduler, Groups: []string{user.AllAuthenticated}}
	apiServerUser         = user.DefaultInfo{Name: user.APIServerUser, Groups: []string{user.SystemPrivilegedGroup}}
)

// writeOf returns a write to an object of which only the metadata is known.
func writeOf(in *checks.Input, by user.DefaultInfo, op apiadmission.Operation, kind schema.GroupVersionKind,
	metadata metav1.ObjectMeta,
) write {
	return write{Request: webhooks.Request{
		Operation:       op,
		Kind:            kind,
		Object:          &metav1.PartialObjectMetadata{ObjectMeta: metadata},
		NamespaceLabels: in.NamespaceLabels(metadata.Namespace),
		User:            by,
	}}
}

// podWrite returns a write to the Pod itself.
func podWrite(in *checks.Input, by user.DefaultInfo, op apiadmission.Operation, pod *corev1.Pod) write {
	request := webhooks.CreatePod(pod, in.NamespaceLabels(pod.Namespace))
	request.Operation = op
	request.User = by
	return write{Request: request}
}

// to sends the write to a subresource of its kind.
func (w write) to(subresource string) write {
	w.Subresource = subresource
	return w
}

func coreKind(kind string) schema.GroupVersionKind {
	return corev1.SchemeGroupVersion.WithKind(kind)
}

// podStartWrites returns the writes without which a new Pod never becomes ready. The status of its ReplicaSet
// or Deployment is not among them, since the controllers write that after they have created the Pod.
func podStartWrites(in *checks.Input, pod *corev1.Pod) []write {
	// These objects do not have the Pod's labels, so an objectSelector that excludes the Pod still matches them.
	unlabelled := metav1.ObjectMeta{Namespace: pod.Namespace, Name: "name"}

	quota := writeOf(in, apiServerUser, apiadmission.Update, coreKind("ResourceQuota"), unlabelled).to("status")
	quota.onlyIf = "their namespace has a ResourceQuota"

	legacyBinding := writeOf(in, schedulerUser, apiadmission.Create, coreKind("Binding"), unlabelled)
	binding := legacyBinding.to("binding")
	binding.Resource = corev1.SchemeGroupVersion.WithResource("pods")

	writes := []write{podWrite(in, webhooks.Controller("replicaset-controller"), apiadmission.Create, pod), quota}
	if pod.Spec.NodeName == "" {
		writes = append(writes, binding)
	}
	if scheduler := pod.Spec.SchedulerName; scheduler != "" && scheduler != corev1.DefaultSchedulerName {
		legacyBinding.onlyIf = "their scheduler " + scheduler + " binds Pods in that older way"
		writes = append(writes, legacyBinding)
	}
	if mountsToken(in, pod) {
		kind := authenticationv1.SchemeGroupVersion.WithKind("TokenRequest")
		token := writeOf(in, kubeletUser, apiadmission.Create, kind, unlabelled).to("token")
		token.Resource = corev1.SchemeGroupVersion.WithResource("serviceaccounts")
		writes = append(writes, token)
	}
	return append(writes, podWrite(in, kubeletUser, apiadmission.Update, pod).to("status"))
}

// mountsToken reports whether the kubelet must get a ServiceAccount token before it starts the Pod.
func mountsToken(in *checks.Input, pod *corev1.Pod) bool {
	isToken := func(source corev1.VolumeProjection) bool { return source.ServiceAccountToken != nil }
	for _, volume := range pod.Spec.Volumes {
		if volume.Projected != nil && slices.ContainsFunc(volume.Projected.Sources, isToken) {
			return true
		}
	}
	if automount := pod.Spec.AutomountServiceAccountToken; automount != nil {
		return *automount
	}
	name := types.NamespacedName{Namespace: pod.Namespace, Name: cmp.Or(pod.Spec.ServiceAccountName, "default")}
	account, isInManifests := in.Accounts[name].(manifests.Object)
	return !isInManifests || account.Field("automountServiceAccountToken") != false
}

// endpointSlicesOnlySince is the minor version from which the API server never reads Endpoints to reach a Service.
const endpointSlicesOnlySince = 34

// endpointWrites returns the writes without which a Service sends nothing to a Pod that has become ready.
func endpointWrites(in *checks.Input, service metav1.ObjectMeta) []write {
	slice := service
	slice.Labels = labels.Merge(service.Labels, labels.Set{
		discoveryv1.LabelServiceName: service.Name,
		discoveryv1.LabelManagedBy:   "endpointslice-controller.k8s.io",
	})
	sliceKind := discoveryv1.SchemeGroupVersion.WithKind("EndpointSlice")
	writes := []write{writeOf(in, webhooks.Controller("endpointslice-controller"), apiadmission.Update, sliceKind, slice)}

	if !in.Live || checks.IsOlderThan(in.ServerVersion, endpointSlicesOnlySince) {
		endpoints := writeOf(in, webhooks.Controller("endpoint-controller"), apiadmission.Update, coreKind("Endpoints"), service)
		endpoints.onlyIf = "calls are routed by Endpoints, as with --enable-aggregator-routing before Kubernetes 1.34"
		writes = append(writes, endpoints)
	}
	return writes
}

// rolloutWrites returns the writes by which a workload of the apps group is changed, and then rolled out or back.
// recreates is for a Deployment with the strategy Recreate.
func rolloutWrites(in *checks.Input, kind string, workload metav1.ObjectMeta, pod *corev1.Pod, recreates bool) []write {
	apps := appsv1.SchemeGroupVersion.WithKind
	controller := webhooks.Controller(rolloutControllers[kind])
	update := writeOf(in, controller, apiadmission.Update, apps(kind), workload)
	// The kubelet finishes each deletion, and until then the controller may not start the new Pod.
	deleteOldPod := podWrite(in, kubeletUser, apiadmission.Delete, pod)
	revision := metav1.ObjectMeta{Namespace: workload.Namespace, Name: workload.Name, Labels: pod.Labels}

	if kind == "StatefulSet" || kind == "DaemonSet" {
		return []write{update, writeOf(in, controller, apiadmission.Create, apps("ControllerRevision"), revision), deleteOldPod}
	}
	if kind != "Deployment" {
		return []write{update}
	}
	writes := []write{
		update,
		writeOf(in, controller, apiadmission.Create, apps("ReplicaSet"), revision),
		writeOf(in, controller, apiadmission.Update, apps("ReplicaSet"), revision),
	}
	if recreates {
		countOldPods := writeOf(in, webhooks.Controller("replicaset-controller"), apiadmission.Update, apps("ReplicaSet"), revision)
		writes = append(writes, countOldPods.to("status"), deleteOldPod)
	}
	return writes
}

var rolloutControllers = map[string]string{
	"Deployment":  "deployment-controller",
	"ReplicaSet":  "replicaset-controller",
	"StatefulSet": "statefulset-controller",
	"DaemonSet":   "daemon-set-controller",
}
