package cmd

import (
	"github.com/spf13/cobra"

	"github.com/kagenti/kagenti-webhook/plugin/internal/doctor"
)

func newCertsCommand(a *app) *cobra.Command {
	c := &checksCommand{app: a}
	cmd := &cobra.Command{
		Use:   "certs",
		Short: "Check the caBundle and certificate of every webhook",
		Long: "Check that the API server trusts every webhook's certificate, and for how long it will. " +
			"It also checks conversion webhooks and aggregated APIs.\n\n" +
			"It compares each caBundle with the certificate that each replica shows in a TLS handshake, " +
			"through a port-forward or at the webhook's URL. If it cannot connect, it reads the certificate's Secret.",
		Example: "  helm kagenti certs\n" +
			"  helm kagenti certs --warn-within 60d --fail-on warning -o json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return c.checkAndPrint(cmd.Context(), doctor.Certs) },
	}
	c.addFlags(cmd)
	return cmd
}
