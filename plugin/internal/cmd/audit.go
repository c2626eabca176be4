package cmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/kagenti/kagenti-webhook/plugin/internal/doctor"
)

func newAuditCommand(a *app) *cobra.Command {
	c := &checksCommand{app: a}
	cmd := &cobra.Command{
		Use:   "audit [FILE|DIR|-]...",
		Short: "List every webhook, and find those that can break the cluster",
		Long: "List every admission webhook in the order of its calls, and find those that can break the cluster. " +
			"It also checks conversion webhooks and aggregated APIs.\n\n" +
			"With no argument it reads the cluster. With files or folders, or - for standard input, it reads manifests.",
		Example: "  helm kagenti audit\n" +
			"  helm template istiod istio/istiod -n istio-system | helm kagenti audit -\n" +
			"  helm kagenti audit clusters/production --ignore long-timeout -o sarif",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return c.checkAndPrint(cmd.Context(), doctor.Audit)
			}
			input := c.readManifests(paths)
			return c.print(doctor.AuditAll("Manifests in "+strings.Join(paths, ", "), input.clusters, input.Problems, c.options))
		},
	}
	c.addFlags(cmd)
	return cmd
}
