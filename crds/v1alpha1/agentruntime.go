// Package v1alpha1 holds the AgentRuntime fields that affect injection.
// kagenti-operator owns the API; fields that it adds are stored and ignored.
//
// The comment on each field of the spec is its text in kubectl explain. The first paragraph is also its row in
// docs/reference/agentruntime.md.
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
	// The type is `agent` or `tool`. The webhook ignores it.
	//
	// The platform's operator turns it into the label `kagenti.io/type`. Without the operator, set that label yourself.
	// +kubebuilder:validation:Enum=agent;tool
	Type string `json:"type"`

	// The workload, in the same namespace.
	//
	// It may be any object in a Pod's chain of controllers. If several AgentRuntimes match, the one whose target is
	// nearest the top wins, and then the older one.
	// +kubebuilder:pruning:PreserveUnknownFields
	TargetRef TargetRef `json:"targetRef"`

	// The workload's callers and calls.
	//
	// An unknown key or a null here makes the webhook refuse the workload's new Pods. Running Pods keep their settings
	// until they are replaced.
	// +nullable
	// +optional
	Auth *auth.Spec `json:"auth,omitempty"`

	// The workload's identity.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Identity Identity `json:"identity,omitzero"`

	// The app's OpenTelemetry variables. A container's own `env` wins.
	//
	// A variable from `envFrom` or from the image does not win. These fields replace the chart's `defaults.trace`, and
	// any of them also sets `OTEL_SERVICE_NAME` to the workload's name.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Trace Trace `json:"trace,omitzero"`
}

// TargetRef selects a workload by API group, kind and name.
type TargetRef struct {
	// Only its group is compared.
	//
	// A Deployment's is `apps/v1`.
	// +kubebuilder:validation:MinLength=1
	APIVersion string `json:"apiVersion"`
	// The workload's kind.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// The workload's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// Identity describes the workload's identity.
type Identity struct {
	// These are added to `auth.inbound.audiences`.
	// ---
	// It is a pointer so that Go programs can compare specs with ==.
	// +optional
	AllowedAudiences *[]string `json:"allowedAudiences,omitempty"`

	// This only informs the app.
	//
	// It does not change the identity that SPIRE issues.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	SPIFFE SPIFFE `json:"spiffe,omitzero"`
}

// SPIFFE informs the app; SPIRE decides what it issues.
type SPIFFE struct {
	// Sets `SPIFFE_TRUST_DOMAIN`.
	// +optional
	TrustDomain string `json:"trustDomain,omitempty"`
}

// Trace becomes the standard OTEL_* variables on the app's containers.
type Trace struct {
	// Sets `OTEL_EXPORTER_OTLP_ENDPOINT`, the collector's URL.
	//
	// Start it with a scheme such as `http://`.
	// +optional
	Endpoint string `json:"endpoint,omitempty"`

	// Sets `OTEL_EXPORTER_OTLP_PROTOCOL`. Write `grpc` or `http`.
	//
	// `http` becomes `http/protobuf`.
	// +kubebuilder:validation:Enum=grpc;http
	// +optional
	Protocol string `json:"protocol,omitempty"`

	// Which traces are kept.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Sampling Sampling `json:"sampling,omitzero"`
}

// Sampling sets how many traces are kept.
type Sampling struct {
	// The share to keep, from 0 to 1. Sets `OTEL_TRACES_SAMPLER_ARG` and `OTEL_TRACES_SAMPLER`.
	//
	// The rate applies to new traces. The sampler is `parentbased_traceidratio`.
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
