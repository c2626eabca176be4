package report

import (
	"crypto/x509"
	"fmt"
	"math"
	"time"

	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

// Certificate is one row of the certs table.
type Certificate struct {
	Webhook string `json:"webhook"`
	// Evidence is "caBundle", or where a serving certificate was seen.
	Evidence string    `json:"evidence"`
	Issuer   string    `json:"issuer"`
	Expires  time.Time `json:"expires"`
	DaysLeft int       `json:"daysLeft"`
}

// AddCertificates adds each webhook's CAs and serving certificates.
func (r *Report) AddCertificates(s *snapshot.Snapshot) {
	for _, w := range s.Webhooks {
		add := func(evidence string, c *x509.Certificate) {
			daysLeft := int(math.Floor(c.NotAfter.Sub(s.Now).Hours() / 24))
			r.Certificates = append(r.Certificates, Certificate{w.ID(), evidence, webhooks.CommonName(c.Issuer), c.NotAfter.UTC(), daysLeft})
		}
		for _, ca := range w.Bundle() {
			add("caBundle", ca)
		}
		for _, served := range w.Certificates.Chains {
			add(served.From, served.Chain[0])
		}
	}
}

func (r *Report) printCertificates(p Printer) {
	if len(r.Certificates) == 0 {
		return
	}
	rows := [][]string{{"WEBHOOK", "EVIDENCE", "ISSUER", "EXPIRES", "DAYS LEFT"}}
	for i, c := range r.Certificates {
		if i > 0 && r.Certificates[i-1].Webhook == c.Webhook {
			c.Webhook = ""
		}
		rows = append(rows, []string{c.Webhook, c.Evidence, c.Issuer, c.Expires.Format(time.DateOnly), fmt.Sprint(c.DaysLeft)})
	}
	p.Linef(Plain, "")
	p.Table("", rows)
}
