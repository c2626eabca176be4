package cmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/validate"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
)

func addValues(c *cobra.Command) *values.Options {
	o, flags := new(values.Options), c.Flags()
	flags.StringSliceVarP(&o.ValueFiles, "values", "f", nil, "a values `FILE`, or - for standard input; later ones win")
	flags.StringArrayVar(&o.Values, "set", nil, "set `KEY=VALUE`, as in Helm")
	flags.StringArrayVar(&o.StringValues, "set-string", nil, "set `KEY=TEXT`")
	flags.StringArrayVar(&o.JSONValues, "set-json", nil, "set `KEY=JSON`")
	flags.StringArrayVar(&o.FileValues, "set-file", nil, "set `KEY=FILE` to the file's content")
	flags.StringArrayVar(&o.LiteralValues, "set-literal", nil, "set `KEY=TEXT`, with no escapes")
	flags.StringVar(&o.ChartPath, "chart", "", "use the chart at this `PATH`, not the embedded one")
	flags.StringVar(&o.Key, "values-key", "", "take the values under this dotted `KEY`, as in an umbrella chart")
	return o
}

func (a *app) validate() *cobra.Command {
	c := &cobra.Command{
		Use:   "validate [-f FILE]... [--set KEY=VALUE]...",
		Short: "Check values, without a cluster",
		Long:  "Check values against the schema and the server's own rules, and for contradictions, risks and keys with no effect.",
		Example: "  helm kagenti validate -f values.yaml -f production.yaml\n" +
			"  helm kagenti validate -f platform/values.yaml --values-key kagenti-webhook -o sarif\n" +
			"  helm get values kagenti-webhook -n kagenti-webhook-system -o yaml | helm kagenti validate -f -",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("validate takes its files as Helm does: -f " + args[0])
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	options, out := addValues(c), addOutput(c, reportFormats...)
	c.RunE = func(*cobra.Command, []string) error {
		v, err := values.Load(*options, a.stdin)
		if err != nil {
			return err
		}
		result, err := validate.Values(v, values.DefaultNamespace)
		if err != nil {
			return err
		}
		target := fmt.Sprintf("Values for %s %s", v.Chart.Name(), v.Chart.Metadata.Version)
		if len(options.ValueFiles) > 0 {
			target += ": " + strings.Join(options.ValueFiles, ", ")
		}
		return a.finish(out, &report.Report{Target: target}, nil, []finding.Section{{Findings: result.Findings}})
	}
	return c
}
