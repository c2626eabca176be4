package certs

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var caBundleCheck = checks.Check{
	Name:          "ca-bundles",
	Title:         "CA bundles",
	Needs:         []cluster.Source{cluster.SourceConfigurations},
	AlsoReads:     checks.ExtensionSources,
	WhyNoEvidence: noBundles,
	Run:           checks.ByCause(checkCABundles),
}

// checkCABundles finds each caBundle that is missing, unreadable, expired or about to expire.
func checkCABundles(in *checks.Input) checks.Faults {
	var found checks.Faults
	for _, w := range in.Callees() {
		if needsBundle(in, w) {
			found.Add(caBundleFaults(in, w)...)
		}
	}
	return found
}

// needsBundle reports whether the webhook's caBundle ought to hold a CA by now.
func needsBundle(in *checks.Input, w *cluster.Webhook) bool {
	annotation, _ := w.BundleWriter()
	filledInLater := !in.Live && (annotation != "" || w.BundleIsPlaceholder)
	return !filledInLater && !usesSystemRoots(w) && !w.SkipsVerification
}

func noBundles(in *checks.Input) string {
	anyNeedsOne := slices.ContainsFunc(in.Callees(), func(w *cluster.Webhook) bool { return needsBundle(in, w) })
	return checks.UnlessFound(anyNeedsOne, "no webhook has a caBundle")
}

// usesSystemRoots reports whether the webhook has a URL and no caBundle, which is right for a public certificate.
func usesSystemRoots(w *cluster.Webhook) bool {
	return w.Backend == nil && len(w.ClientConfig.CABundle) == 0
}

func caBundleFaults(in *checks.Input, w *cluster.Webhook) checks.Faults {
	severity := checks.SeverityIfBroken(w)
	if !in.Live {
		// The webhook's server may replace the bundle once it runs.
		severity = finding.Warning
	}
	if len(w.ClientConfig.CABundle) == 0 {
		return checks.Faults{{
			Code:       codes.BundleMissing,
			Severity:   severity,
			Webhook:    w,
			Cause:      "it has no caBundle",
			FailsCalls: true,
			Fix:        RestoreBundleFix(w),
		}}
	}

	bundle := w.Bundle()
	if len(bundle) == 0 {
		return checks.Faults{{
			Code:       codes.BundleInvalid,
			Severity:   severity,
			Webhook:    w,
			Cause:      "its caBundle holds no PEM certificate",
			FailsCalls: true,
			Fix:        RestoreBundleFix(w),
		}}
	}

	valid := validCAs(bundle, in.Now)
	if len(valid) == 0 {
		last := lastToExpire(bundle)
		fix := checks.WithPrefix("issue a new CA and certificate; then ", RestoreBundleFix(w))
		if in.Now.Before(last.NotBefore) {
			fix = compareClocksFix(in, last)
		}
		return checks.Faults{{
			Code:       codes.BundleExpired,
			Severity:   severity,
			Webhook:    w,
			Cause:      "no CA in its caBundle is valid now (the last " + describeValidity(last, in.Now) + ")",
			FailsCalls: true,
			Fix:        fix,
		}}
	}

	ca := lastUsableCA(w, valid)
	if !expiresSoon(in, ca) {
		return nil
	}
	return checks.Faults{{
		Code:     codes.BundleExpiring,
		Severity: checks.WarningIf(!checks.IsNeverCalled(w)),
		Webhook:  w,
		Cause:    fmt.Sprintf("its CA %q %s", webhooks.CommonName(ca.Subject), describeValidity(ca, in.Now)),
		Fix:      checks.Advise("issue a new CA, add it to caBundle, then switch the server to it"),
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

// RestoreBundleFix says how to get the right CA into caBundle, which depends on who writes that field.
func RestoreBundleFix(w *cluster.Webhook) checks.FixFunc {
	annotation, value := w.BundleWriter()
	switch annotation {
	case "":
		return patchBundleFix
	case webhooks.FromBuiltInCA:
		return checks.Advise("get a kagenti-webhook server running with its RBAC permissions, since it writes caBundle itself")
	default:
		return checks.Advise(fmt.Sprintf("check the controller that acts on annotation %s (%s), since it writes caBundle",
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
		patch := strings.ReplaceAll(checks.ClientConfigCommand(affected, "caBundle", ""), placeholder, readCA)
		remedy.Command = "grep -q CERTIFICATE ca.crt && " + patch
	}
	return remedy
}

// compareClocksFix is for a certificate that is not valid yet. Renewing it would give another of the same kind.
func compareClocksFix(in *checks.Input, certificate *x509.Certificate) checks.FixFunc {
	return checks.Advise(fmt.Sprintf("compare the clocks of its issuer, the API server and this machine: "+
		"by this machine's clock, the certificate starts in %s. Correct the wrong clock, or wait until then",
		duration.HumanDuration(certificate.NotBefore.Sub(in.Now))))
}
