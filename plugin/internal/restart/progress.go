package restart

import (
	"cmp"
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

// progress is how far a rollout has come.
type progress struct {
	// isObserved is true once the controller has acted on the workload's current spec.
	isObserved bool
	done       bool
	// text says so in a few words.
	text string
	// failure is the controller's own report that it is stuck, or empty.
	failure string
}

// progressOf applies the rules of kubectl rollout status to a Deployment, a StatefulSet or a DaemonSet.
func progressOf(workload *workloads.Workload) progress {
	number := func(path ...string) int64 {
		value, _ := workload.Object.Field(path...).(int64)
		return value
	}
	if number("status", "observedGeneration") < workload.Object.GetGeneration() {
		return progress{text: "waiting for its controller"}
	}

	wanted := number("spec", "replicas")
	total := number("status", "replicas")
	updated := number("status", "updatedReplicas")
	available := number("status", "availableReplicas")
	if workload.Kind == "DaemonSet" {
		wanted = number("status", "desiredNumberScheduled")
		total = number("status", "currentNumberScheduled")
		updated = number("status", "updatedNumberScheduled")
		available = number("status", "numberAvailable")
	}
	old := max(total-updated, 0)
	return progress{
		isObserved: true,
		done:       updated >= wanted && old == 0 && available >= updated,
		text:       fmt.Sprintf("new Pods: %d of %d, old Pods left: %d, available: %d", updated, wanted, old, available),
		failure:    cmp.Or(workload.CreateFailure(), missedDeadline(workload)),
	}
}

func missedDeadline(workload *workloads.Workload) string {
	for _, condition := range workload.Object.Conditions() {
		if condition.Reason == "ProgressDeadlineExceeded" {
			return condition.Message
		}
	}
	return ""
}
