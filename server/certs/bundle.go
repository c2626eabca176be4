package certs

import (
	"crypto/x509"
	"encoding/pem"
)

// ParseBundle returns the certificates of a caBundle in order, as the API server reads it.
// It skips what it cannot read, so that one damaged entry does not cost the others.
func ParseBundle(bundle []byte) []*x509.Certificate {
	var certificates []*x509.Certificate
	for {
		block, rest := pem.Decode(bundle)
		if block == nil {
			return certificates
		}
		bundle = rest

		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err == nil {
			certificates = append(certificates, certificate)
		}
	}
}
