package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of the types in this package.
var GroupVersion = schema.GroupVersion{Group: "agent.kagenti.dev", Version: "v1alpha1"}

// AgentRuntimes is the API resource.
var AgentRuntimes = GroupVersion.WithResource("agentruntimes")

// AddToScheme registers AgentRuntime and AgentRuntimeList, so that a typed client can use them.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &AgentRuntime{}, &AgentRuntimeList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
