// Package cabundle reads a caBundle as the API server does.
// The server and the Helm plugin share it.
package cabundle

import (
	"crypto/x509"
	"encoding/pem"
)

// Parse returns the certificates of a PEM bundle, in order. It skips what it cannot
// read, so that one damaged entry does not cost the others.
func Parse(bundle []byte) []*x509.Certificate {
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
