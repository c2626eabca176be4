package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/validate"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
)

type validateCommand struct {
	*app
	values values.Options
	output outputOptions
}

func newValidateCommand(a *app) *cobra.Command {
	c := &validateCommand{app: a}
	cmd := &cobra.Command{
		Use:   "validate [-f FILE]... [--set KEY=VALUE]...",
		Short: "Check values, without a cluster",
		Long: "Check the chart's values, without a cluster. It applies the chart's schema and the server's own rules, " +
			"and looks for contradictions, risky settings and keys that have no effect.",
		Example: "  helm kagenti validate -f values.yaml -f production.yaml\n" +
			"  helm kagenti validate -f platform/values.yaml --values-key kagenti-webhook -o sarif\n" +
			"  helm get values kagenti-webhook -n kagenti-webhook-system -o yaml | helm kagenti validate -f -",
		Args:              rejectFileArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.run,
	}
	addValuesFlags(cmd, &c.values)
	c.output.addFlags(cmd, reportFormats...)
	return cmd
}

// rejectFileArguments is cobra.NoArgs, with a hint for someone who has left out -f.
func rejectFileArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return errors.New("validate takes its files as Helm does: -f " + args[0])
	}
	return nil
}

func (c *validateCommand) run(*cobra.Command, []string) error {
	loaded, err := values.Load(c.values, c.stdin)
	if err != nil {
		return err
	}
	result, err := validate.Values(loaded, cmp.Or(loaded.Install.Namespace, values.DefaultNamespace))
	if err != nil {
		return err
	}

	r := &valuesReport{Report: c.output.newReport(result.Findings)}
	r.Target = fmt.Sprintf("Values for %s %s", loaded.Chart.Name(), loaded.Chart.Metadata.Version)
	if len(c.values.ValueFiles) > 0 {
		r.Target += ": " + strings.Join(c.values.ValueFiles, ", ")
	}
	return cmp.Or(c.write(r, r.Report, &c.output), c.output.exitError(r.Findings))
}

// valuesReport is what validate prints.
type valuesReport struct {
	Target string `json:"target"`
	*report.Report
}

func (r *valuesReport) WriteText(p report.Printer) error {
	p.Line(report.Bold, r.Target)
	return r.Report.WriteText(p)
}
