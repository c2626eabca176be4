// Package certs provides the serving certificate, from a built-in CA or from files.
package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"

	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

// Source keeps a serving certificate current.
type Source interface {
	// Start runs until the context ends.
	Start(context.Context) error
	// NeedLeaderElection is false, because every replica needs a certificate.
	NeedLeaderElection() bool
	// GetCertificate returns the current certificate, for a tls.Config.
	GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// Ready says what the first certificate is waiting for, or nil.
	Ready() error
}

// The values of the certificate label of the validity metrics.
const (
	roleServing = "serving"
	roleCA      = "ca"
)

func recordValidity(role string, cert *x509.Certificate) {
	metrics.CertificateStart.WithLabelValues(role).Set(float64(cert.NotBefore.Unix()))
	metrics.CertificateExpiry.WithLabelValues(role).Set(float64(cert.NotAfter.Unix()))
}
