package checks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var tokenChecksCheck = Check{
	Title: "the proxies check tokens",
	needs: append([]snapshot.Source{snapshot.SourceConfigMaps}, agentSources...),
	run:   checkTokenChecks,
}

// checkTokenChecks finds each configuration under which the proxy lets every request through, or none.
func checkTokenChecks(in *input) finding.List {
	var found finding.List
	for _, violation := range in.contentViolations(finding.TokenChecksOff) {
		// Nothing else would ever show this fault, so it is an error even before there are agents.
		violation.Severity = finding.Error
		found.Add(violation.Finding)
	}
	for _, violation := range in.contentViolations(finding.InvalidIssuer) {
		violation.Severity = violation.affected.severity()
		found.Add(violation.Finding)
	}
	return found
}
