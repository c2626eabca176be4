package install

import (
	"testing"

	"helm.sh/helm/v3/pkg/release"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestRelease(t *testing.T) {
	Table{
		Check:          releaseCheck,
		Base:           []Option{Installed()},
		SkippedWithout: []cluster.Source{cluster.SourceInstalls, cluster.SourceReleases},
		Cases: []Case{
			{Name: "deployed", Given: []Option{helmRevision(3, release.StatusDeployed)}},
			{
				Name:  "not installed",
				Given: []Option{NotInstalled},
				Want: []Expected{{
					Code:     codes.NotInstalled,
					Severity: finding.Info,
					Object:   "kagenti-webhook",
					Message:  "this is a pre-install check",
					Fix:      "install the chart once",
				}},
			},
			{
				Name: "applied without Helm",
				Want: []Expected{{
					Code:     codes.ReleaseState,
					Severity: finding.Info,
					Object:   OurRelease,
					Message:  "Helm has no record of it",
					Fix:      "helm kagenti validate",
				}},
			},
			{
				Name:  "a failed install",
				Given: []Option{helmRevision(1, release.StatusFailed)},
				Want: []Expected{{
					Code:     codes.ReleaseState,
					Severity: finding.Error,
					Object:   OurRelease,
					Message:  "its install is failed: timed out",
					Fix:      "uninstall the release, and then install it again: helm uninstall prod -n kagenti",
				}},
			},
			{
				Name: "an upgrade that met a change by hand",
				Given: []Option{
					helmRevision(2, release.StatusFailed),
					EditInstall(func(install *cluster.Install) {
						install.Release.Info.Description = `Apply failed with 1 conflict: conflict with "kubectl-patch"`
					}),
				},
				Want: []Expected{{
					Code:     codes.ReleaseState,
					Severity: finding.Error,
					Object:   OurRelease,
					Message:  `conflict with "kubectl-patch"`,
					Fix:      "run the same helm command again with --force-conflicts",
				}},
			},
			{
				Name:  "a stuck upgrade",
				Given: []Option{helmRevision(2, release.StatusPendingUpgrade), deployedRevision(1)},
				Want: []Expected{{
					Code:     codes.ReleaseState,
					Severity: finding.Error,
					Object:   OurRelease,
					Message:  "revision 2 is pending-upgrade: timed out",
					Fix:      "roll back to the last deployed revision: helm rollback prod 1 -n kagenti",
				}},
			},
			{
				Name:  "two failed upgrades",
				Given: []Option{helmRevision(5, release.StatusFailed), deployedRevision(3)},
				Want: []Expected{{
					Code:     codes.ReleaseState,
					Severity: finding.Error,
					Object:   OurRelease,
					Message:  "revision 5 is failed: timed out",
					Fix:      "helm rollback prod 3 -n kagenti",
				}},
			},
			{
				Name:  "no deployed revision",
				Given: []Option{helmRevision(2, release.StatusFailed)},
				Want: []Expected{{
					Code:     codes.ReleaseState,
					Severity: finding.Error,
					Object:   OurRelease,
					Message:  "revision 2 is failed: timed out",
					Fix:      "To list the revisions: helm history prod -n kagenti",
				}},
			},
		},
	}.Run(t)
}

func deployedRevision(number int) Option {
	return EditInstall(func(install *cluster.Install) {
		install.DeployedRevision = number
	})
}

func helmRevision(number int, status release.Status) Option {
	return EditInstall(func(install *cluster.Install) {
		install.Release = &release.Release{
			Name:      install.Name,
			Namespace: install.Namespace,
			Version:   number,
			Info:      &release.Info{Status: status, Description: "timed out"},
		}
	})
}
