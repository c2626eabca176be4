// Package v1alpha1 holds the AgentRuntime fields that affect injection.
// kagenti-operator owns the API; fields that it adds are stored and ignored.
//
// +groupName=agent.kagenti.dev
// +kubebuilder:object:generate=true
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/crds/auth"
)

// AgentRuntime configures the Pods of one workload in its namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=art;agentrt
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Type,type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name=Target,type=string,JSONPath=`.spec.targetRef.name`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type AgentRuntime struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:pruning:PreserveUnknownFields
	Spec AgentRuntimeSpec `json:"spec"`

	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Status AgentRuntimeStatus `json:"status,omitzero"`

	// AuthError says why FromUnstructured could not read spec.auth, which is then nil. The workload's Pods are refused.
	AuthError string `json:"-"`
}

// HasAuth reports whether the AgentRuntime has spec.auth, readable or not.
func (r *AgentRuntime) HasAuth() bool {
	return r.Spec.Auth != nil || r.AuthError != ""
}

// AgentRuntimeSpec names a workload and the settings for its Pods.
type AgentRuntimeSpec struct {
	// Type is what kagenti-operator writes into the workload's kagenti.io/type label.
	// +kubebuilder:validation:Enum=agent;tool
	Type string `json:"type"`

	// +kubebuilder:pruning:PreserveUnknownFields
	TargetRef TargetRef `json:"targetRef"`

	// +nullable
	// +optional
	Auth *auth.Spec `json:"auth,omitempty"`

	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Identity Identity `json:"identity,omitzero"`

	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Trace Trace `json:"trace,omitzero"`
}

// TargetRef selects a workload by API group, kind and name.
type TargetRef struct {
	// APIVersion is, for example, apps/v1. Only its group is compared.
	// +kubebuilder:validation:MinLength=1
	APIVersion string `json:"apiVersion"`
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// Identity describes the workload's identity.
type Identity struct {
	// AllowedAudiences are accepted in a token, as those of auth.inbound.audiences are.
	// ---
	// It is a pointer so that Go programs can compare specs with ==.
	// +optional
	AllowedAudiences *[]string `json:"allowedAudiences,omitempty"`

	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	SPIFFE SPIFFE `json:"spiffe,omitzero"`
}

// SPIFFE informs the app; SPIRE decides what it issues.
type SPIFFE struct {
	// TrustDomain becomes SPIFFE_TRUST_DOMAIN on the app's containers.
	// +optional
	TrustDomain string `json:"trustDomain,omitempty"`
}

// Trace becomes the standard OTEL_* variables on the app's containers.
type Trace struct {
	// Endpoint is the address of the OTLP collector.
	// +optional
	Endpoint string `json:"endpoint,omitempty"`

	// Protocol is the OTLP transport; http means http/protobuf.
	// +kubebuilder:validation:Enum=grpc;http
	// +optional
	Protocol string `json:"protocol,omitempty"`

	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Sampling Sampling `json:"sampling,omitzero"`
}

// Sampling sets how many traces are kept.
type Sampling struct {
	// Rate is the share of new traces to keep.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1
	// +optional
	Rate *float64 `json:"rate,omitempty"`
}

// AgentRuntimeStatus belongs to kagenti-operator; the webhook never writes it.
type AgentRuntimeStatus struct{}

// AgentRuntimeList is a page of AgentRuntimes.
//
// +kubebuilder:object:root=true
type AgentRuntimeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AgentRuntime `json:"items"`
}
