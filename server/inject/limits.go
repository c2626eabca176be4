package inject

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// The webhook sees a Pod before the API server validates it, so these bound the work that one Pod can cause.
// docs/reference/limits.md lists them.
const (
	maxContainers = 256
	maxPorts      = 4096
	maxVolumes    = 4096
	// Each of the app's containers gets a copy of its variables, and one of those holds the workload's name.
	maxVariableSize = 4 << 10
	maxWorkloadName = 1024
)

// exceedsLimits returns the refusal of a Pod that is too large to edit.
func exceedsLimits(pod *patch.Pod) (reason notice.Notice, exceeds bool) {
	spec := &pod.Spec
	if count := len(spec.InitContainers) + len(spec.Containers); count > maxContainers {
		return tooMany("containers", count, maxContainers), true
	}
	if count := len(spec.Volumes); count > maxVolumes {
		return tooMany("volumes", count, maxVolumes), true
	}

	ports := 0
	for container := range spec.AllContainers() {
		ports += len(container.Ports)
	}
	if ports > maxPorts {
		return tooMany("ports", ports, maxPorts), true
	}
	return notice.Notice{}, false
}

func tooMany(things string, count, limit int) notice.Notice {
	return notice.Notice{
		Code:  codes.OverLimit,
		Cause: fmt.Sprintf("the Pod has %d %s, and the webhook's limit is %d", count, things, limit),
		Fix:   "split it into several Pods",
	}
}

// hasAbsurdQuantity returns the refusal of a Pod with a request or a limit that cannot be computed with.
func hasAbsurdQuantity(pod *patch.Pod) (reason notice.Notice, absurd bool) {
	spec := &pod.Spec
	if patch.HasAbsurdQuantity(spec.Resources) {
		return absurdQuantity("spec.resources"), true
	}
	for container := range spec.AllContainers() {
		if patch.HasAbsurdQuantity(container.Resources) {
			return absurdQuantity(fmt.Sprintf("container %.63q", container.Name)), true
		}
	}
	return notice.Notice{}, false
}

func absurdQuantity(where string) notice.Notice {
	return notice.Notice{
		Code:  codes.OverLimit,
		Cause: fmt.Sprintf("%s has a request or a limit that is out of range: %v", where, parse.ErrQuantityOutOfRange),
		Fix:   "use a quantity such as 250m for CPU or 128Mi for memory",
	}
}

// refuseLongValues bounds the text from outside the Pod's spec that goes into the patch.
func (i *injection) refuseLongValues() {
	if size := len(i.request.Workload.Top().Name); size > maxWorkloadName {
		i.notices.Refuse(notice.Notice{
			Code:  codes.OverLimit,
			Cause: fmt.Sprintf("the workload's name has %d bytes, and the webhook's limit is %d", size, maxWorkloadName),
			Fix:   "correct the Pod's name or its ownerReferences",
		})
		return
	}
	for _, variable := range i.settings.AppEnv {
		if len(variable.Value) > maxVariableSize {
			i.notices.Refuse(notice.Notice{
				Code: codes.OverLimit,
				Cause: fmt.Sprintf("%s gives %s a value of %d bytes, and the limit is 4 KiB",
					variable.Source, variable.Name, len(variable.Value)),
				Fix: "shorten it",
			})
		}
	}
}
