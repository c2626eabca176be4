package cmd

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

// days is a duration that may also be written as 30d.
type days time.Duration

const day = 24 * time.Hour

func (d *days) String() string { return strconv.Itoa(int(time.Duration(*d)/day)) + "d" }
func (d *days) Type() string   { return "duration" }

func (d *days) Set(text string) error {
	parsed, err := time.ParseDuration(text)
	if count, notDays := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); notDays == nil {
		parsed, err = time.Duration(count)*day, nil
	}
	if err != nil || parsed < 0 {
		return errors.New("write it like 30d or 12h")
	}
	*d = days(parsed)
	return nil
}

func (a *app) addCheckOptions(c *cobra.Command) *checks.Options {
	options := &checks.Options{WarnWithin: 30 * day, Version: a.version}
	c.Flags().Var((*days)(&options.WarnWithin), "warn-within", "warn of a certificate that expires within this time")
	return options
}

func (a *app) certs() *cobra.Command {
	c := &cobra.Command{
		Use:   "certs",
		Short: "Check the caBundle and certificate of every webhook",
		Long: "Check every webhook's caBundle against what its replicas serve, by a TLS handshake through a\n" +
			"port-forward or with its URL. Failing that, the certificate is read from its Secret.",
		Example:           "  helm kagenti certs\n  helm kagenti certs --warn-within 60d --fail-on warning -o json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	options, out := a.addCheckOptions(c), addOutput(c, reportFormats...)
	c.RunE = func(c *cobra.Command, _ []string) error {
		s, target, err := a.readCluster(c.Context(), func(r *snapshot.Reader) error {
			r.ReadWebhooks()
			r.ReadBackends()
			r.ReadCertificates()
			return nil
		})
		if err != nil {
			return err
		}
		r := &report.Report{Target: target + countWebhooks(s)}
		r.AddCertificates(s)
		return a.finish(out, r, s.Problems, checks.Run(s, *options, checks.Certs))
	}
	return c
}

func countWebhooks(s *snapshot.Snapshot) string {
	if s.Unread[snapshot.SourceConfigurations] != nil {
		return ""
	}
	return ": " + report.Count(len(s.Webhooks), "webhook")
}
