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

// Validity is a lifetime, counted from now.
type Validity struct{ From, Until time.Duration }

// Year began an hour ago.
var Year = Validity{-time.Hour, 365 * 24 * time.Hour}

// NewCA makes a self-signed CA.
func NewCA(name string, v Validity) Certificate {
	return sign(&x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, KeyUsage: x509.KeyUsageCertSign}, v, nil)
}

// Issue makes a certificate for a server or a client of that name.
func (c Certificate) Issue(host string, v Validity, onlyFor ...x509.ExtKeyUsage) Certificate {
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: host}, DNSNames: []string{host}, ExtKeyUsage: onlyFor}
	if ip := net.ParseIP(host); ip != nil {
		leaf.DNSNames, leaf.IPAddresses = nil, []net.IP{ip}
	}
	return sign(leaf, v, &c)
}

func sign(template *x509.Certificate, v Validity, parent *Certificate) Certificate {
	template.NotBefore, template.NotAfter, template.BasicConstraintsValid = time.Now().Add(v.From), time.Now().Add(v.Until), true
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if parent == nil {
		parent = &Certificate{template, key}
	}
	return Certificate{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, parent.Certificate, key.Public(), parent.key)))), key}
}

// must is for steps that fail only when the code here is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// PEM is the certificate.
func (c Certificate) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})
}

// KeyPEM is its key.
func (c Certificate) KeyPEM() []byte { return must(keyutil.MarshalPrivateKeyToPEM(c.key)) }

// TLS is both, for a Go server or client.
func (c Certificate) TLS() tls.Certificate {
	return tls.Certificate{Certificate: [][]byte{c.Raw}, PrivateKey: c.key}
}
