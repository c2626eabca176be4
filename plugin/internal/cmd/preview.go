package cmd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	helmvalues "helm.sh/helm/v3/pkg/cli/values"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/preview"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/validate"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
)

func (a *app) preview() *cobra.Command {
	c := &cobra.Command{
		Use:   "preview [FILE|DIR|-]... [-f VALUES]...",
		Short: "Show the Pod that each workload would get, without a cluster",
		Long: "Show the Pod that each workload would get, with the AgentRuntimes and Namespaces of the same input.\n" +
			"It exits 1 when a Pod would be refused.",
		Example: "  helm kagenti preview agents/ -f values.yaml\n" +
			"  kustomize build overlays/production | helm kagenti preview - -o markdown\n" +
			"  helm kagenti preview agents/ -f values.yaml --against <(git show main:values.yaml)",
	}
	options, out := addValues(c), addOutput(c, "text", "yaml", "json", "markdown", "sarif")
	against := c.Flags().StringSlice("against", nil, "show what changes from these old `VALUES`, and which workloads need a restart")
	noDiff := c.Flags().Bool("no-diff", false, "print the summaries alone")
	namespace := c.Flags().String("release-namespace", values.DefaultNamespace, "the webhook's own `NAMESPACE`, where it injects nothing")

	c.RunE = func(_ *cobra.Command, paths []string) error {
		if len(paths) == 0 && (isTerminal(a.stdin) || len(options.ValueFiles) > 0 && options.ValueFiles[0] == manifests.Stdin) {
			return errors.New("name the manifests: a file, a folder, or - for standard input; -f is for values")
		} else if len(paths) == 0 {
			paths = []string{manifests.Stdin}
		}
		chart, err := a.renderChart(*options, *namespace)
		if err != nil {
			return err
		}
		var old *preview.Chart
		if len(*against) > 0 {
			if old, err = a.renderChart(values.Options{Options: helmvalues.Options{ValueFiles: *against}, ChartPath: options.ChartPath, Key: options.Key}, *namespace); err != nil {
				return fmt.Errorf("--against: %w", err)
			}
		}
		s := a.readManifests(paths)
		view := preview.View{Problems: slices.Concat(s.Problems, s.LikelyTypos, preview.IdleRuntimes(s)).Sorted().Without(out.ignore), Ignore: out.ignore, NoDiff: *noDiff}
		if view.Entries, err = preview.Run(s, *chart, old); err != nil {
			return err
		}
		return a.printPreview(out, &view)
	}
	return c
}

// renderChart fails on values that would not install, after printing why.
func (a *app) renderChart(options values.Options, namespace string) (*preview.Chart, error) {
	v, err := values.Load(options, a.stdin)
	if err != nil {
		return nil, err
	}
	result, err := validate.Values(v, namespace)
	if err != nil {
		return nil, err
	}
	if result.Findings.Has(finding.Error) {
		return nil, errors.Join(a.printAside(result.Findings, finding.Error), errors.New("those values would not install"))
	}
	return &preview.Chart{Injector: result.Injector, Webhooks: result.Webhooks, Enforces: result.Enforces}, nil
}

// printAside puts findings on standard error, when standard output is for something else.
func (a *app) printAside(findings finding.List, severity finding.Severity) error {
	p := report.NewPrinter(a.stderr, false)
	for _, f := range findings {
		if f.Severity.AtLeast(severity) {
			p.Finding("", f)
		}
	}
	return p.Flush()
}

func (a *app) printPreview(out *output, view *preview.View) (err error) {
	all, r := view.Problems, new(report.Report)
	for _, entry := range view.Entries {
		all = append(all, entry.Findings()...)
	}
	r.Add([]finding.Section{{Findings: all}}, out.ignore)
	switch format := out.format.value; format {
	case "text":
		err = view.WriteText(a.printer())
	case "markdown":
		err = view.WriteMarkdown(a.stdout)
	case "sarif":
		err = r.WriteSARIF(a.stdout, a.version)
	default:
		err = errors.Join(view.WriteList(a.stdout, format == "yaml"), a.printAside(r.Findings, finding.Warning))
	}
	if err != nil {
		return err
	}
	return out.verdict(r.Findings)
}
