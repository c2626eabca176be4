package checks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

var svidModeCheck = Check{
	Title: "the sidecars can read the SPIFFE token",
	needs: append([]snapshot.Source{snapshot.SourceConfigMaps}, agentSources...),
	run:   checkSVIDMode,

	omitIfClean: usesProxySidecar,
}

// usesProxySidecar means that only a Pod that brings classic's sidecars would have a token file.
func usesProxySidecar(s *snapshot.Snapshot) bool {
	return s.Engine.Profile() == workloads.ProxySidecarProfile
}

// checkSVIDMode finds each configuration under which one sidecar writes a token that the others cannot read.
func checkSVIDMode(in *input) finding.List {
	var found finding.List
	for _, violation := range in.contentViolations(finding.SVIDUnreadable) {
		violation.Severity = violation.affected.severity()
		found.Add(violation.Finding)
	}
	return found
}
