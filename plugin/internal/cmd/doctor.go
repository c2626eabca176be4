package cmd

import (
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

type doctorCommand struct {
	*app
	checks checks.Options
	output outputOptions
	// release is empty when any release will do.
	release    string
	skipDryRun bool
}

func newDoctorCommand(a *app) *cobra.Command {
	c := &doctorCommand{app: a}
	cmd := &cobra.Command{
		Use:   "doctor [RELEASE]",
		Short: "Check the install, every webhook and every agent",
		Long: "Check the install, every webhook and every agent. It finds the release in any namespace.\n" +
			"With no release it is a pre-install check. Its only write is a dry run.",
		Example: "  helm kagenti doctor\n" +
			"  helm kagenti doctor --kube-context production --fail-on warning\n" +
			"  helm kagenti doctor --no-canary -o json",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.run,
	}
	a.addCheckFlags(cmd, &c.checks)
	c.output.addFlags(cmd, reportFormats...)
	cmd.Flags().BoolVar(&c.skipDryRun, "no-canary", false, "do not send a dry-run Pod")
	return cmd
}

func (c *doctorCommand) run(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		c.release = args[0]
	}
	s, target, err := c.readCluster(cmd.Context(), c.read)
	if err != nil {
		return err
	}
	if s.Install != nil {
		target += fmt.Sprintf(": release %s in %s", s.Install.Name, s.Install.Namespace)
	}
	sections := checks.Run(s, c.checks, checks.Doctor)

	r := &report.Report{Target: target, Checklist: true}
	r.Add(withInputProblems(s, sections), c.output.ignore)
	return c.printReport(r, &c.output)
}

func (c *doctorCommand) read(reader *snapshot.Reader) error {
	reader.ReadWebhooks()
	if err := reader.ReadInstall(c.release, c.helm.Namespace()); err != nil {
		return err
	}
	reader.ReadPlatform()
	reader.ReadBackends()
	reader.ReadCertificates()
	reader.ReadAgents(metav1.NamespaceAll)
	reader.ReadSidecarNeeds()
	if !c.skipDryRun {
		reader.SendDryRunPod()
	}
	return nil
}
