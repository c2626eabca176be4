package serving

import (
	"crypto/x509"
	"encoding/pem"
	"slices"
	"time"

	"github.com/kagenti/kagenti-webhook/server/certs"
)

// bundle is a list of trusted certificates, the newest last. Its methods never modify it.
type bundle []*x509.Certificate

// parseBundle reads PEM certificates, and drops repeated ones.
func parseBundle(data []byte) bundle {
	var parsed bundle
	for _, cert := range certs.ParseBundle(data) {
		parsed = parsed.with(cert)
	}
	return parsed
}

func (b bundle) contains(cert *x509.Certificate) bool {
	return slices.ContainsFunc(b, cert.Equal)
}

// with returns the bundle with cert at its end, unless it is there already.
func (b bundle) with(cert *x509.Certificate) bundle {
	if b.contains(cert) {
		return b
	}
	return append(slices.Clip(b), cert)
}

func (b bundle) intersection(other bundle) bundle {
	return slices.DeleteFunc(slices.Clone(b), func(cert *x509.Certificate) bool {
		return !other.contains(cert)
	})
}

func (b bundle) unexpired(now time.Time) bundle {
	return slices.DeleteFunc(slices.Clone(b), func(cert *x509.Certificate) bool {
		return now.After(cert.NotAfter)
	})
}

func (b bundle) encodePEM() []byte {
	var data []byte
	for _, cert := range b {
		block := &pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw}
		data = append(data, pem.EncodeToMemory(block)...)
	}
	return data
}
