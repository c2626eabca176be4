package serving

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"time"

	"github.com/kagenti/kagenti-webhook/server/certs"
)

// authority is a CA that can sign.
type authority struct {
	cert *x509.Certificate
	key  crypto.Signer
}

// newAuthority creates a self-signed CA.
func newAuthority(now time.Time, lifetime time.Duration) (*authority, error) {
	template := newTemplate(now, lifetime)
	// The time in the name tells two CAs apart in a bundle, for people and for path building.
	template.Subject = pkix.Name{CommonName: "kagenti-webhook CA " + now.UTC().Format(time.RFC3339)}
	template.KeyUsage = x509.KeyUsageCertSign
	template.IsCA = true
	template.MaxPathLenZero = true

	key, err := newKey()
	if err != nil {
		return nil, err
	}
	self := &authority{cert: template, key: key}
	cert, err := self.sign(template, key.Public())
	if err != nil {
		return nil, err
	}
	return &authority{cert: cert, key: key}, nil
}

// issue signs a serving certificate that never outlives the CA.
func (a *authority) issue(hosts []string, now time.Time, lifetime time.Duration) (*tls.Certificate, error) {
	template := newTemplate(now, lifetime)
	if template.NotAfter.After(a.cert.NotAfter) {
		template.NotAfter = a.cert.NotAfter
	}
	template.Subject = pkix.Name{CommonName: "kagenti-webhook"}
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	for _, host := range hosts {
		ip := net.ParseIP(host)
		if ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}

	key, err := newKey()
	if err != nil {
		return nil, err
	}
	cert, err := a.sign(template, key.Public())
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{cert.Raw}, PrivateKey: key, Leaf: cert}, nil
}

func (a *authority) sign(template *x509.Certificate, publicKey crypto.PublicKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, publicKey, a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// createdAt is when the CA was created, by the clock of the replica that created it.
func (a *authority) createdAt() time.Time {
	return a.cert.NotBefore.Add(clockSkewAllowance(lifetimeOf(a.cert)))
}

func newKey() (crypto.Signer, error) {
	return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
}

// newTemplate returns a certificate template with only its validity set.
func newTemplate(now time.Time, lifetime time.Duration) *x509.Certificate {
	notBefore := now.Add(-clockSkewAllowance(lifetime))
	return &x509.Certificate{NotBefore: notBefore, NotAfter: notBefore.Add(lifetime), BasicConstraintsValid: true}
}

// clockSkewAllowance is how far in the past a certificate starts, for an API server whose clock is behind.
func clockSkewAllowance(lifetime time.Duration) time.Duration {
	return min(5*time.Minute, lifetime/10)
}

func lifetimeOf(cert *x509.Certificate) time.Duration {
	return cert.NotAfter.Sub(cert.NotBefore)
}

// dueForRenewal is true after two thirds of a certificate's lifetime.
func dueForRenewal(cert *x509.Certificate, now time.Time) bool {
	renewAt := cert.NotAfter.Add(-lifetimeOf(cert) / 3)
	return !now.Before(renewAt)
}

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
