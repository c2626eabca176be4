package install

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"

	"helm.sh/helm/v3/pkg/release"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/validate"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var releaseCheck = checks.Check{
	Name:  "release",
	Title: "Helm release",
	Needs: []cluster.Source{cluster.SourceInstalls, cluster.SourceReleases},
	Run:   checkRelease,
}

// fieldConflict is how the API server refuses to apply a field that another manager owns.
var fieldConflict = regexp.MustCompile(`Apply failed with \d+ conflict`)

// checkRelease finds a Helm release that has failed or is stuck. It also notes when there is no release.
func checkRelease(in *checks.Input) finding.List {
	if in.Install == nil {
		return finding.List{finding.New(codes.NotInstalled, finding.Subject{Object: "kagenti-webhook"},
			"it is not installed, so this is a pre-install check with the default values").
			WithFix("install the chart once the doctor shows no error")}
	}

	revision := in.Install.Release
	if revision == nil {
		return finding.List{finding.New(codes.ReleaseState, checks.ReleaseSubject(in),
			"Helm has no record of it, as when Argo CD or kubectl applied the chart").
			WithSeverity(finding.Info).
			WithFix("check its values in Git with helm kagenti validate")}
	}
	if revision.Info.Status == release.StatusDeployed {
		return nil
	}

	what := fmt.Sprintf("revision %d", revision.Version)
	if revision.Version == 1 {
		what = "its install"
	}
	f := finding.New(codes.ReleaseState, checks.ReleaseSubject(in),
		fmt.Sprintf("%s is %s: %s", what, revision.Info.Status, revision.Info.Description))
	// Helm 4 applies on the server side, and a rollback would meet the same conflict.
	if fieldConflict.MatchString(revision.Info.Description) {
		f.Fix = "someone else has changed a field that the chart sets. " +
			"To overwrite that change, run the same helm command again with --force-conflicts"
		return finding.List{f}
	}
	remedy := releaseRemedy(in.Install)
	remedy.Advice = "unless Helm is still running, " + remedy.Advice
	return finding.List{f.WithRemedy(remedy)}
}

// releaseRemedy says how to recover a release whose latest revision is not deployed.
func releaseRemedy(install *cluster.Install) finding.Remedy {
	name := install.Release.Name
	namespace := cmp.Or(install.StorageNamespace, install.Release.Namespace)
	switch {
	case install.Release.Version == 1:
		// The first revision has nothing to roll back to.
		return finding.Remedy{
			Advice:  "uninstall the release, and then install it again",
			Command: finding.Command("helm", "uninstall", name, "-n", namespace),
		}
	case install.DeployedRevision == 0:
		// Every attempt has failed, or a failed rollback has marked the deployed revision as superseded.
		return finding.Remedy{
			Advice: "roll back to the last revision that worked, or correct the values and upgrade again. " +
				"To list the revisions",
			Command: finding.Command("helm", "history", name, "-n", namespace),
		}
	default:
		// Without a number, Helm goes back by one revision, even if that one failed too.
		return finding.Remedy{
			Advice:  "roll back to the last deployed revision",
			Command: finding.Command("helm", "rollback", name, strconv.Itoa(install.DeployedRevision), "-n", namespace),
		}
	}
}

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
