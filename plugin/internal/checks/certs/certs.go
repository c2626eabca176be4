// Package certs checks the caBundle and the serving certificates of each webhook.
package certs

import (
	"bytes"
	"crypto/x509"
	"slices"
	"time"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
)

// All needs a TLS handshake with each server.
var All = checks.Group{
	Name:   "Certificates",
	Checks: []checks.Check{caBundleCheck, servingCertificateCheck},
}

// Bundles is the part of All that needs none.
var Bundles = checks.Group{
	Name:   "Certificates",
	Checks: []checks.Check{caBundleCheck},
}

const (
	day = 24 * time.Hour
	// maxShortLifetime is the longest life of a certificate that is assumed to be renewed automatically.
	maxShortLifetime = 91 * day
)

func isValidAt(certificate *x509.Certificate, now time.Time) bool {
	return !now.Before(certificate.NotBefore) && !now.After(certificate.NotAfter)
}

// validCAs returns the certificates of a bundle that are valid at that time.
func validCAs(bundle []*x509.Certificate, now time.Time) []*x509.Certificate {
	return lists.Filter(bundle, func(ca *x509.Certificate) bool { return isValidAt(ca, now) })
}

// lastToExpire needs at least one certificate.
func lastToExpire(certificates []*x509.Certificate) *x509.Certificate {
	return slices.MaxFunc(certificates, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
}

// expiresSoon reports whether a certificate deserves a warning. A short-lived one is always near its expiry,
// so it gets none until it is well past its renewal, which is due at two thirds of its life.
func expiresSoon(in *checks.Input, certificate *x509.Certificate) bool {
	remaining := certificate.NotAfter.Sub(in.Now)
	lifetime := certificate.NotAfter.Sub(certificate.NotBefore)
	onSchedule := lifetime <= maxShortLifetime && remaining > lifetime/4
	return remaining < in.WarnWithin && !onSchedule
}

// describeValidity says when a certificate starts, expired or expires.
func describeValidity(certificate *x509.Certificate, now time.Time) string {
	switch {
	case now.Before(certificate.NotBefore):
		return "starts on " + certificate.NotBefore.UTC().Format(checks.TimeLayout)
	case now.After(certificate.NotAfter):
		return "expired on " + certificate.NotAfter.UTC().Format(checks.TimeLayout)
	default:
		return "expires on " + certificate.NotAfter.UTC().Format(checks.TimeLayout)
	}
}

// isSignedBy reports whether a chain leads to the CA. It looks only at signatures,
// so that an expired or misnamed leaf is not also reported as untrusted.
func isSignedBy(chain []*x509.Certificate, ca *x509.Certificate) bool {
	current := chain[0]
	// The length of the chain bounds the walk, because a self-signed certificate is its own issuer.
	for range chain {
		if current.Equal(ca) || isIssuedBy(current, ca) {
			return true
		}
		issuer := slices.IndexFunc(chain, func(parent *x509.Certificate) bool { return isIssuedBy(current, parent) })
		if issuer < 0 {
			return false
		}
		current = chain[issuer]
	}
	return false
}

// findSigner returns the first of the CAs that the chain leads to, or nil.
func findSigner(chain, cas []*x509.Certificate) *x509.Certificate {
	for _, ca := range cas {
		if isSignedBy(chain, ca) {
			return ca
		}
	}
	return nil
}

func isIssuedBy(child, parent *x509.Certificate) bool {
	return bytes.Equal(child.RawIssuer, parent.RawSubject) && child.CheckSignatureFrom(parent) == nil
}

// verifyChain verifies a chain as the API server does, except for the host name.
// If there are no roots, it uses those of this machine.
func verifyChain(chain, roots []*x509.Certificate, now time.Time) error {
	options := x509.VerifyOptions{Intermediates: newCertPool(chain[1:]), CurrentTime: now}
	if len(roots) > 0 {
		options.Roots = newCertPool(roots)
	}
	_, err := chain[0].Verify(options)
	return err
}

func newCertPool(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}
