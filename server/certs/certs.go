// Package certs holds the rules for the built-in CA's lifetimes and bundles, which the server and
// the Helm plugin both apply. The CA itself is in the package serving, which the plugin does not link.
package certs

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"time"
)

const (
	minOverlap      = time.Second
	minLeafLifetime = 6 * time.Second
	minCALifetime   = 10 * time.Second
)

// Schedule sets the lifetimes of the built-in certificates.
type Schedule struct {
	// CALifetime is how long a CA is valid. It is replaced after two thirds of that time.
	CALifetime time.Duration
	// LeafLifetime is how long a serving certificate is valid, unless its CA expires first.
	LeafLifetime time.Duration
	// Overlap is how long an old CA stays in caBundle beside its successor.
	// Replicas switch to the successor halfway, leaving the same margin on either side.
	Overlap time.Duration
}

// Validate rejects a schedule under which a certificate could expire while in use.
func (s Schedule) Validate() error {
	if s.Overlap < minOverlap {
		return errors.New("the CA overlap must be at least 1s")
	}
	if s.LeafLifetime < minLeafLifetime {
		return errors.New("the leaf lifetime must be at least 6s")
	}
	if s.CALifetime < minCALifetime || s.CALifetime < 4*s.Overlap {
		return errors.New("the CA lifetime must be at least 10s and four times the overlap, " +
			"because the overlap has to fit in the last third of that lifetime")
	}
	return nil
}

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
