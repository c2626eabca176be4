// Package serving provides the serving certificate, from a built-in CA or from files.
package serving

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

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

// filePollInterval is how often the certificate's files are read.
const filePollInterval = time.Second

// fileSource serves a certificate that something else issues, such as cert-manager.
// controller-runtime's CertWatcher does the same, but links every API group.
type fileSource struct {
	dir         string
	certificate atomic.Pointer[tls.Certificate]
	// lastError keeps a lasting fault from being logged at every poll. Only Start uses it.
	lastError string
}

// NewFileSource serves tls.crt and tls.key from a directory, and reloads them when they change.
func NewFileSource(dir string) (Source, error) {
	source := &fileSource{dir: dir}
	if err := source.load(); err != nil {
		return nil, err
	}
	return source, nil
}

func (s *fileSource) load() error {
	certPath := filepath.Join(s.dir, corev1.TLSCertKey)
	keyPath := filepath.Join(s.dir, corev1.TLSPrivateKeyKey)
	certificate, err := tls.LoadX509KeyPair(certPath, keyPath)
	if err != nil {
		return fmt.Errorf("%s must hold a matching tls.crt and tls.key: %w", s.dir, err)
	}
	previous := s.certificate.Swap(&certificate)
	if previous == nil || !previous.Leaf.Equal(certificate.Leaf) {
		recordValidity(roleServing, certificate.Leaf)
		slog.Info("serving certificate loaded", "expires", certificate.Leaf.NotAfter)
	}
	return nil
}

func (s *fileSource) Start(ctx context.Context) error {
	wait.Until(s.poll, filePollInterval, ctx.Done())
	return nil
}

func (s *fileSource) poll() {
	err := s.load()
	if err == nil {
		s.lastError = ""
		return
	}
	if err.Error() != s.lastError {
		s.lastError = err.Error()
		slog.Warn("cannot reload the serving certificate; the last good one stays in use", "error", err)
	}
}

func (s *fileSource) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return s.certificate.Load(), nil
}

// Ready is always nil, because NewFileSource has already loaded a certificate.
func (*fileSource) Ready() error {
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
