package doctor

import (
	"crypto/x509"
	"math"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

// Report is everything that doctor, audit or certs prints. Its fields are the JSON output.
type Report struct {
	// Target says what was checked: a cluster or manifests.
	Target string `json:"target"`
	// Notes say what the command cannot see, whatever the user's rights.
	Notes              []string         `json:"notes,omitempty"`
	Policies           []cluster.Policy `json:"policies,omitempty"`
	Webhooks           []Webhook        `json:"webhooks,omitempty"`
	ConversionWebhooks []Extension      `json:"conversionWebhooks,omitempty"`
	APIServices        []Extension      `json:"apiServices,omitempty"`
	Certificates       []Certificate    `json:"certificates,omitempty"`
	*report.Report

	Fleet *agents.Fleet `json:"-"`
	// NothingChecked is true when the cluster gave no check what it needs.
	NothingChecked bool `json:"-"`
	command        string
}

// newReport puts the snapshot's problems, if it has any, ahead of the results of the checks.
func (o Options) newReport(command, target string, fleet *agents.Fleet, sections []finding.Section) *Report {
	r := &Report{Target: target, Notes: notesOn(fleet.Snapshot), Fleet: fleet, command: command}
	r.NothingChecked = len(fleet.Unread) > 0 && finding.NothingCouldBeChecked(sections)
	if len(fleet.Problems) > 0 {
		input := finding.Section{Name: "input", Group: "Input", Title: "Objects in the input", Findings: fleet.Problems}
		sections = slices.Insert(sections, 0, input)
	}
	r.Report = report.New(sections, o.Ignore)
	return r
}

// WriteText prints the target, any webhooks and certificates, the findings and one summary line.
func (r *Report) WriteText(p report.Printer) error {
	p.Line(report.Bold, r.Target)
	for _, note := range r.Notes {
		p.Labelled(report.Plain, "Note: ", note)
	}
	r.printPolicies(p)
	r.printWebhooks(p)
	r.printExtensions(p)
	r.printCertificates(p)
	return r.Report.WriteText(p)
}

// webhooksFromFilesSince is the version from which an API server can load webhooks from its own files.
var webhooksFromFilesSince = version.MajorMinor(1, 37)

func notesOn(s *cluster.Snapshot) []string {
	serverVersion, err := version.ParseGeneric(s.ServerVersion)
	if err != nil || serverVersion.LessThan(webhooksFromFilesSince) {
		return nil
	}
	return []string{"this API server may also load webhooks and policies from its own files. " +
		"The API does not show those, so they are neither listed nor checked here"}
}

// withWebhookCount adds the number of webhooks to a report's target, unless they could not be read.
func withWebhookCount(target string, s *cluster.Snapshot) string {
	if s.Unread[cluster.SourceConfigurations] != nil {
		return target
	}
	target += ": " + report.Count(len(s.Webhooks), "webhook")

	conversions := 0
	for _, w := range s.Extensions {
		if w.IsConversion() {
			conversions++
		}
	}
	if conversions > 0 {
		target += ", " + report.Count(conversions, "conversion webhook")
	}
	if apis := len(s.Extensions) - conversions; apis > 0 {
		target += ", " + report.Count(apis, "aggregated API")
	}
	return target
}

// Certificate is one row of the table that certs prints.
type Certificate struct {
	Webhook string `json:"webhook"`
	// Source is "caBundle", or where a serving certificate was seen.
	Source  string    `json:"evidence"`
	Issuer  string    `json:"issuer"`
	Expires time.Time `json:"expires"`
	// DaysLeft is rounded down, so it is negative from the moment of expiry.
	DaysLeft int `json:"daysLeft"`
}

// addCertificates adds each webhook's CAs and serving certificates.
func (r *Report) addCertificates(s *cluster.Snapshot) {
	for _, webhook := range s.Callees() {
		for _, ca := range webhook.Bundle() {
			r.addCertificate(webhook.ID(), "caBundle", ca, s.Now)
		}
		for _, served := range webhook.Certificates.Chains {
			leaf := served.Chain[0]
			r.addCertificate(webhook.ID(), served.From, leaf, s.Now)
		}
	}
}

func (r *Report) addCertificate(webhook, source string, certificate *x509.Certificate, now time.Time) {
	daysLeft := certificate.NotAfter.Sub(now).Hours() / 24
	r.Certificates = append(r.Certificates, Certificate{
		Webhook:  webhook,
		Source:   source,
		Issuer:   webhooks.CommonName(certificate.Issuer),
		Expires:  certificate.NotAfter.UTC(),
		DaysLeft: int(math.Floor(daysLeft)),
	})
}

func (r *Report) printCertificates(p report.Printer) {
	if len(r.Certificates) == 0 {
		return
	}
	const webhookColumn = 0
	p.Newline()
	p.Table(report.Table{
		Header:     []string{"WEBHOOK", "EVIDENCE", "ISSUER", "EXPIRES", "DAYS LEFT"},
		Rows:       r.certificateRows(),
		GroupBy:    []int{webhookColumn},
		GroupTitle: func(row []string) string { return row[webhookColumn] },
	})
}

func (r *Report) certificateRows() [][]string {
	var rows [][]string
	for _, certificate := range r.Certificates {
		rows = append(rows, []string{
			certificate.Webhook,
			certificate.Source,
			certificate.Issuer,
			certificate.Expires.Format(time.DateOnly),
			strconv.Itoa(certificate.DaysLeft),
		})
	}
	return rows
}
