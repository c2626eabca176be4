package owner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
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
// It refuses the Pod if another one that matches has auth.
func FindRuntime(workload Workload, index RuntimeIndex, notices *notice.List) *v1alpha1.AgentRuntime {
	if index == nil {
		return nil
	}
	var winner *v1alpha1.AgentRuntime
	for _, link := range workload.Chain {
		candidates := index(link)
		if winner == nil && len(candidates) > 0 {
			winner = Oldest(candidates)
			warnAboutDuplicates(link, len(candidates), winner, notices)
		}
		for _, candidate := range candidates {
			if candidate != winner && candidate.HasAuth() {
				notices.Refuse(notice.Notice{
					Code: codes.AuthIgnored,
					Cause: fmt.Sprintf("AgentRuntime %s has spec.auth, and the Pod would start without it, because %s applies instead",
						candidate.Name, winner.Name),
					Fix: "move that auth into " + winner.Name + ", and delete the other",
				})
			}
		}
	}
	return winner
}

func warnAboutDuplicates(target Link, count int, oldest *v1alpha1.AgentRuntime, notices *notice.List) {
	if count > 1 {
		notices.Warn(notice.Notice{
			Code:  codes.DuplicateRuntime,
			Cause: fmt.Sprintf("%d AgentRuntimes target %s, and only the oldest, %s, applies", count, target, oldest.Name),
			Fix:   "delete all but one",
		})
	}
}

// generatedSuffixLength is how many random characters the API server appends to a generateName.
const generatedSuffixLength = 5

// WarnAboutUnfollowedPod is for a Pod that got no AgentRuntime, while a Pod that owns it may have one.
func WarnAboutUnfollowedPod(pod *metav1.ObjectMeta, workload Workload, index RuntimeIndex, notices *notice.List) {
	warn := func(owner Link, why, fix string) {
		notices.Warn(notice.Notice{
			Code:  codes.OwnerRuntimeIgnored,
			Cause: fmt.Sprintf("the Pod does not get the AgentRuntime of its owner %.260s, because %s", owner, why),
			Fix:   fix,
		})
	}
	if metav1.GetControllerOfNoCopy(pod) == nil {
		for _, reference := range pod.OwnerReferences {
			if owner := linkTo(&reference); owner.isPod() {
				warn(owner, "that Pod is not its controller", "none if the owner has none; otherwise set controller: true in the reference")
			}
		}
		return
	}

	// An AgentRuntime knows a bare Pod by its generateName, and an owner reference has only the full name.
	top := workload.Top()
	if !top.isPod() || index == nil || len(top.Name) <= generatedSuffixLength {
		return
	}
	prefix := strings.TrimRight(top.Name[:len(top.Name)-generatedSuffixLength], "-.")
	if len(index(Link{Kind: "Pod", Name: prefix})) > 0 {
		warn(top, "it targets the prefix of that name", "run the owner under a controller, or give it a fixed name, and target that")
	}
}
