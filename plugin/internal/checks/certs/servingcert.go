package certs

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var servingCertificateCheck = checks.Check{
	Name:          "serving-certificates",
	Title:         "Serving certificates",
	Needs:         []cluster.Source{cluster.SourceConfigurations, cluster.SourceServices},
	AlsoReads:     checks.ExtensionSources,
	WhyNoEvidence: noServedCertificates,
	Run:           checks.ByCause(checkServingCertificates),
}

// checkServingCertificates finds the served certificates that the API server rejects, or soon will:
// those that caBundle does not verify, that have the wrong name, or that expire.
func checkServingCertificates(in *checks.Input) checks.Faults {
	var found checks.Faults
	for _, w := range in.Callees() {
		for _, served := range w.Certificates.Chains {
			found.Add(trustFaults(in, w, served)...)
			found.Add(hostnameFaults(w, served)...)
			found.Add(expiryFaults(in, w, served)...)
		}
		found.Add(authorityFaults(w)...)
		if len(w.Certificates.Gaps) > 0 {
			found.Add(checks.Fault{
				Code:     codes.ServingUnchecked,
				Severity: finding.Skipped,
				Webhook:  w,
				Cause:    strings.Join(w.Certificates.Gaps, "; "),
				Fix:      checks.Advise(handshakeAdvice(w)),
			})
		}
	}
	return found
}

// handshakeAdvice says what a TLS handshake with the webhook's server needs.
func handshakeAdvice(w *cluster.Webhook) string {
	switch {
	case w.Backend == nil:
		return "run this while its server is up, from a machine that can reach its URL"
	case w.Certificates.NoPodSpeaksTLS:
		return "check that the Service's targetPort is the port on which its Pods serve TLS"
	default:
		return "run this while its server is up, as a user who may port-forward"
	}
}

func noServedCertificates(in *checks.Input) string {
	wasSeen := func(w *cluster.Webhook) bool { return len(w.Certificates.Chains) > 0 }
	return checks.UnlessFound(slices.ContainsFunc(in.Callees(), wasSeen), "no certificate was seen")
}

// trustFaults reports a chain that caBundle does not verify.
func trustFaults(in *checks.Input, w *cluster.Webhook, served cluster.ServedChain) checks.Faults {
	if usesSystemRoots(w) {
		return systemTrustFaults(w, served)
	}
	valid := validCAs(w.Bundle(), in.Now)
	if len(valid) == 0 {
		return nil // checkCABundles reports this.
	}

	leaf := served.Chain[0]
	signer := findSigner(served.Chain, valid)
	if signer == nil {
		return checks.Faults{{
			Code:       codes.BundleStale,
			Severity:   checks.SeverityIfBroken(w),
			FailsCalls: true,
			Webhook:    w,
			Cause: fmt.Sprintf("its caBundle does not verify the certificate from %q (evidence: %s)",
				webhooks.CommonName(leaf.Issuer), served.From),
			Fix: unknownSignerFix(w, served, valid),
		}}
	}
	if !isValidAt(leaf, in.Now) {
		return nil // expiryFaults reports this.
	}

	// The right signer is not enough: key usage, constraints and intermediates count too.
	if err := verifyChain(served.Chain, valid, in.Now); err != nil {
		return checks.Faults{{
			Code:       codes.BundleStale,
			Severity:   checks.SeverityIfBroken(w),
			FailsCalls: true,
			Webhook:    w,
			Cause:      fmt.Sprintf("its caBundle does not verify the certificate: %v (evidence: %s)", err, served.From),
			Fix:        checks.Advise("issue a certificate for server authentication, under a valid chain"),
		}}
	}
	return nil
}

// systemTrustFaults reports a chain that this machine does not trust. That is only a warning,
// because the API server's machine may have other roots.
func systemTrustFaults(w *cluster.Webhook, served cluster.ServedChain) checks.Faults {
	leaf := served.Chain[0]
	// Verifying at a time within the leaf's life keeps an expired leaf from being reported twice.
	if err := verifyChain(served.Chain, nil, leaf.NotAfter); err == nil {
		return nil
	}
	return checks.Faults{{
		Code:     codes.BundleStale,
		Severity: finding.Warning,
		Webhook:  w,
		Cause: fmt.Sprintf("it has no caBundle, and %q is not a CA that this machine trusts (evidence: %s)",
			webhooks.CommonName(leaf.Issuer), served.From),
		Fix: RestoreBundleFix(w),
	}}
}

// unknownSignerFix blames the replica if another one is trusted, and caBundle otherwise.
func unknownSignerFix(w *cluster.Webhook, served cluster.ServedChain, valid []*x509.Certificate) checks.FixFunc {
	for _, other := range w.Certificates.Chains {
		signer := findSigner(other.Chain, valid)
		if signer != nil {
			deletePod := finding.Kubectl(w.Backend.Service.Namespace, "delete", "pod", served.Pod)
			return checks.AdviseCommand("the other replicas serve a trusted certificate, so replace this Pod", deletePod)
		}
	}
	return RestoreBundleFix(w)
}

func hostnameFaults(w *cluster.Webhook, served cluster.ServedChain) checks.Faults {
	err := served.Chain[0].VerifyHostname(w.Host())
	if err == nil {
		return nil
	}
	return checks.Faults{{
		Code:       codes.ServingNameMismatch,
		Severity:   checks.SeverityIfBroken(w),
		FailsCalls: true,
		Webhook:    w,
		Cause:      fmt.Sprintf("%s (evidence: %s)", strings.TrimPrefix(err.Error(), "x509: "), served.From),
		Fix:        checks.Advise("issue a certificate with " + w.Host() + " among its subject alternative names"),
	}}
}

func expiryFaults(in *checks.Input, w *cluster.Webhook, served cluster.ServedChain) checks.Faults {
	leaf := served.Chain[0]
	f := checks.Fault{
		Webhook: w,
		Cause:   fmt.Sprintf("its certificate %s (evidence: %s)", describeValidity(leaf, in.Now), served.From),
		Fix:     checks.Advise("renew the certificate, and restart the server if it does not reload certificates"),
	}
	switch {
	case !isValidAt(leaf, in.Now):
		f.Code = codes.ServingExpired
		f.Severity = checks.SeverityIfBroken(w)
		f.FailsCalls = true
		if in.Now.Before(leaf.NotBefore) {
			f.Fix = compareClocksFix(in, leaf)
		}
	case expiresSoon(in, leaf):
		f.Code = codes.ServingExpiring
		f.Severity = checks.WarningIf(!checks.IsNeverCalled(w))
	default:
		return nil
	}
	return checks.Faults{f}
}

// authorityFaults covers a webhook whose chain is unknown, by looking for its current CA in caBundle.
func authorityFaults(w *cluster.Webhook) checks.Faults {
	ca := w.Certificates.Authority
	bundle := w.Bundle()
	if ca == nil || len(bundle) == 0 || slices.ContainsFunc(bundle, ca.Equal) {
		return nil
	}
	return checks.Faults{{
		Code:       codes.BundleStale,
		Severity:   checks.SeverityIfBroken(w),
		FailsCalls: true,
		Webhook:    w,
		Cause: fmt.Sprintf("its caBundle lacks the current CA %q (evidence: %s)",
			webhooks.CommonName(ca.Subject), w.Certificates.AuthorityFrom),
		Fix: RestoreBundleFix(w),
	}}
}
