package checks

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

var caBundle = Check{
	Title: "each caBundle holds a valid CA",
	needs: needs(snapshot.SourceConfigurations),
	run: func(in *input, found *finding.List) {
		for _, w := range in.Webhooks {
			if writer, _ := w.BundleWriter(); in.Live || writer == "" && !w.BundlePending {
				checkBundle(in, w, found)
			}
		}
	},
}

func checkBundle(in *input, w *snapshot.Webhook, found *finding.List) {
	severity, bundle := broken(w), w.Bundle()
	if !in.Live {
		severity = finding.Warning // its server may yet replace it
	}
	valid := slices.DeleteFunc(slices.Clone(bundle), func(ca *x509.Certificate) bool { return !validAt(ca, in.Now) })
	switch {
	case len(w.ClientConfig.CABundle) == 0 && w.Backend == nil: // a URL may have a public certificate
	case len(w.ClientConfig.CABundle) == 0:
		found.Add(finding.Finding{
			Code:     finding.BundleMissing,
			Severity: severity,
			Subject:  w.Subject,
			Message:  fmt.Sprintf("it has no caBundle, so %s", consequence(w)),
			Fix:      restoreBundle(w),
		})
	case len(bundle) == 0:
		found.Add(finding.Finding{
			Code:     finding.BundleInvalid,
			Severity: severity,
			Subject:  w.Subject,
			Message:  fmt.Sprintf("its caBundle holds no PEM certificate, so %s", consequence(w)),
			Fix:      restoreBundle(w),
		})
	case len(valid) == 0:
		found.Add(finding.Finding{
			Code:     finding.BundleExpired,
			Severity: severity,
			Subject:  w.Subject,
			Message:  fmt.Sprintf("no CA in its caBundle is valid now (the last %s), so %s", validity(lastToExpire(bundle), in.Now), consequence(w)),
			Fix:      "issue a new CA and certificate; then " + restoreBundle(w),
		})
	default:
		if ca := decidingAuthority(w, valid); in.expiring(ca) {
			found.Add(finding.Finding{
				Code:     finding.BundleExpiring,
				Severity: warnIf(!dormant(w)),
				Subject:  w.Subject,
				Message:  fmt.Sprintf("its CA %q %s", name(ca), validity(ca, in.Now)),
				Fix:      "issue a new CA, add it to caBundle, then switch the server to it",
			})
		}
	}
}

// decidingAuthority is the CA whose expiry would end the webhook: the one in use, or its successor.
func decidingAuthority(w *snapshot.Webhook, valid []*x509.Certificate) *x509.Certificate {
	for _, served := range w.Certificates.Chains {
		if at := slices.IndexFunc(valid, func(ca *x509.Certificate) bool { return signedBy(served.Chain, ca) }); at >= 0 {
			used := valid[at]
			return lastToExpire(slices.DeleteFunc(slices.Clone(valid), func(ca *x509.Certificate) bool { return ca.NotBefore.Before(used.NotBefore) }))
		}
	}
	return lastToExpire(valid)
}

func lastToExpire(certificates []*x509.Certificate) *x509.Certificate {
	return slices.MaxFunc(certificates, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
}

func validAt(c *x509.Certificate, now time.Time) bool {
	return !now.Before(c.NotBefore) && !now.After(c.NotAfter)
}

const day = 24 * time.Hour

// expiring is quiet about a short-lived certificate until it has missed its renewal, at two thirds of its life.
func (in *input) expiring(c *x509.Certificate) bool {
	left, lifetime := c.NotAfter.Sub(in.Now), c.NotAfter.Sub(c.NotBefore)
	onSchedule := lifetime <= 91*day && left > lifetime/4
	return left < in.WarnWithin && !onSchedule
}

func validity(c *x509.Certificate, now time.Time) string {
	const layout = "2006-01-02 15:04 MST"
	switch {
	case now.Before(c.NotBefore):
		return "starts on " + c.NotBefore.UTC().Format(layout)
	case now.After(c.NotAfter):
		return "expired on " + c.NotAfter.UTC().Format(layout)
	}
	return "expires on " + c.NotAfter.UTC().Format(layout)
}

func name(c *x509.Certificate) string { return webhooks.CommonName(c.Subject) }

func restoreBundle(w *snapshot.Webhook) string {
	switch annotation, source := w.BundleWriter(); annotation {
	case "":
		return fmt.Sprintf(`put its server's CA, here ca.crt, in caBundle: kubectl patch %s %s -p '{"webhooks":[{"name":"%s","clientConfig":{"caBundle":"'"$(base64 <ca.crt | tr -d '\n')"'"}}]}'`,
			w.Configuration.GetKind(), w.Configuration.GetName(), w.Name)
	case webhooks.FromBuiltInCA:
		return "get a kagenti-webhook server running with its RBAC, since it writes caBundle itself"
	default:
		return fmt.Sprintf("check the controller that acts on annotation %s (%s), since it writes caBundle", annotation, source)
	}
}
