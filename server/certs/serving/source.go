// Package serving provides the serving certificate, from a built-in CA or from files.
package serving

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"

	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

// Source keeps a serving certificate current.
type Source interface {
	// Start runs until the context ends.
	Start(context.Context) error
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

// fileSource serves a certificate that something else issues, such as cert-manager.
type fileSource struct {
	*certwatcher.CertWatcher
}

// NewFileSource serves tls.crt and tls.key from a directory, and reloads them when they change.
func NewFileSource(dir string) (Source, error) {
	certPath := filepath.Join(dir, corev1.TLSCertKey)
	keyPath := filepath.Join(dir, corev1.TLSPrivateKeyKey)
	watcher, err := certwatcher.New(certPath, keyPath)
	if err != nil {
		return nil, fmt.Errorf("%s must hold a matching tls.crt and tls.key: %w", dir, err)
	}
	watcher.RegisterCallback(func(cert tls.Certificate) {
		recordValidity(roleServing, cert.Leaf)
	})
	return fileSource{CertWatcher: watcher}, nil
}

// Ready is always nil, because NewFileSource has already loaded a certificate.
func (fileSource) Ready() error {
	return nil
}

// placeholderLifetime is long because the placeholder is never renewed. Nothing trusts it anyway.
const placeholderLifetime = 365 * 24 * time.Hour

// GetCertificateOrPlaceholder returns a tls.Config.GetCertificate that serves an untrusted certificate
// while the source has none. The metrics need that, because they say why a replica is not ready.
func GetCertificateOrPlaceholder(source Source) func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	placeholder := sync.OnceValues(newPlaceholder)
	return func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := source.GetCertificate(hello)
		if err != nil {
			return placeholder()
		}
		return certificate, nil
	}
}

func newPlaceholder() (*tls.Certificate, error) {
	now := time.Now()
	ca, err := newAuthority(now, placeholderLifetime)
	if err != nil {
		return nil, err
	}
	return ca.issue([]string{"placeholder.invalid"}, now, placeholderLifetime)
}
