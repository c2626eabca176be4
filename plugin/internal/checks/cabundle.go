package checks

import (
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

var caBundleCheck = Check{
	Title: "each caBundle holds a valid CA",
	needs: []snapshot.Source{snapshot.SourceConfigurations},
	run:   checkCABundles,
}

// checkCABundles finds each caBundle that is missing, unreadable, expired or about to expire.
func checkCABundles(in *input) finding.List {
	var found finding.List
	for _, w := range in.Webhooks {
		annotation, _ := w.BundleWriter()
		filledInLater := !in.Live && (annotation != "" || w.BundleIsPlaceholder)
		if !filledInLater && !usesSystemRoots(w) {
			found.Add(caBundleFindings(in, w)...)
		}
	}
	return found
}

// usesSystemRoots reports whether the webhook has a URL and no caBundle, which is right for a public certificate.
func usesSystemRoots(w *snapshot.Webhook) bool {
	return w.Backend == nil && len(w.ClientConfig.CABundle) == 0
}

func caBundleFindings(in *input, w *snapshot.Webhook) finding.List {
	severity := severityIfBroken(w)
	if !in.Live {
		// The webhook's server may replace the bundle once it runs.
		severity = finding.Warning
	}
	if len(w.ClientConfig.CABundle) == 0 {
		return finding.List{{
			Code:     finding.BundleMissing,
			Severity: severity,
			Subject:  w.Subject,
			Message:  "it has no caBundle, so " + effectOfFailure(w),
			Fix:      restoreBundleFix(w),
		}}
	}

	bundle := w.Bundle()
	if len(bundle) == 0 {
		return finding.List{{
			Code:     finding.BundleInvalid,
			Severity: severity,
			Subject:  w.Subject,
			Message:  "its caBundle holds no PEM certificate, so " + effectOfFailure(w),
			Fix:      restoreBundleFix(w),
		}}
	}

	valid := validCAs(bundle, in.Now)
	if len(valid) == 0 {
		return finding.List{{
			Code:     finding.BundleExpired,
			Severity: severity,
			Subject:  w.Subject,
			Message: fmt.Sprintf("no CA in its caBundle is valid now (the last %s), so %s",
				describeValidity(lastToExpire(bundle), in.Now), effectOfFailure(w)),
			Fix: "issue a new CA and certificate; then " + restoreBundleFix(w),
		}}
	}

	ca := lastUsableCA(w, valid)
	if !in.expiresSoon(ca) {
		return nil
	}
	return finding.List{{
		Code:     finding.BundleExpiring,
		Severity: warningIf(!isNeverCalled(w)),
		Subject:  w.Subject,
		Message:  fmt.Sprintf("its CA %q %s", webhooks.CommonName(ca.Subject), describeValidity(ca, in.Now)),
		Fix:      "issue a new CA, add it to caBundle, then switch the server to it",
	}}
}

// lastUsableCA returns the CA whose expiry would break the webhook: the one in use, or its successor.
// A CA older than the one in use does not count, because the server will not go back to it.
func lastUsableCA(w *snapshot.Webhook, valid []*x509.Certificate) *x509.Certificate {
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
func restoreBundleFix(w *snapshot.Webhook) string {
	annotation, value := w.BundleWriter()
	switch annotation {
	case "":
		const encodeCA = `'"$(base64 <ca.crt | tr -d '\n')"'`
		patch := fmt.Sprintf(`{"webhooks":[{"name":"%s","clientConfig":{"caBundle":"%s"}}]}`, w.Name, encodeCA)
		return fmt.Sprintf("put its server's CA, here ca.crt, in caBundle: kubectl patch %s %s -p '%s'",
			w.Configuration.GetKind(), w.Configuration.GetName(), patch)
	case webhooks.FromBuiltInCA:
		return "get a kagenti-webhook server running with its RBAC, since it writes caBundle itself"
	default:
		return fmt.Sprintf("check the controller that acts on annotation %s (%s), since it writes caBundle",
			annotation, value)
	}
}
