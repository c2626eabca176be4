package cmd

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/doctor"
)

// checksCommand is what doctor, audit and certs share.
type checksCommand struct {
	*app
	options doctor.Options
	output  outputOptions
}

func (c *checksCommand) addFlags(cmd *cobra.Command) {
	c.options.Version = c.version
	c.options.WarnWithin = 30 * day
	cmd.Flags().Var((*daysFlag)(&c.options.WarnWithin), "warn-within", "warn of a certificate that expires within this time")
	cmd.PreRun = func(*cobra.Command, []string) { c.options.Ignore = c.output.ignore }
	c.output.addFlags(cmd, formatText, formatJSON, formatMarkdown, formatSARIF, formatGitHub)
}

// checkFunc is one of the commands of package doctor.
type checkFunc func(context.Context, *cluster.Client, doctor.Options) (*doctor.Report, error)

func (c *checksCommand) check(ctx context.Context, check checkFunc) (*doctor.Report, error) {
	return inCluster(ctx, c.app, func(ctx context.Context, client *cluster.Client) (*doctor.Report, error) {
		return check(ctx, client, c.options)
	})
}

func (c *checksCommand) checkAndPrint(ctx context.Context, check checkFunc) error {
	r, err := c.check(ctx, check)
	if err != nil {
		return err
	}
	return c.print(r)
}

var errNothingChecked = errors.New("nothing could be checked; each skipped check says what it could not read")

// print prints the report in the chosen format, and returns the error that its result calls for.
func (c *checksCommand) print(r *doctor.Report) error {
	if err := c.write(r, r.Report, &c.output); err != nil {
		return err
	}
	if r.NothingChecked {
		return errNothingChecked
	}
	return cmp.Or(r.Fleet.FailedRead(), c.output.exitError(r.Findings))
}
