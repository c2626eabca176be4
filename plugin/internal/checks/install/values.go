package install

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/validate"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var valuesCheck = checks.Check{
	Name:    "values",
	Title:   "Values and configuration",
	Needs:   []cluster.Source{cluster.SourceInstalls},
	Applies: (*cluster.Snapshot).MayBeInstalled,
	Run:     checkValues,
}

// checkValues finds the server's ConfigMaps that are missing or invalid, and the faults in the release's values.
func checkValues(in *checks.Input) finding.List {
	found := serverConfigFindings(in)
	found.Add(releaseValuesFindings(in)...)
	return found
}

func serverConfigFindings(in *checks.Input) finding.List {
	if len(in.Install.ConfigErrors) == 0 && in.IsUnread(cluster.SourceServerConfig) {
		return finding.List{in.Skipped(cluster.SourceServerConfig)}
	}
	return in.ConfigFindings()
}

// releaseValuesFindings runs the validate command's checks on the values that Helm recorded.
func releaseValuesFindings(in *checks.Input) finding.List {
	if in.IsUnread(cluster.SourceReleases) {
		return finding.List{in.Skipped(cluster.SourceReleases)}
	}
	// An umbrella chart's release does not record its subcharts.
	revision := in.Install.Release
	if revision == nil || !values.IsOurs(revision.Chart) {
		return nil
	}

	result, err := validate.Values(&values.Values{Chart: revision.Chart, User: revision.Config}, revision.Namespace)
	if err != nil {
		return finding.List{finding.New(codes.NotChecked, checks.ReleaseSubject(in),
			"its values could not be checked: "+err.Error()).
			WithFix("use the plugin of the chart's version")}
	}
	return result.Findings
}
