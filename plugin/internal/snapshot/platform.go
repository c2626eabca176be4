package snapshot

import (
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

// Platform holds the install, and the parts of the cluster that it depends on.
type Platform struct {
	ServerVersion string
	// Install is nil before the chart is installed.
	Install *Install
	// CRD is the AgentRuntime CRD, or nil if it does not exist.
	CRD *metav1.PartialObjectMetadata
	// HasRossoctlCRD says whether Rossoctl's AgentRuntime CRD exists. It is read only if the server would watch it.
	HasRossoctlCRD bool
	// UnservedCRDs names those of the two CRDs that exist, but do not serve the version that the server reads.
	UnservedCRDs []string
	// RuntimeCRDs are those of the two that exist, with their schemas.
	RuntimeCRDs []manifests.Object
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

// ReadPlatform reads the CRD, the nodes and the operator's gates, and the install's release, Pods and permissions.
// Call ReadInstall first.
func (r *Reader) ReadPlatform() {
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

func (r *Reader) readCRD() {
	byName := query{source: SourceCRD, namespaces: allNamespaces, fieldSelector: nameIs(CRDName)}
	r.forEachOfKind(webhooks.CRDKind, byName, func(crd manifests.Object) {
		r.CRD = meta.AsPartialObjectMetadata(crd)
		r.RuntimeCRDs = append(r.RuntimeCRDs, crd)
	})
	if r.Engine.ReadsRossoctlNames() {
		byName.fieldSelector = nameIs(workloads.RossoctlNames.RuntimeResource())
		r.forEachOfKind(webhooks.CRDKind, byName, func(crd manifests.Object) {
			r.HasRossoctlCRD = true
			r.RuntimeCRDs = append(r.RuntimeCRDs, crd)
		})
	}
	if r.CRD != nil {
		r.readServedVersion(workloads.KagentiNames)
	}
	if r.HasRossoctlCRD {
		r.readServedVersion(workloads.RossoctlNames)
	}
}

// readServedVersion asks discovery whether an AgentRuntime CRD serves the version that the server reads.
func (r *Reader) readServedVersion(platform workloads.Names) {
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

func (r *Reader) readKubelets() {
	r.Kubelets = map[string]string{}
	forEach(r, new(corev1.NodeList), clusterWide(SourceNodes), func(node *corev1.Node) {
		if node.Labels[corev1.LabelOSStable] != string(corev1.Windows) {
			r.Kubelets[node.Name] = node.Status.NodeInfo.KubeletVersion
		}
	})
}

func (r *Reader) readServerPods() {
	deployment := r.Install.Deployment
	r.Install.Pods = list[*corev1.Pod](r, new(corev1.PodList), query{
		source:        SourceInstalls,
		namespaces:    []string{deployment.Namespace},
		labelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector),
	})
}
