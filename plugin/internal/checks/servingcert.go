package checks

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

var servingCertificate = Check{
	Title: "the API server trusts what each replica serves",
	needs: needs(snapshot.SourceConfigurations, snapshot.SourceServices),
	run: func(in *input, found *finding.List) {
		for _, w := range in.Webhooks {
			for _, served := range w.Certificates.Chains {
				checkTrust(in, w, served, found)
				checkLeaf(in, w, served, found)
			}
			if ca, bundle := w.Certificates.Authority, w.Bundle(); ca != nil && len(bundle) > 0 && !slices.ContainsFunc(bundle, ca.Equal) {
				found.Add(finding.Finding{
					Code:     finding.BundleStale,
					Severity: broken(w),
					Subject:  w.Subject,
					Message:  fmt.Sprintf("its caBundle lacks the current CA %q (evidence: %s)", name(ca), w.Certificates.AuthorityFrom),
					Fix:      restoreBundle(w),
				})
			}
			if len(w.Certificates.Gaps) > 0 {
				found.Add(finding.Finding{
					Code:     finding.ServingUnchecked,
					Severity: finding.Skipped,
					Subject:  w.Subject,
					Message:  strings.Join(w.Certificates.Gaps, "; "),
					Fix:      "run this with its server up, where its URL can be reached, or as a user who may port-forward",
				})
			}
		}
	},
}

// signedBy asks only who signed the chain, so that an expired or misnamed leaf is not also called stale.
func signedBy(chain []*x509.Certificate, ca *x509.Certificate) bool {
	issued := func(child, parent *x509.Certificate) bool {
		return bytes.Equal(child.RawIssuer, parent.RawSubject) && child.CheckSignatureFrom(parent) == nil
	}
	link := chain[0]
	for range chain {
		if link.Equal(ca) || issued(link, ca) {
			return true
		}
		at := slices.IndexFunc(chain, func(parent *x509.Certificate) bool { return issued(link, parent) })
		if at < 0 {
			break
		}
		link = chain[at]
	}
	return false
}

func checkTrust(in *input, w *snapshot.Webhook, served snapshot.ServedChain, found *finding.List) {
	leaf, bundle := served.Chain[0], w.Bundle()
	valid := slices.DeleteFunc(bundle, func(ca *x509.Certificate) bool { return !validAt(ca, in.Now) })
	trusts := func(s snapshot.ServedChain) bool {
		return slices.ContainsFunc(valid, func(ca *x509.Certificate) bool { return signedBy(s.Chain, ca) })
	}
	switch {
	case len(w.ClientConfig.CABundle) == 0 && w.Backend == nil:
		if verify(served.Chain, nil, leaf.NotAfter) != nil {
			// The API server's own roots may differ from this machine's.
			found.Add(finding.Finding{
				Code:     finding.BundleStale,
				Severity: finding.Warning,
				Subject:  w.Subject,
				Message:  fmt.Sprintf("it has no caBundle, and %q is not a CA that this machine trusts (evidence: %s)", webhooks.CommonName(leaf.Issuer), served.From),
				Fix:      restoreBundle(w),
			})
		}
	case len(valid) > 0 && !trusts(served):
		fix := restoreBundle(w)
		if slices.ContainsFunc(w.Certificates.Chains, trusts) {
			fix = fmt.Sprintf("its other replicas are trusted, so replace this one: kubectl -n %s delete pod %s", w.Backend.Service.Namespace, served.Pod)
		}
		found.Add(finding.Finding{
			Code:     finding.BundleStale,
			Severity: broken(w),
			Subject:  w.Subject,
			Message:  fmt.Sprintf("its caBundle does not verify the certificate from %q (evidence: %s)", webhooks.CommonName(leaf.Issuer), served.From),
			Fix:      fix,
		})
	case len(valid) > 0 && validAt(leaf, in.Now):
		// The right signer is not enough: key usage, constraints and intermediates count too.
		if err := verify(served.Chain, valid, in.Now); err != nil {
			found.Add(finding.Finding{
				Code:     finding.BundleStale,
				Severity: broken(w),
				Subject:  w.Subject,
				Message:  fmt.Sprintf("its caBundle does not verify the certificate: %v (evidence: %s)", err, served.From),
				Fix:      "issue a certificate for server authentication, under a valid chain",
			})
		}
	}
}

// verify is the API server's own check, but for the name. No roots means the system's.
func verify(chain, roots []*x509.Certificate, at time.Time) error {
	options := x509.VerifyOptions{Intermediates: x509.NewCertPool(), CurrentTime: at}
	for _, root := range roots {
		options.Roots = cmp.Or(options.Roots, x509.NewCertPool())
		options.Roots.AddCert(root)
	}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(options)
	return err
}

func checkLeaf(in *input, w *snapshot.Webhook, served snapshot.ServedChain, found *finding.List) {
	leaf := served.Chain[0]
	if err := leaf.VerifyHostname(w.Host()); err != nil {
		found.Add(finding.Finding{
			Code:     finding.ServingNameMismatch,
			Severity: broken(w),
			Subject:  w.Subject,
			Message:  fmt.Sprintf("%s (evidence: %s)", strings.TrimPrefix(err.Error(), "x509: "), served.From),
			Fix:      "issue a certificate with " + w.Host() + " among its subject alternative names",
		})
	}
	const renew = "renew it, and restart the server if it does not reload"
	switch {
	case !validAt(leaf, in.Now):
		found.Add(finding.Finding{
			Code:     finding.ServingExpired,
			Severity: broken(w),
			Subject:  w.Subject,
			Message:  fmt.Sprintf("its certificate %s (evidence: %s)", validity(leaf, in.Now), served.From),
			Fix:      renew,
		})
	case in.expiring(leaf):
		found.Add(finding.Finding{
			Code:     finding.ServingExpiring,
			Severity: warnIf(!dormant(w)),
			Subject:  w.Subject,
			Message:  fmt.Sprintf("its certificate %s (evidence: %s)", validity(leaf, in.Now), served.From),
			Fix:      renew,
		})
	}
}
