package webhooks

import (
	"cmp"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

// An ordinary request is one that a webhook's selectors match, for an object that sets no optional field.
// It has each field that the API server fills in, so that a match condition may rely on those.

var ordinaryUser = user.DefaultInfo{Name: "user", Groups: []string{user.AllAuthenticated}}

// ordinaryRequest returns a request that lacks its kind and its object, and the metadata for that object.
// The metadata has the base labels, and those which opt in to the webhook.
func ordinaryRequest(w *cluster.Webhook, op apiadmission.Operation, base labels.Set) (webhooks.Request, metav1.ObjectMeta) {
	namespaceLabels, _ := w.Namespaces.Example(labels.Set{corev1.LabelMetadataName: "apps"})
	objectLabels, _ := w.Objects.Example(base)
	metadata := metav1.ObjectMeta{
		Namespace:         namespaceLabels[corev1.LabelMetadataName],
		Name:              "app",
		Labels:            objectLabels,
		UID:               "uid",
		ResourceVersion:   "1",
		Generation:        1,
		CreationTimestamp: metav1.Unix(1, 0),
		ManagedFields:     []metav1.ManagedFieldsEntry{{Manager: "manager", Operation: metav1.ManagedFieldsOperationUpdate}},
	}
	return webhooks.Request{Operation: op, NamespaceLabels: webhooks.Labels{Set: namespaceLabels}, User: ordinaryUser}, metadata
}

// ordinaryPodRequest is for the Pod of a Deployment or, if isBare, for one without an owner or labels.
func ordinaryPodRequest(w *cluster.Webhook, op apiadmission.Operation, isBare bool) webhooks.Request {
	request, metadata := ordinaryRequest(w, op, nil)
	if !isBare {
		request, metadata = ordinaryRequest(w, op, labels.Set{"app": "app", "pod-template-hash": "hash"})
		request.User = webhooks.Controller("replicaset-controller")
		metadata.GenerateName = "app-"
		metadata.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "app", UID: "uid", Controller: new(true), BlockOwnerDeletion: new(true)},
		}
		if op == apiadmission.Create && w.Mutating() {
			metadata.Name = "" // The API server generates it after the mutating webhooks.
		}
	}

	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metadata, Spec: defaultedPodSpec()}
	if op != apiadmission.Create {
		pod.Spec.NodeName = "node"
	}
	request.Kind = coreKind("Pod")
	request.Object = pod
	return request
}

func defaultedPodSpec() corev1.PodSpec {
	const tokenVolume = "kube-api-access"
	return corev1.PodSpec{
		Containers: []corev1.Container{{
			Name:                     "app",
			Image:                    "app",
			ImagePullPolicy:          corev1.PullAlways,
			TerminationMessagePath:   corev1.TerminationMessagePathDefault,
			TerminationMessagePolicy: corev1.TerminationMessageReadFile,
			VolumeMounts:             []corev1.VolumeMount{{Name: tokenVolume, MountPath: "/var/run/secrets", ReadOnly: true}},
		}},
		Volumes: []corev1.Volume{{
			Name:         tokenVolume,
			VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{{}}}},
		}},
		Tolerations: []corev1.Toleration{{
			Key:               corev1.TaintNodeNotReady,
			Operator:          corev1.TolerationOpExists,
			Effect:            corev1.TaintEffectNoExecute,
			TolerationSeconds: new(int64(300)),
		}},
		DeprecatedServiceAccount:      "default",
		DNSPolicy:                     corev1.DNSClusterFirst,
		EnableServiceLinks:            new(true),
		PreemptionPolicy:              new(corev1.PreemptLowerPriority),
		Priority:                      new(int32(0)),
		RestartPolicy:                 corev1.RestartPolicyAlways,
		SchedulerName:                 corev1.DefaultSchedulerName,
		SecurityContext:               &corev1.PodSecurityContext{},
		ServiceAccountName:            "default",
		TerminationGracePeriodSeconds: new(int64(corev1.DefaultTerminationGracePeriodSeconds)),
	}
}

var writeOperations = []apiadmission.Operation{apiadmission.Create, apiadmission.Update, apiadmission.Delete}

// ordinaryPodRequests returns each kind of write to a Pod.
func ordinaryPodRequests(w *cluster.Webhook, isBare bool) []webhooks.Request {
	var requests []webhooks.Request
	for _, op := range writeOperations {
		requests = append(requests, ordinaryPodRequest(w, op, isBare))
	}
	status := ordinaryPodRequest(w, apiadmission.Update, isBare)
	status.Subresource = "status"
	status.User = kubeletUser
	return append(requests, status)
}

// subresourceOperations has the one operation that each of these subresources takes. Other subresources are not tried.
var subresourceOperations = map[string]apiadmission.Operation{
	"binding":  apiadmission.Create,
	"eviction": apiadmission.Create,
	"token":    apiadmission.Create,
	"scale":    apiadmission.Update,
}

// ordinaryOtherRequests returns writes to the resources that the rules name, other than to Pods and Nodes themselves.
func ordinaryOtherRequests(w *cluster.Webhook) []webhooks.Request {
	var requests []webhooks.Request
	for _, rule := range w.Rules {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				requests = append(requests, ordinaryRequestsTo(w, rule.Rule, group, resource)...)
			}
		}
	}
	return requests
}

func ordinaryRequestsTo(w *cluster.Webhook, rule registrationv1.Rule, group, written string) []webhooks.Request {
	name, subresource, _ := strings.Cut(written, "/")
	subresource = strings.TrimPrefix(subresource, "*")
	resource := schema.GroupVersionResource{Group: strings.TrimPrefix(group, "*"), Resource: name}
	resource.Version = cmp.Or(strings.TrimPrefix(cmp.Or(rule.APIVersions...), "*"), "v1")
	if resource.Group == "" && name == "*" {
		resource.Resource = "configmaps"
	}

	operations := writeOperations
	if op, isTried := subresourceOperations[subresource]; isTried && !w.Objects.OptIn() {
		operations = []apiadmission.Operation{op}
	} else if subresource != "" || slices.Contains([]string{"pods", "nodes"}, name) {
		// A Node has labels and annotations that differ between platforms.
		return nil
	}

	var requests []webhooks.Request
	for _, op := range operations {
		request, metadata := ordinaryRequest(w, op, nil)
		if name == "namespaces" {
			metadata.Labels = labels.Merge(metadata.Labels, request.NamespaceLabels.Set)
		} else if ptr.Deref(rule.Scope, "") == registrationv1.ClusterScope {
			metadata.Namespace = ""
		}
		request.Resource = resource
		request.Subresource = subresource
		request.Object = &metav1.PartialObjectMetadata{ObjectMeta: metadata}
		requests = append(requests, request)
	}
	return requests
}
