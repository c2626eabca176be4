package doctor

import (
	"crypto/x509"
	"math"
	"strconv"
	"time"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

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
