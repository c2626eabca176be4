package cmd

import (
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

func (a *app) doctor() *cobra.Command {
	c := &cobra.Command{
		Use:   "doctor [RELEASE]",
		Short: "Check the install, every webhook and every agent",
		Long: "Check the install, every webhook and every agent. It finds the release in any namespace.\n" +
			"With no release it is a pre-install check. Its only write is a dry run.",
		Example:           "  helm kagenti doctor\n  helm kagenti doctor --kube-context production --fail-on warning\n  helm kagenti doctor --no-canary -o json",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	options, out := a.addCheckOptions(c), addOutput(c, reportFormats...)
	noCanary := c.Flags().Bool("no-canary", false, "do not send a dry-run Pod")
	c.RunE = func(c *cobra.Command, args []string) error {
		release := append(args, "")[0]
		s, target, err := a.readCluster(c.Context(), func(r *snapshot.Reader) error {
			r.ReadWebhooks()
			if err := r.ReadInstall(release, a.helm.Namespace()); err != nil {
				return err
			}
			r.ReadPlatform()
			r.ReadBackends()
			r.ReadCertificates()
			r.ReadAgents(metav1.NamespaceAll)
			r.ReadSidecarNeeds()
			if !*noCanary {
				r.SendDryRunPod()
			}
			return nil
		})
		if err != nil {
			return err
		}
		if s.Install != nil {
			target += fmt.Sprintf(": release %s in %s", s.Install.Name, s.Install.Namespace)
		}
		return a.finish(out, &report.Report{Target: target, Checklist: true}, s.Problems, checks.Run(s, *options, checks.Doctor))
	}
	return c
}
