package cmd

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kagenti/kagenti-webhook/plugin/internal/explain"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

func (a *app) explain() *cobra.Command {
	c := &cobra.Command{
		Use:               "explain KIND/NAME",
		Short:             "Say why a Pod or workload is, or is not, injected",
		Example:           "  helm kagenti explain deployment/weather-agent -n team1\n  helm kagenti explain pod/weather-agent-7d9c5-x2x4q -n team1 -o json",
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	out := addOutput(c, reportFormats...)
	release := c.Flags().String("release", "", "the install's `NAME`, when there are several")
	c.RunE = func(c *cobra.Command, args []string) error {
		kind, name, _ := strings.Cut(strings.Join(args, "/"), "/")
		if kind == "" || name == "" || strings.Contains(name, "/") {
			return errors.New("name one Pod or workload as KIND/NAME, such as deployment/weather-agent")
		}
		var subject *workloads.Workload
		s, target, err := a.readCluster(c.Context(), func(r *snapshot.Reader) (err error) {
			if subject, err = r.ReadWorkload(kind, a.helm.Namespace(), name); err != nil {
				return err
			}
			r.ReadWebhooks()
			if err := r.ReadInstall(*release, ""); err != nil {
				return err
			}
			if r.Install == nil && r.Unread[snapshot.SourceInstalls] == nil {
				return errors.New("kagenti-webhook is not installed in this cluster; helm kagenti preview works without it")
			}
			r.ReadAgents(subject.Namespace)
			return nil
		})
		if err != nil {
			return err
		}
		explanation, err := explain.Run(s, subject, a.version)
		if err != nil {
			return err
		}
		r := new(report.Report)
		r.Add([]finding.Section{{Findings: explanation.Findings}}, out.ignore)
		explanation.Target, explanation.Findings = target, r.Findings
		switch out.format.value {
		case "json":
			err = report.WriteJSON(a.stdout, explanation)
		case "sarif":
			err = r.WriteSARIF(a.stdout, a.version)
		default:
			err = explanation.WriteText(a.printer())
		}
		if err != nil {
			return err
		}
		return out.verdict(r.Findings)
	}
	return c
}
