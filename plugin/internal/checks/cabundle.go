package checks

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var caBundleCheck = Check{
	Name:          "ca-bundles",
	Title:         "CA bundles",
	needs:         []cluster.Source{cluster.SourceConfigurations},
	alsoReads:     extensionSources,
	whyNoEvidence: noBundles,
	run:           byCause(checkCABundles),
}

// checkCABundles finds each caBundle that is missing, unreadable, expired or about to expire.
func checkCABundles(in *input) webhookFaults {
	var found webhookFaults
	for _, w := range in.Callees() {
		if in.needsBundle(w) {
			found.add(caBundleFaults(in, w)...)
		}
	}
	return found
}

// needsBundle reports whether the webhook's caBundle ought to hold a CA by now.
func (in *input) needsBundle(w *cluster.Webhook) bool {
	annotation, _ := w.BundleWriter()
	filledInLater := !in.Live && (annotation != "" || w.BundleIsPlaceholder)
	return !filledInLater && !usesSystemRoots(w) && !w.SkipsVerification
}

func noBundles(in *input) string {
	return unlessFound(slices.ContainsFunc(in.Callees(), in.needsBundle), "no webhook has a caBundle")
}

// usesSystemRoots reports whether the webhook has a URL and no caBundle, which is right for a public certificate.
func usesSystemRoots(w *cluster.Webhook) bool {
	return w.Backend == nil && len(w.ClientConfig.CABundle) == 0
}

func caBundleFaults(in *input, w *cluster.Webhook) webhookFaults {
	severity := severityIfBroken(w)
	if !in.Live {
		// The webhook's server may replace the bundle once it runs.
		severity = finding.Warning
	}
	if len(w.ClientConfig.CABundle) == 0 {
		return webhookFaults{{
			code:       codes.BundleMissing,
			severity:   severity,
			webhook:    w,
			cause:      "it has no caBundle",
			failsCalls: true,
			fix:        restoreBundleFix(w),
		}}
	}

	bundle := w.Bundle()
	if len(bundle) == 0 {
		return webhookFaults{{
			code:       codes.BundleInvalid,
			severity:   severity,
			webhook:    w,
			cause:      "its caBundle holds no PEM certificate",
			failsCalls: true,
			fix:        restoreBundleFix(w),
		}}
	}

	valid := validCAs(bundle, in.Now)
	if len(valid) == 0 {
		last := lastToExpire(bundle)
		fix := withPrefix("issue a new CA and certificate; then ", restoreBundleFix(w))
		if in.Now.Before(last.NotBefore) {
			fix = compareClocksFix(in, last)
		}
		return webhookFaults{{
			code:       codes.BundleExpired,
			severity:   severity,
			webhook:    w,
			cause:      "no CA in its caBundle is valid now (the last " + describeValidity(last, in.Now) + ")",
			failsCalls: true,
			fix:        fix,
		}}
	}

	ca := lastUsableCA(w, valid)
	if !in.expiresSoon(ca) {
		return nil
	}
	return webhookFaults{{
		code:     codes.BundleExpiring,
		severity: warningIf(!isNeverCalled(w)),
		webhook:  w,
		cause:    fmt.Sprintf("its CA %q %s", webhooks.CommonName(ca.Subject), describeValidity(ca, in.Now)),
		fix:      advise("issue a new CA, add it to caBundle, then switch the server to it"),
	}}
}

// lastUsableCA returns the CA whose expiry would break the webhook: the one in use, or its successor.
// A CA older than the one in use does not count, because the server will not go back to it.
func lastUsableCA(w *cluster.Webhook, valid []*x509.Certificate) *x509.Certificate {
	for _, served := range w.Certificates.Chains {
		inUse := findSigner(served.Chain, valid)
		if inUse == nil {
			continue
		}
		isOlder := func(ca *x509.Certificate) bool { return ca.NotBefore.Before(inUse.NotBefore) }
		usable := slices.DeleteFunc(slices.Clone(valid), isOlder)
		return lastToExpire(usable)
	}
	return lastToExpire(valid)
}

// restoreBundleFix says how to get the right CA into caBundle, which depends on who writes that field.
func restoreBundleFix(w *cluster.Webhook) fixFunc {
	annotation, value := w.BundleWriter()
	switch annotation {
	case "":
		return patchBundleFix
	case webhooks.FromBuiltInCA:
		return advise("get a kagenti-webhook server running with its RBAC permissions, since it writes caBundle itself")
	default:
		return advise(fmt.Sprintf("check the controller that acts on annotation %s (%s), since it writes caBundle",
			annotation, value))
	}
}

func patchBundleFix(affected []*cluster.Webhook) finding.Remedy {
	// The substitution has to stand outside the patch's quotes.
	const placeholder = `{"caBundle":""}`
	const readCA = `{"caBundle":"'"$(base64 <ca.crt | tr -d '\n')"'"}`
	remedy := finding.Remedy{Advice: "save the CA of the webhook's server as ca.crt, and put it in caBundle"}

	// A name in a file can be any text, and one that looked like the placeholder would lose its quotes.
	hasOddName := func(w *cluster.Webhook) bool { return strings.Contains(w.Configuration.GetName(), placeholder) }
	if !slices.ContainsFunc(affected, hasOddName) {
		// Without the file, the patch would erase caBundle.
		patch := strings.ReplaceAll(clientConfigCommand(affected, "caBundle", ""), placeholder, readCA)
		remedy.Command = "grep -q CERTIFICATE ca.crt && " + patch
	}
	return remedy
}

// compareClocksFix is for a certificate that is not valid yet. Renewing it would give another of the same kind.
func compareClocksFix(in *input, certificate *x509.Certificate) fixFunc {
	return advise(fmt.Sprintf("compare the clocks of its issuer, the API server and this machine: "+
		"by this machine's clock, the certificate starts in %s. Correct the wrong clock, or wait until then",
		duration.HumanDuration(certificate.NotBefore.Sub(in.Now))))
}
