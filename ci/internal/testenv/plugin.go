package testenv

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// InstallPlugin makes bin/helm-kagenti available to this Cluster's Helm.
func (c *Cluster) InstallPlugin() error {
	pluginDir := filepath.Join(c.home, "helm", "plugins", "kagenti")
	cmd := exec.Command(Path("ci", "stage-plugin.sh"), Path("bin", "helm-kagenti"), pluginDir)
	return Run(cmd).Err
}

// Finding is one entry of the plugin's JSON output, as a user's program would read it.
type Finding struct {
	Code      string
	Severity  string
	Object    string
	Message   string
	Fix       string
	File      string
	Line      int
	Kind      string
	Namespace string
	Name      string
	Command   string
	Culprit   Object
	Affected  []Object
}

// Object is the culprit of a finding, or one of those that it affects.
type Object struct {
	Object string
}

// AffectedObjects returns the names of the affected objects, as KIND NAMESPACE/NAME.
func (f Finding) AffectedObjects() []string {
	var names []string
	for _, affected := range f.Affected {
		names = append(names, affected.Object)
	}
	return names
}

// Findings are the findings of one run.
type Findings []Finding

// RunPlugin runs the plugin through Helm, and decodes its findings.
// An exit code other than 0 is not an error, since findings cause one.
func (c *Cluster) RunPlugin(ctx context.Context, helm Tool, args ...string) (Findings, Output, error) {
	helmArgs := append([]string{"kagenti", "-o", "json"}, args...)
	output := c.Run(ctx, helm, helmArgs...)

	var report struct{ Findings Findings }
	if err := json.Unmarshal([]byte(output.Stdout), &report); err != nil {
		return nil, output, fmt.Errorf("no findings in the output: %w; %w", err, output.Err)
	}
	return report.Findings, output, nil
}

// With returns the findings that have that code or severity.
func (all Findings) With(codeOrSeverity string) Findings {
	var matching Findings
	for _, finding := range all {
		if finding.Code == codeOrSeverity || finding.Severity == codeOrSeverity {
			matching = append(matching, finding)
		}
	}
	return matching
}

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
