package v1alpha1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// FromUnstructured keeps what injection needs of an AgentRuntime: its identity,
// age and spec. A field of an unexpected type is left out and named by the error;
// the rest is still returned.
func FromUnstructured(object *unstructured.Unstructured) (*AgentRuntime, error) {
	agentRuntime := &AgentRuntime{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         object.GetNamespace(),
			Name:              object.GetName(),
			ResourceVersion:   object.GetResourceVersion(),
			CreationTimestamp: object.GetCreationTimestamp(),
		},
	}
	spec, err := json.Marshal(object.Object["spec"])
	if err != nil {
		return agentRuntime, err
	}
	if err := json.Unmarshal(spec, &agentRuntime.Spec); err != nil {
		// The decoder leaves a zero behind a pointer that it could not fill,
		// and a rate of zero would turn sampling off.
		sampling := &agentRuntime.Spec.Trace.Sampling
		if sampling.Rate != nil && *sampling.Rate == 0 {
			sampling.Rate = nil
		}
		return agentRuntime, err
	}
	return agentRuntime, nil
}
