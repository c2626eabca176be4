package checks

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

var servingCertificateCheck = Check{
	Title: "the API server trusts what each replica serves",
	needs: []snapshot.Source{snapshot.SourceConfigurations, snapshot.SourceServices},
	run:   checkServingCertificates,
}

// checkServingCertificates finds the served certificates that the API server rejects, or soon will:
// those that caBundle does not verify, that have the wrong name, or that expire.
func checkServingCertificates(in *input) finding.List {
	var found finding.List
	for _, w := range in.Webhooks {
		for _, served := range w.Certificates.Chains {
			found.Add(trustFindings(in, w, served)...)
			found.Add(hostnameFindings(w, served)...)
			found.Add(expiryFindings(in, w, served)...)
		}
		found.Add(authorityFindings(w)...)
		if len(w.Certificates.Gaps) > 0 {
			found.Add(finding.Finding{
				Code:     finding.ServingUnchecked,
				Severity: finding.Skipped,
				Subject:  w.Subject,
				Message:  strings.Join(w.Certificates.Gaps, "; "),
				Fix: "run this with its server up, where its URL can be reached, " +
					"or as a user who may port-forward",
			})
		}
	}
	return found
}

// trustFindings reports a chain that caBundle does not verify.
func trustFindings(in *input, w *snapshot.Webhook, served snapshot.ServedChain) finding.List {
	if usesSystemRoots(w) {
		return systemTrustFindings(w, served)
	}
	valid := validCAs(w.Bundle(), in.Now)
	if len(valid) == 0 {
		return nil // checkCABundles reports this.
	}

	leaf := served.Chain[0]
	signer := findSigner(served.Chain, valid)
	if signer == nil {
		return finding.List{{
			Code:     finding.BundleStale,
			Severity: severityIfBroken(w),
			Subject:  w.Subject,
			Message: fmt.Sprintf("its caBundle does not verify the certificate from %q (evidence: %s)",
				webhooks.CommonName(leaf.Issuer), served.From),
			Fix: unknownSignerFix(w, served, valid),
		}}
	}
	if !isValidAt(leaf, in.Now) {
		return nil // expiryFindings reports this.
	}

	// The right signer is not enough: key usage, constraints and intermediates count too.
	if err := verifyChain(served.Chain, valid, in.Now); err != nil {
		return finding.List{{
			Code:     finding.BundleStale,
			Severity: severityIfBroken(w),
			Subject:  w.Subject,
			Message:  fmt.Sprintf("its caBundle does not verify the certificate: %v (evidence: %s)", err, served.From),
			Fix:      "issue a certificate for server authentication, under a valid chain",
		}}
	}
	return nil
}

// systemTrustFindings reports a chain that this machine does not trust. That is only a warning,
// because the API server's machine may have other roots.
func systemTrustFindings(w *snapshot.Webhook, served snapshot.ServedChain) finding.List {
	leaf := served.Chain[0]
	// Verifying at a time within the leaf's life keeps an expired leaf from being reported twice.
	if err := verifyChain(served.Chain, nil, leaf.NotAfter); err == nil {
		return nil
	}
	return finding.List{{
		Code:     finding.BundleStale,
		Severity: finding.Warning,
		Subject:  w.Subject,
		Message: fmt.Sprintf("it has no caBundle, and %q is not a CA that this machine trusts (evidence: %s)",
			webhooks.CommonName(leaf.Issuer), served.From),
		Fix: restoreBundleFix(w),
	}}
}

// unknownSignerFix blames the replica if another one is trusted, and caBundle otherwise.
func unknownSignerFix(w *snapshot.Webhook, served snapshot.ServedChain, valid []*x509.Certificate) string {
	for _, other := range w.Certificates.Chains {
		signer := findSigner(other.Chain, valid)
		if signer != nil {
			return fmt.Sprintf("its other replicas are trusted, so replace this one: kubectl -n %s delete pod %s",
				w.Backend.Service.Namespace, served.Pod)
		}
	}
	return restoreBundleFix(w)
}

func hostnameFindings(w *snapshot.Webhook, served snapshot.ServedChain) finding.List {
	err := served.Chain[0].VerifyHostname(w.Host())
	if err == nil {
		return nil
	}
	return finding.List{{
		Code:     finding.ServingNameMismatch,
		Severity: severityIfBroken(w),
		Subject:  w.Subject,
		Message:  fmt.Sprintf("%s (evidence: %s)", strings.TrimPrefix(err.Error(), "x509: "), served.From),
		Fix:      "issue a certificate with " + w.Host() + " among its subject alternative names",
	}}
}

func expiryFindings(in *input, w *snapshot.Webhook, served snapshot.ServedChain) finding.List {
	leaf := served.Chain[0]
	f := finding.Finding{
		Subject: w.Subject,
		Message: fmt.Sprintf("its certificate %s (evidence: %s)", describeValidity(leaf, in.Now), served.From),
		Fix:     "renew it, and restart the server if it does not reload",
	}
	switch {
	case !isValidAt(leaf, in.Now):
		f.Code = finding.ServingExpired
		f.Severity = severityIfBroken(w)
	case in.expiresSoon(leaf):
		f.Code = finding.ServingExpiring
		f.Severity = warningIf(!isNeverCalled(w))
	default:
		return nil
	}
	return finding.List{f}
}

// authorityFindings covers a webhook whose chain is unknown, by looking for its current CA in caBundle.
func authorityFindings(w *snapshot.Webhook) finding.List {
	ca := w.Certificates.Authority
	bundle := w.Bundle()
	if ca == nil || len(bundle) == 0 || slices.ContainsFunc(bundle, ca.Equal) {
		return nil
	}
	return finding.List{{
		Code:     finding.BundleStale,
		Severity: severityIfBroken(w),
		Subject:  w.Subject,
		Message: fmt.Sprintf("its caBundle lacks the current CA %q (evidence: %s)",
			webhooks.CommonName(ca.Subject), w.Certificates.AuthorityFrom),
		Fix: restoreBundleFix(w),
	}}
}
