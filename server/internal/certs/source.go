// Package certs provides the serving certificate, from a built-in CA or from files.
package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"path/filepath"

	"sigs.k8s.io/controller-runtime/pkg/certwatcher"

	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

// Source keeps a serving certificate current.
type Source interface {
	// Start runs until the context ends.
	Start(context.Context) error
	GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// Ready says what the first certificate is waiting for, or nil.
	Ready() error
}

type files struct{ *certwatcher.CertWatcher }

// FromFolder serves tls.crt and tls.key, and reloads them when they change.
func FromFolder(folder string) (Source, error) {
	watcher, err := certwatcher.New(filepath.Join(folder, "tls.crt"), filepath.Join(folder, "tls.key"))
	if err != nil {
		return nil, fmt.Errorf("%s must hold a matching tls.crt and tls.key: %w", folder, err)
	}
	watcher.RegisterCallback(func(cert tls.Certificate) { recordValidity("serving", cert.Leaf) })
	return files{watcher}, nil
}

func (files) Ready() error { return nil }

func recordValidity(role string, cert *x509.Certificate) {
	metrics.CertificateStart.WithLabelValues(role).Set(float64(cert.NotBefore.Unix()))
	metrics.CertificateExpiry.WithLabelValues(role).Set(float64(cert.NotAfter.Unix()))
}
