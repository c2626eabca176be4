package validate

import (
	"fmt"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/certs"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// checkCertificates finds values under tls and certManager that meet the schema but cannot work.
func (c *checker) checkCertificates() {
	c.checkCertificateSource()
	c.checkIssuer()
	c.checkBundle("tls.caBundle", c.settings.TLS.CABundle)
	c.checkBundle("tls.clientCA", c.settings.TLS.ClientCA)
	c.checkLifetimes()
}

// checkCertificateSource checks that the certificate has one source, and that the API server can trust it.
func (c *checker) checkCertificateSource() {
	hasOwnSecret := c.settings.TLS.ExistingSecret != ""
	hasBundle := c.settings.TLS.CABundle != ""
	// An annotation may have the bundle injected, and a server at a URL may have a public CA.
	mayBeTrusted := hasBundle || len(c.settings.Webhook.Annotations) > 0 || c.settings.Webhook.URL != ""

	switch {
	case hasOwnSecret && c.settings.CertManager.Enabled:
		c.findings.Add(finding.New(codes.CertificateConflict, c.subject("tls.existingSecret"),
			"it and certManager.enabled are two certificate sources, and the chart can use only one").
			WithFix("remove it, or set certManager.enabled to false"))
	case hasBundle && !hasOwnSecret:
		c.findings.Add(finding.New(codes.CertificateConflict, c.subject("tls.caBundle"),
			"it applies only with tls.existingSecret; other certificate sources write caBundle themselves").
			WithFix("remove it, or set tls.existingSecret"))
	case hasOwnSecret && !mayBeTrusted:
		c.findings.Add(finding.New(codes.CertificateIncomplete, c.subject("tls.existingSecret"),
			"nothing in these values tells the API server which CA to trust").
			WithSeverity(finding.Warning).
			WithFix("set tls.caBundle, or add your CA injector's annotation to webhook.annotations"))
	}
}

func (c *checker) checkIssuer() {
	certManager := c.settings.CertManager
	hasIssuer := certManager.Issuer.Create || certManager.Issuer.Name != ""
	if certManager.Enabled && !hasIssuer {
		c.findings.Add(finding.New(codes.CertificateIncomplete, c.subject("certManager.issuer.create"),
			"it is false, and no issuer is named").
			WithFix("set certManager.issuer.name"))
	}
}

// checkBundle checks that a CA bundle, if it is set, holds certificates.
func (c *checker) checkBundle(key, text string) {
	if text == "" {
		return
	}
	bundle, _ := webhooks.DecodeBundle(text)
	if _, err := cert.ParseCertsPEM(bundle); err != nil {
		c.findings.Add(finding.New(codes.BundleInvalid, c.subject(key), "it holds no certificate, as PEM or as base64 of PEM").
			WithFix("pass the CA with --set-file " + key + "=ca.crt"))
	}
}

// checkLifetimes applies the rules of whichever issues the certificates: cert-manager or the built-in CA.
func (c *checker) checkLifetimes() {
	tls := c.settings.TLS
	var lifetimes certs.Schedule
	lifetimes.CALifetime = c.parseDuration("tls.caLifetime", tls.CALifetime)
	lifetimes.LeafLifetime = c.parseDuration("tls.leafLifetime", tls.LeafLifetime)
	lifetimes.Overlap = c.parseDuration("tls.caOverlap", tls.CAOverlap)
	if tls.ExistingSecret != "" {
		return
	}

	if c.settings.CertManager.Enabled {
		c.checkCertManagerLifetimes(lifetimes.CALifetime, lifetimes.LeafLifetime)
		return
	}

	if err := lifetimes.Validate(); err != nil {
		c.findings.Add(finding.New(codes.InvalidConfig, c.subject("tls"), err.Error()).WithFix(fixServerConfig))
	}
}

// checkCertManagerLifetimes judges the CA's lifetime only if the chart renders the CA.
func (c *checker) checkCertManagerLifetimes(ca, leaf time.Duration) {
	rendersCA := c.settings.CertManager.Issuer.Create
	caTooShort := rendersCA && ca < time.Hour
	if caTooShort || leaf < time.Hour {
		c.findings.Add(finding.New(codes.InvalidConfig, c.subject("tls"),
			"cert-manager issues no certificate shorter than an hour").
			WithFix("use lifetimes of 1h or more"))
		return
	}

	// The chart's validate.yaml has the same rule, and explains it.
	leafIsUnderHalf := leaf < ca-leaf
	if !rendersCA || leafIsUnderHalf {
		return
	}
	tls := c.settings.TLS
	c.findings.Add(finding.New(codes.InvalidConfig, c.subject("tls.leafLifetime"),
		fmt.Sprintf("%s is not under half of tls.caLifetime (%s), "+
			"so the CA in caBundle could expire before cert-manager replaces it", tls.LeafLifetime, tls.CALifetime)).
		WithFix("shorten it, or lengthen tls.caLifetime"))
}

// parseDuration returns zero for a duration that is empty or invalid, and reports an invalid one.
func (c *checker) parseDuration(key, text string) time.Duration {
	if text == "" {
		return 0
	}
	duration, err := time.ParseDuration(text)
	if err != nil {
		c.findings.Add(finding.New(codes.InvalidValue, c.subject(key), err.Error()).WithFix("write it like 8760h"))
	}
	return duration
}
