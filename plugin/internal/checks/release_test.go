package checks

import (
	"testing"

	"helm.sh/helm/v3/pkg/release"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestRelease(t *testing.T) {
	checkTable{
		check:          releaseCheck,
		base:           []option{installed()},
		skippedWithout: []cluster.Source{cluster.SourceInstalls, cluster.SourceReleases},
		cases: []checkCase{
			{name: "deployed", given: []option{helmRevision(3, release.StatusDeployed)}},
			{
				name:  "not installed",
				given: []option{notInstalled},
				want: []expected{{
					code:     codes.NotInstalled,
					severity: finding.Info,
					object:   "kagenti-webhook",
					message:  "this is a pre-install check",
					fix:      "install the chart once",
				}},
			},
			{
				name: "applied without Helm",
				want: []expected{{
					code:     codes.ReleaseState,
					severity: finding.Info,
					object:   ourRelease,
					message:  "Helm has no record of it",
					fix:      "helm kagenti validate",
				}},
			},
			{
				name:  "a failed install",
				given: []option{helmRevision(1, release.StatusFailed)},
				want: []expected{{
					code:     codes.ReleaseState,
					severity: finding.Error,
					object:   ourRelease,
					message:  "its install is failed: timed out",
					fix:      "uninstall the release, and then install it again: helm uninstall prod -n kagenti",
				}},
			},
			{
				name: "an upgrade that met a change by hand",
				given: []option{
					helmRevision(2, release.StatusFailed),
					editInstall(func(install *cluster.Install) {
						install.Release.Info.Description = `Apply failed with 1 conflict: conflict with "kubectl-patch"`
					}),
				},
				want: []expected{{
					code:     codes.ReleaseState,
					severity: finding.Error,
					object:   ourRelease,
					message:  `conflict with "kubectl-patch"`,
					fix:      "run the same helm command again with --force-conflicts",
				}},
			},
			{
				name:  "a stuck upgrade",
				given: []option{helmRevision(2, release.StatusPendingUpgrade), deployedRevision(1)},
				want: []expected{{
					code:     codes.ReleaseState,
					severity: finding.Error,
					object:   ourRelease,
					message:  "revision 2 is pending-upgrade: timed out",
					fix:      "roll back to the last deployed revision: helm rollback prod 1 -n kagenti",
				}},
			},
			{
				name:  "two failed upgrades",
				given: []option{helmRevision(5, release.StatusFailed), deployedRevision(3)},
				want: []expected{{
					code:     codes.ReleaseState,
					severity: finding.Error,
					object:   ourRelease,
					message:  "revision 5 is failed: timed out",
					fix:      "helm rollback prod 3 -n kagenti",
				}},
			},
			{
				name:  "no deployed revision",
				given: []option{helmRevision(2, release.StatusFailed)},
				want: []expected{{
					code:     codes.ReleaseState,
					severity: finding.Error,
					object:   ourRelease,
					message:  "revision 2 is failed: timed out",
					fix:      "To list the revisions: helm history prod -n kagenti",
				}},
			},
		},
	}.run(t)
}

func deployedRevision(number int) option {
	return editInstall(func(install *cluster.Install) {
		install.DeployedRevision = number
	})
}

func helmRevision(number int, status release.Status) option {
	return editInstall(func(install *cluster.Install) {
		install.Release = &release.Release{
			Name:      install.Name,
			Namespace: install.Namespace,
			Version:   number,
			Info:      &release.Info{Status: status, Description: "timed out"},
		}
	})
}
