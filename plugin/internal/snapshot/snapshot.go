// Package snapshot gathers everything that the checks look at, from a cluster or from files.
// It is the only part of the plugin that talks to a cluster, and it changes nothing there.
package snapshot

import (
	"crypto/x509"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

// Source is one kind of thing that is read, and that may be forbidden.
type Source string

// The sources, named as findings speak of them.
const (
	SourceConfigurations Source = "webhook configurations"
	SourcePolicies       Source = "mutating admission policies"
	SourceNamespaces     Source = "Namespaces"
	SourceServices       Source = "Services"
	SourceEndpoints      Source = "EndpointSlices"
	SourceBackends       Source = "the webhooks' workloads"
	SourceInstalls       Source = "the install's objects"
	SourceReleases       Source = "Helm releases"
	SourceCRD            Source = "the AgentRuntime CRD"
	SourceAccess         Source = "the server's permissions"
	SourceNodes          Source = "Nodes"
	SourceAgents         Source = "the agents"
	SourceRuntimes       Source = "AgentRuntimes"
	SourceTargets        Source = "the AgentRuntimes' targets"
	SourceConfigMaps     Source = "ConfigMaps"
	SourceSecrets        Source = "Secrets"
	SourceDrivers        Source = "CSIDrivers"
	SourceServerConfig   Source = "the server's configuration"
)

// Snapshot is a cluster, or a set of manifests, at one moment.
type Snapshot struct {
	// Live is false for manifests.
	Live bool
	Now  time.Time
	// Unread says why a source is missing or incomplete.
	Unread map[Source]error
	// Problems are objects that could not be understood.
	Problems finding.List

	// Webhooks are in call order.
	Webhooks   []*Webhook
	Policies   []Policy
	Namespaces map[string]labels.Set
	// ServiceNamespaces are those of which manifests hold a Service.
	ServiceNamespaces []string

	Platform
	Agents
}

// Webhook is a webhook with what stands behind it.
type Webhook struct {
	*webhooks.Webhook
	// Backend is nil when the webhook has a URL.
	Backend      *Backend
	Certificates ServedCertificates
}

// Backend is a Service that webhooks name.
type Backend struct {
	// Service is nil when it does not exist.
	Service *corev1.Service
	// Workloads make the Pods that the Service selects.
	Workloads []*workloads.Workload
	Ready     []Endpoint
}

// Endpoint is one ready replica.
type Endpoint struct {
	// Pod is empty for an address that someone entered by hand.
	Pod   string
	Ports map[string]int32
}

// ServedCertificates is what could be learnt of the certificate that a webhook serves.
type ServedCertificates struct {
	Chains []ServedChain
	// Authority is the CA that the configuration's annotation names, when nothing better is known.
	Authority     *x509.Certificate
	AuthorityFrom string
	// Gaps say what could not be looked at, and why.
	Gaps []string
}

// ServedChain is a certificate chain, leaf first.
type ServedChain struct {
	// From is the evidence, such as "handshake with Pod x".
	From  string
	Pod   string
	Chain []*x509.Certificate
}

// Policy is a MutatingAdmissionPolicy, which runs before every webhook.
type Policy struct {
	Name               string   `json:"name"`
	Rules              []string `json:"rules"`
	FailurePolicy      string   `json:"failurePolicy"`
	ReinvocationPolicy string   `json:"reinvocationPolicy"`
}

// Skipped is the finding for a source that is unread.
func (s *Snapshot) Skipped(source Source) finding.Finding {
	fix := "remove that cause, and run this again"
	if apierrors.IsForbidden(s.Unread[source]) {
		fix = "run this as a user with that right"
	}
	return finding.Finding{
		Code: finding.NotChecked, Severity: finding.Skipped, Subject: finding.Subject{Object: string(source)},
		Message: "could not be read: " + s.Unread[source].Error(), Fix: fix,
	}
}

// NamespaceLabels are partial when the Namespace itself was not seen.
func (s *Snapshot) NamespaceLabels(name string) webhooks.Labels {
	if known, seen := s.Namespaces[name]; seen {
		return webhooks.Labels{Set: known}
	}
	return webhooks.Labels{Set: labels.Set{corev1.LabelMetadataName: name}, Partial: true}
}

// Selects is whether the API server would send the Pod to the webhook.
func (s *Snapshot) Selects(w *Webhook, pod *corev1.Pod) webhooks.Match {
	return w.Match(webhooks.CreatePod(pod, s.NamespaceLabels(pod.Namespace)))
}

// FromManifests takes objects as if they were applied in a namespace. Objects that name none are put there.
func FromManifests(objects []manifests.Object, namespace string) *Snapshot {
	s := newSnapshot()
	s.addWebhooks(objects)
	var services []*corev1.Service
	var candidates []*workloads.Workload
	for _, o := range objects {
		if o.GetNamespace() == "" && !o.Is("", "Namespace") && o.GroupVersionKind().Group != webhooks.Group {
			o.SetNamespace(namespace)
		}
		switch service := new(corev1.Service); {
		case o.Is("", "Namespace"):
			s.Namespaces[o.GetName()] = labels.Merge(o.GetLabels(), labels.Set{corev1.LabelMetadataName: o.GetName()})
		case o.Is(v1alpha1.AgentRuntimes.Group, "AgentRuntime"):
			// The engine would pass over a field that the API server rejects.
			manifests.Decode(o, new(v1alpha1.AgentRuntimeSpec), &s.Problems, "spec")
			s.LikelyTypos = append(s.LikelyTypos, workloads.MisspeltFields(o)...)
		case o.Is("", "ServiceAccount"):
			s.addAccount(o)
		case o.Is(webhooks.Group, policyKind):
			s.addPolicy(o)
		case o.Is("", "Service") && manifests.Decode(o, service, &s.Problems):
			services, s.ServiceNamespaces = append(services, service), append(s.ServiceNamespaces, service.Namespace)
		default:
			if w := workloads.From(o, &s.Problems); w != nil {
				candidates = append(candidates, w)
			}
		}
	}
	s.linkBackends(services, candidates)
	s.Workloads, s.Engine.Runtimes = candidates, workloads.RuntimesFrom(objects)
	s.Engine.Controllers = map[workloads.Key]*metav1.OwnerReference{}
	for _, w := range candidates {
		s.Engine.Controllers[w.Key] = metav1.GetControllerOf(w.Object)
	}
	return s
}

func newSnapshot() *Snapshot {
	s := &Snapshot{Now: time.Now(), Unread: map[Source]error{}, Namespaces: map[string]labels.Set{}}
	s.Engine.Accounts = map[types.NamespacedName]metav1.Object{}
	return s
}

func (s *Snapshot) addWebhooks(objects []manifests.Object) {
	for _, w := range webhooks.From(objects, &s.Problems) {
		s.Webhooks = append(s.Webhooks, &Webhook{Webhook: w})
	}
}
