package cmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

func (a *app) audit() *cobra.Command {
	c := &cobra.Command{
		Use:   "audit [FILE|DIR|-]...",
		Short: "List every webhook in call order, and find those that can break the cluster",
		Long:  "List every webhook in call order, and find those that can break the cluster.\nWith no argument it reads the cluster; otherwise, manifests.",
		Example: "  helm kagenti audit\n" +
			"  helm template istiod istio/istiod -n istio-system | helm kagenti audit -\n" +
			"  helm kagenti audit clusters/production --ignore long-timeout -o sarif",
	}
	options, out := a.addCheckOptions(c), addOutput(c, reportFormats...)
	c.RunE = func(c *cobra.Command, paths []string) (err error) {
		var s *snapshot.Snapshot
		var target string
		if len(paths) > 0 {
			s, target = a.readManifests(paths), "Manifests in "+strings.Join(paths, ", ")
		} else if s, target, err = a.readCluster(c.Context(), func(r *snapshot.Reader) error {
			r.ReadWebhooks()
			r.ReadBackends()
			return nil
		}); err != nil {
			return err
		}
		if s.Unread[snapshot.SourcePolicies] != nil {
			s.Problems = append(s.Problems, s.Skipped(snapshot.SourcePolicies))
		}
		r := &report.Report{Target: target + countWebhooks(s)}
		r.AddWebhooks(s)
		return a.finish(out, r, s.Problems, checks.Run(s, *options, checks.Audit))
	}
	return c
}

func (a *app) readManifests(paths []string) *snapshot.Snapshot {
	input := manifests.Read(paths, a.stdin)
	s := snapshot.FromManifests(input.Objects, a.helm.Namespace())
	s.Problems = append(s.Problems, input.Problems...)
	return s
}
