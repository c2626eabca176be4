package inject

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
)

// Link is one object in a Pod's chain of controllers.
type Link struct {
	Group, Kind, Name string
}

// String is KIND/NAME.
func (l Link) String() string { return l.Kind + "/" + l.Name }

func newLink(apiVersion, kind, name string) Link {
	group, _, versioned := strings.Cut(apiVersion, "/")
	if !versioned {
		group = ""
	}
	return Link{Group: group, Kind: kind, Name: name}
}

// Target is the object that an AgentRuntime configures.
func Target(runtime *v1alpha1.AgentRuntime) Link {
	ref := runtime.Spec.TargetRef
	return newLink(ref.APIVersion, ref.Kind, ref.Name)
}

// Workload is a Pod's chain of controllers.
type Workload struct {
	// Chain runs from the top controller down to the Pod, and is never empty.
	Chain []Link
	// Controller is the reference to the top of the chain. It is nil for a bare Pod, and when the top is a guess.
	Controller *metav1.OwnerReference
	// MissingOwner is the ReplicaSet or Job that the Pod names and that does not exist.
	MissingOwner *Link
}

// Top is the workload itself. Its name is the same across rollouts and runs.
func (w Workload) Top() Link { return w.Chain[0] }

// OwnerReader returns the controller of a ReplicaSet or Job: nil when it has
// none, and found false when the ReplicaSet or Job does not exist.
type OwnerReader func(owner metav1.OwnerReference) (controller *metav1.OwnerReference, found bool, err error)

// Workload follows the Pod's controllers. It calls read at most once, since only
// ReplicaSets and Jobs stand between a Pod and its workload.
func (p *Pod) Workload(read OwnerReader) (Workload, error) {
	meta := &p.fields.Metadata
	self := Link{Kind: "Pod", Name: meta.Name}
	ref := metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: meta.OwnerReferences})
	if ref == nil {
		// The random suffix is added after admission, so the prefix is the lasting name.
		if meta.GenerateName != "" && (meta.Name == "" || strings.HasPrefix(meta.Name, meta.GenerateName)) {
			self.Name = strings.TrimRight(meta.GenerateName, "-.")
		}
		return Workload{Chain: []Link{self}}, nil
	}

	owner := newLink(ref.APIVersion, ref.Kind, ref.Name)
	isReplicaSet := owner.Group == "apps" && owner.Kind == "ReplicaSet"
	isJob := owner.Group == "batch" && owner.Kind == "Job"
	if !isReplicaSet && !isJob {
		return Workload{Chain: []Link{owner, self}, Controller: ref}, nil
	}
	top, found, err := read(*ref)
	switch {
	case err != nil:
		return Workload{}, err
	case top != nil:
		return Workload{Chain: []Link{newLink(top.APIVersion, top.Kind, top.Name), owner, self}, Controller: top}, nil
	case found:
		return Workload{Chain: []Link{owner, self}, Controller: ref}, nil
	}
	workload := Workload{Chain: []Link{owner, self}, MissingOwner: &owner}
	if guess, ok := guessFromHash(owner.Name, meta.Labels); ok && isReplicaSet {
		workload.Chain = []Link{guess, owner, self}
	}
	return workload, nil
}

// guessFromHash undoes how controllers name ReplicaSets: their own name, a dash, a hash.
func guessFromHash(replicaSet string, labels map[string]string) (Link, bool) {
	for _, controller := range []struct{ hashLabel, group, kind string }{
		{appsv1.DefaultDeploymentUniqueLabelKey, "apps", "Deployment"},
		{"rollouts-pod-template-hash", "argoproj.io", "Rollout"},
	} {
		if name, ok := strings.CutSuffix(replicaSet, "-"+labels[controller.hashLabel]); ok {
			return Link{Group: controller.group, Kind: controller.kind, Name: name}, true
		}
	}
	return Link{}, false
}

// matchRuntime picks the AgentRuntime of the highest link that has one.
func matchRuntime(req Request, notes *notices) *v1alpha1.AgentRuntime {
	if req.Runtimes == nil {
		return nil
	}
	for _, link := range req.Workload.Chain {
		candidates := req.Runtimes(link)
		if len(candidates) == 0 {
			continue
		}
		oldest := OldestRuntime(candidates)
		if len(candidates) > 1 {
			notes.warn(codeDuplicateRuntime, "delete all but one",
				"%d AgentRuntimes target %s, and only the oldest, %s, applies", len(candidates), link, oldest.Name)
		}
		return oldest
	}
	return nil
}

// OldestRuntime returns the AgentRuntime that applies, of one or more with the same target.
func OldestRuntime(candidates []*v1alpha1.AgentRuntime) *v1alpha1.AgentRuntime {
	return slices.MinFunc(candidates, func(a, b *v1alpha1.AgentRuntime) int {
		// Timestamps count whole seconds, so names break the tie alike on every replica.
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
}
