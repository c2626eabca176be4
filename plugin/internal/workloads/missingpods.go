package workloads

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/rejection"
)

// CreateFailure returns the message of the condition in which the workload's controller records that
// it cannot create a Pod, or "". Most kinds have no such condition, and leave only an event.
func (w *Workload) CreateFailure() string {
	for _, condition := range w.Object.Conditions() {
		isReplicaFailure := condition.Type == "ReplicaFailure" && condition.Status == "True"
		// A custom kind may quote the API server in any condition that is not met.
		quotesRejection := condition.Status == "False" && rejection.Parse(condition.Message).Kind != rejection.Unknown
		if isReplicaFailure || quotesRejection || condition.Reason == "ReplicaSetCreateError" {
			return condition.Message
		}
	}
	return ""
}

// MissingPods returns how many Pods the workload's controller has yet to create. That is not known for a CronJob,
// or for a custom kind without replicas.
func (w *Workload) MissingPods() (count int, known bool) {
	var wanted, existing int64
	switch w.Kind {
	case "DaemonSet":
		wanted, _ = w.number("status", "desiredNumberScheduled")
		existing, _ = w.number("status", "currentNumberScheduled")
	case "Job":
		wanted = w.podsThatJobWants()
		existing, _ = w.number("status", "active")
	default:
		wanted, known = w.number("spec", "replicas")
		if !known {
			return 0, false
		}
		existing, _ = w.number("status", "replicas")
	}
	return int(max(wanted-existing, 0)), true
}

func (w *Workload) podsThatJobWants() int64 {
	for _, condition := range w.Object.Conditions() {
		// Each condition of a Job says that it has ended, is about to, or is suspended.
		if condition.Status == "True" {
			return 0
		}
	}

	parallelism, isSet := w.number("spec", "parallelism")
	if !isSet {
		parallelism = 1
	}
	succeeded, _ := w.number("status", "succeeded")
	completions, isSet := w.number("spec", "completions")
	if isSet {
		return min(parallelism, completions-succeeded)
	}
	if succeeded > 0 {
		return 0 // In a work queue, one success means that the queue is empty.
	}
	return parallelism
}

func (w *Workload) number(path ...string) (value int64, isSet bool) {
	value, isSet = w.Object.Field(path...).(int64)
	return value, isSet
}
