package owner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
)

// RuntimeIndex returns the AgentRuntimes of the Pod's namespace that have that target.
type RuntimeIndex = func(target Link) []*v1alpha1.AgentRuntime

// Target is the object that an AgentRuntime configures.
func Target(runtime *v1alpha1.AgentRuntime) Link {
	target := runtime.Spec.TargetRef
	return newLink(target.APIVersion, target.Kind, target.Name)
}

// Oldest returns the AgentRuntime that applies, of one or more with the same target.
func Oldest(candidates []*v1alpha1.AgentRuntime) *v1alpha1.AgentRuntime {
	return slices.MinFunc(candidates, func(a, b *v1alpha1.AgentRuntime) int {
		byAge := a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
		// Timestamps count whole seconds, so names break the tie alike on every replica.
		return cmp.Or(byAge, cmp.Compare(a.Name, b.Name))
	})
}

// FindRuntime returns the AgentRuntime of the highest link that has one, or nil. The index may be nil.
func FindRuntime(workload Workload, index RuntimeIndex, notices *notice.List) *v1alpha1.AgentRuntime {
	if index == nil {
		return nil
	}
	for _, link := range workload.Chain {
		candidates := index(link)
		if len(candidates) == 0 {
			continue
		}
		oldest := Oldest(candidates)
		if len(candidates) > 1 {
			notices.Warn(notice.Notice{
				Code: names.DuplicateRuntime,
				Cause: fmt.Sprintf("%d AgentRuntimes target %s, and only the oldest, %s, applies",
					len(candidates), link, oldest.Name),
				Fix: "delete all but one",
			})
		}
		return oldest
	}
	return nil
}
