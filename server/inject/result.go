package inject

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/validation"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// Outcome says what happened to a Pod.
type Outcome string

// The outcomes of Inject.
const (
	// Injected means that sidecars were added, or that a Pod got its add-ons.
	Injected Outcome = "injected"
	// Completed means that the sidecars were there and something else was missing,
	// such as the settings of a container that a later webhook added.
	Completed Outcome = "completed"
	// Mirrored means that only images, or a Git URL, were rewritten.
	Mirrored Outcome = "mirrored"
	// Unchanged means that nothing was missing, as when the API server calls again after another webhook.
	Unchanged Outcome = "unchanged"
	// Skipped means that the Pod does not ask for AuthBridge, or a gate is closed.
	Skipped Outcome = "skipped"
	// Refused means that the Pod asks for AuthBridge and cannot have all of it.
	Refused Outcome = "refused"
)

// Result is the engine's answer for one Pod.
type Result struct {
	Outcome Outcome
	// Patch is an RFC 6902 patch, or nil when nothing changes.
	Patch []byte
	// Reasons say why the Pod was skipped or refused.
	Reasons  []notice.Notice
	Warnings []notice.Notice
	// Status is what a new Pod would record under this configuration.
	Status Status
}

func skipped(reason notice.Notice) Result {
	return Result{Outcome: Skipped, Reasons: []notice.Notice{reason}}
}

func refused(reasons ...notice.Notice) Result {
	return Result{Outcome: Refused, Reasons: reasons}
}

// resultOf has the outcome given, unless the object is refused or needed no change.
func resultOf(edits *patch.Builder, outcome Outcome, notices *notice.List) Result {
	if edits.Edits() > 0 {
		refuseLargeAnnotations(edits.Metadata.Annotations, notices)
	}
	if notices.Refused() {
		return refused(notices.Refusals...)
	}
	if edits.Edits() == 0 {
		outcome = Unchanged
	}
	return Result{Outcome: outcome, Patch: edits.Patch(), Warnings: notices.Warnings}
}

// refuseLargeAnnotations applies the API server's limit, because its own error would not mention us.
func refuseLargeAnnotations(annotations map[string]string, notices *notice.List) {
	size := 0
	for key, value := range annotations {
		size += len(key) + len(value)
	}
	if excess := size - validation.TotalAnnotationSizeLimitB; excess > 0 {
		notices.Refuse(notice.Notice{
			Code:  codes.AnnotationsTooLarge,
			Cause: "with ours, the Pod's annotations would exceed the API server's limit of 256 KiB",
			Fix:   fmt.Sprintf("shorten the Pod's annotations by %d bytes", excess),
		})
	}
}
