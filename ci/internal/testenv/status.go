package testenv

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
)

// FleetStatus is the JSON output of helm kagenti status.
type FleetStatus struct {
	Workloads []WorkloadStatus
	Findings  Findings
}

// WorkloadStatus is one row of it.
type WorkloadStatus struct {
	Namespace      string
	Kind           string
	Name           string
	Profile        string
	Protection     string
	Reasons        []string
	Serving        string
	ServingReasons []string
	Proved         bool
	Pods           int
	Outdated       *int
	Changes        []struct{ Name, Old, New string }
}

// ProtectionWithReasons is as in "partial port-excluded".
func (w WorkloadStatus) ProtectionWithReasons() string {
	return strings.Join(append([]string{w.Protection}, w.Reasons...), " ")
}

// ServingWithReasons is as in "no tokens-refused".
func (w WorkloadStatus) ServingWithReasons() string {
	return strings.Join(append([]string{w.Serving}, w.ServingReasons...), " ")
}

// Status runs helm kagenti status. An exit code other than 0 is no error, as long as there is JSON.
func (c *Cluster) Status(ctx context.Context, args ...string) (FleetStatus, Output, error) {
	output := c.Run(ctx, Helm4, append([]string{"kagenti", "status", "-o", "json"}, args...)...)
	var status FleetStatus
	if err := json.Unmarshal([]byte(output.Stdout), &status); err != nil {
		return FleetStatus{}, output, errors.Join(err, output.Err)
	}
	return status, output, nil
}

// Protections maps each workload's name to its grade and reasons.
func (s FleetStatus) Protections() map[string]string {
	protections := map[string]string{}
	for _, workload := range s.Workloads {
		protections[workload.Name] = workload.ProtectionWithReasons()
	}
	return protections
}

// Changes maps each outdated workload, as NAMESPACE/NAME, to its changes, as in "proxy-init cpu limit: 200m -> 1".
func (s FleetStatus) Changes() map[string][]string {
	changes := map[string][]string{}
	for _, workload := range s.Workloads {
		key := workload.Namespace + "/" + workload.Name
		for _, change := range workload.Changes {
			changes[key] = append(changes[key], change.Name+": "+change.Old+" -> "+change.New)
		}
	}
	return changes
}
