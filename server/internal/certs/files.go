package certs

import (
	"crypto/tls"
	"fmt"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
)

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
