package checks

import (
	"fmt"

	"helm.sh/helm/v3/pkg/release"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var releaseState = Check{
	Title: "the release is deployed",
	needs: needs(snapshot.SourceInstalls, snapshot.SourceReleases),
	run: func(in *input, found *finding.List) {
		if in.Install == nil {
			found.Add(finding.Finding{
				Code:     finding.NotInstalled,
				Severity: finding.Info,
				Subject:  finding.Subject{Object: "kagenti-webhook"},
				Message:  "it is not installed, so this is a pre-install check with the default values",
				Fix:      "install it when this shows no error",
			})
			return
		}
		about, revision := releaseSubject(in), in.Install.Release
		switch {
		case revision == nil:
			found.Add(finding.Finding{
				Code:     finding.ReleaseState,
				Severity: finding.Info,
				Subject:  about,
				Message:  "Helm has no record of it, as when Argo CD or kubectl applied the chart",
				Fix:      "check its values in Git with helm kagenti validate",
			})
		case revision.Info.Status == release.StatusDeployed:
		case revision.Version == 1:
			found.Add(finding.Finding{
				Code:     finding.ReleaseState,
				Severity: finding.Error,
				Subject:  about,
				Message:  fmt.Sprintf("its install is %s: %s", revision.Info.Status, revision.Info.Description),
				Fix:      fmt.Sprintf("unless Helm is still running, remove it and install again: helm uninstall %s -n %s", revision.Name, revision.Namespace),
			})
		default:
			found.Add(finding.Finding{
				Code:     finding.ReleaseState,
				Severity: finding.Error,
				Subject:  about,
				Message:  fmt.Sprintf("revision %d is %s: %s", revision.Version, revision.Info.Status, revision.Info.Description),
				Fix:      fmt.Sprintf("unless Helm is still running, go back: helm rollback %s -n %s", revision.Name, revision.Namespace),
			})
		}
	},
}

func releaseSubject(in *input) finding.Subject {
	return finding.About("release", in.Install.Namespace, in.Install.Name)
}

// reapply is the fix for an object of ours that was changed or deleted by hand.
const reapply = "sync the chart again, or run helm upgrade with the same values, and on Helm 4 --force-conflicts"
