package inject

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/podpatch"
)

// Pod holds only the fields that injection reads. It is never encoded again,
// so the fields it skips cannot be lost.
type Pod struct {
	fields podpatch.Pod
}

// DecodePod reads a Pod from JSON.
func DecodePod(data []byte) (*Pod, error) {
	pod := new(Pod)
	return pod, json.Unmarshal(data, pod)
}

// UnmarshalJSONFrom lets a Pod be read in the same pass as the document around it.
func (p *Pod) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	return json.UnmarshalDecode(decoder, &p.fields)
}

// Name is the Pod's name, or its generateName while it has none.
func (p *Pod) Name() string {
	if p.fields.Metadata.Name != "" {
		return p.fields.Metadata.Name
	}
	return p.fields.Metadata.GenerateName
}

// Link is one object in a Pod's chain of controllers: its Group, Kind and Name.
type Link = owner.Link

// Workload is a Pod's Chain of controllers, from the Top one down to the Pod.
type Workload = owner.Workload

// OwnerReader returns the controller of a ReplicaSet or Job: nil when it has
// none, and found false when the ReplicaSet or Job does not exist.
type OwnerReader = owner.OwnerReader

// Workload follows the Pod's controllers. It calls read at most once, since only
// ReplicaSets and Jobs stand between a Pod and its workload.
func (p *Pod) Workload(read OwnerReader) (Workload, error) {
	return owner.Follow(&p.fields.Metadata, read)
}

// Target is the object that an AgentRuntime configures.
func Target(runtime *v1alpha1.AgentRuntime) Link {
	return owner.Target(runtime)
}

// OldestRuntime returns the AgentRuntime that applies, of one or more with the same target.
func OldestRuntime(candidates []*v1alpha1.AgentRuntime) *v1alpha1.AgentRuntime {
	return owner.Oldest(candidates)
}
