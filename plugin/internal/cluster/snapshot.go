// Package cluster reads what a command asks for, from a cluster or from files, and returns it as data.
// It changes nothing in a cluster.
package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

// Source is one kind of thing that is read from a cluster. The user may lack the right to read it.
type Source string

// The sources. Each value is the text by which a finding names the source.
const (
	SourceConfigurations  Source = "webhook configurations"
	SourcePolicies        Source = "mutating admission policies"
	SourceNamespaces      Source = "Namespaces"
	SourceServices        Source = "Services"
	SourceEndpoints       Source = "EndpointSlices"
	SourceBackends        Source = "the webhooks' workloads"
	SourceInstalls        Source = "the install's objects"
	SourceReleases        Source = "Helm releases"
	SourceCRD             Source = "the AgentRuntime CRD"
	SourceAccess          Source = "the server's permissions"
	SourceNodes           Source = "Nodes"
	SourceAgents          Source = "the agents"
	SourceRuntimes        Source = "AgentRuntimes"
	SourceTargets         Source = "the AgentRuntimes' targets"
	SourceConfigMaps      Source = "ConfigMaps"
	SourceSecrets         Source = "Secrets"
	SourceDrivers         Source = "CSIDrivers"
	SourceServerConfig    Source = "the server's configuration"
	SourceAgentServices   Source = "the agents' Services"
	SourceConversions     Source = "CustomResourceDefinitions"
	SourceAPIServices     Source = "APIServices"
	SourceNetworkPolicies Source = "NetworkPolicies"
	SourceEvents          Source = "Events"
	SourceBlocked         Source = "the workloads that cannot create Pods"
	SourceLimitRanges     Source = "LimitRanges"
	SourceGuard           Source = "the guard"
	SourceOperatorGates   Source = "the operator's feature gates"
	SourceMetrics         Source = "the API server's metrics"
	// SourceUnwatchedRuntimes are those of agent.rossoctl.dev while the server does not read them.
	SourceUnwatchedRuntimes Source = "Rossoctl's AgentRuntimes"

	sourceCertificateSecrets Source = "certificate Secrets"
)

// Snapshot is a cluster, or a set of manifests, at one moment.
type Snapshot struct {
	// Live is true for a cluster, and false for manifests.
	Live bool
	// Now is the time against which certificates are judged.
	Now time.Time
	// Unread holds the error of each source that is missing or incomplete.
	Unread map[Source]error
	// Problems report the objects that could not be decoded.
	Problems finding.List

	// Webhooks are in the order in which the API server calls them.
	Webhooks []*Webhook
	// Extensions are the aggregated APIs and the conversion webhooks.
	Extensions []*Webhook
	Policies   []Policy
	// Namespaces holds the labels of each Namespace that is not being deleted.
	Namespaces map[string]labels.Set
	// NamespaceObjects are the same Namespaces, with their annotations and their place in a file.
	NamespaceObjects []manifests.Object
	// Terminating holds, for each Namespace that is being deleted, the messages that say what holds it up.
	Terminating map[string][]string
	// NetworkPolicies are those of the namespaces in which webhooks run.
	NetworkPolicies []*networkingv1.NetworkPolicy
	// Counters is nil unless the API server's metrics were read.
	Counters *Counters
	// OnlyNamespace is set when the agents of one namespace are checked, and not the cluster.
	OnlyNamespace string
	// ServiceNamespaces are the namespaces in which the manifests have a Service. It is empty for a cluster.
	ServiceNamespaces []string

	Platform
	Agents
	DryRuns
}

func newSnapshot() *Snapshot {
	s := &Snapshot{
		Now:         time.Now(),
		Unread:      map[Source]error{},
		Namespaces:  map[string]labels.Set{},
		Terminating: map[string][]string{},
	}
	s.LimitRanges = map[string][]*corev1.LimitRange{}
	s.Accounts = map[types.NamespacedName]metav1.Object{}
	s.Owners = workloads.Owners{}
	return s
}

// recordUnread keeps a failure over a later lack of rights, which would hide it.
func (s *Snapshot) recordUnread(source Source, err error) {
	if !isFailure(s.Unread[source]) {
		s.Unread[source] = err
	}
}

// FailedRead returns an error if something could not be read, for another reason than a lack of rights.
func (s *Snapshot) FailedRead() error {
	for _, source := range slices.Sorted(maps.Keys(s.Unread)) {
		if err := s.Unread[source]; isFailure(err) {
			return fmt.Errorf("the result is incomplete, because %s could not be read: %w; remove that cause, and run this again", source, err)
		}
	}
	return nil
}

// isFailure is false for an object that is missing or invalid, which is a finding.
func isFailure(err error) bool {
	_, isFault := errors.AsType[installFault](err)
	return err != nil && !isFault && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err)
}

// NamespaceLabels returns a namespace's labels. They are marked as partial if the Namespace was not seen.
func (s *Snapshot) NamespaceLabels(name string) webhooks.Labels {
	if known, ok := s.Namespaces[name]; ok {
		return webhooks.Labels{Set: known}
	}
	return webhooks.Labels{Set: labels.Set{corev1.LabelMetadataName: name}, Partial: true}
}

// Selects reports whether the API server would send the Pod to the webhook.
func (s *Snapshot) Selects(w *Webhook, pod *corev1.Pod) webhooks.Match {
	request := webhooks.CreatePod(pod, s.NamespaceLabels(pod.Namespace))
	return w.Match(request)
}

func namespacedName(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}
