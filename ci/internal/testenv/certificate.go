package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// Certificate is a certificate with its key, made for a test.
type Certificate struct {
	*x509.Certificate
	key *ecdsa.PrivateKey
}

// Validity is a certificate's lifetime, as offsets from the moment at which it is made.
type Validity struct {
	From  time.Duration
	Until time.Duration
}

// Year is a lifetime that began an hour ago and ends in a year.
var Year = Validity{From: -time.Hour, Until: 365 * 24 * time.Hour}

// NewCA makes a self-signed CA.
func NewCA(name string, validity Validity) Certificate {
	template := newTemplate(name, validity)
	template.IsCA = true
	template.KeyUsage = x509.KeyUsageCertSign

	key := newKey()
	self := Certificate{Certificate: template, key: key}
	return self.sign(template, key)
}

// Issue makes a certificate for a DNS name or an IP address.
// With no usages, both a server and a client can use it.
func (c Certificate) Issue(host string, validity Validity, usages ...x509.ExtKeyUsage) Certificate {
	template := newTemplate(host, validity)
	template.ExtKeyUsage = usages

	ip := net.ParseIP(host)
	if ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	return c.sign(template, newKey())
}

func newTemplate(commonName string, validity Validity) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: commonName},
		NotBefore:             now.Add(validity.From),
		NotAfter:              now.Add(validity.Until),
		BasicConstraintsValid: true,
	}
}

func newKey() *ecdsa.PrivateKey {
	return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
}

// sign makes a certificate for the key, with c as its issuer.
func (c Certificate) sign(template *x509.Certificate, key *ecdsa.PrivateKey) Certificate {
	der := must(x509.CreateCertificate(rand.Reader, template, c.Certificate, key.Public(), c.key))
	certificate := must(x509.ParseCertificate(der))
	return Certificate{Certificate: certificate, key: key}
}

// PEM encodes the certificate.
func (c Certificate) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})
}

// KeyPEM encodes the private key.
func (c Certificate) KeyPEM() []byte {
	return must(keyutil.MarshalPrivateKeyToPEM(c.key))
}

// TLS returns the certificate and its key for a Go server or client.
func (c Certificate) TLS() tls.Certificate {
	return tls.Certificate{Certificate: [][]byte{c.Raw}, PrivateKey: c.key}
}

// must is for steps that fail only when the code here is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
