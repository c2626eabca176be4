package certs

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

	"k8s.io/client-go/util/keyutil"

	"github.com/kagenti/kagenti-webhook/server/cabundle"
)

// authority is a CA that can sign.
type authority struct {
	cert *x509.Certificate
	key  crypto.Signer
}

func newAuthority(now time.Time, lifetime time.Duration) (*authority, error) {
	template := validFor(now, lifetime)
	// The time in the name tells two CAs apart in a bundle, for people and for path building.
	template.Subject = pkix.Name{CommonName: "kagenti-webhook CA " + now.UTC().Format(time.RFC3339)}
	template.KeyUsage = x509.KeyUsageCertSign
	template.IsCA, template.MaxPathLenZero = true, true
	cert, key, err := create(template, nil)
	return &authority{cert, key}, err
}

// issue signs a serving certificate that never outlives the CA.
func (a *authority) issue(hosts []string, now time.Time, lifetime time.Duration) (*tls.Certificate, error) {
	template := validFor(now, lifetime)
	if template.NotAfter.After(a.cert.NotAfter) {
		template.NotAfter = a.cert.NotAfter
	}
	template.Subject = pkix.Name{CommonName: "kagenti-webhook"}
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	cert, key, err := create(template, a)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{cert.Raw}, PrivateKey: key, Leaf: cert}, nil
}

// backdating starts a certificate a little in the past, for an API server whose clock is behind.
func backdating(lifetime time.Duration) time.Duration { return min(5*time.Minute, lifetime/10) }

func validFor(now time.Time, lifetime time.Duration) *x509.Certificate {
	start := now.Add(-backdating(lifetime))
	return &x509.Certificate{NotBefore: start, NotAfter: start.Add(lifetime), BasicConstraintsValid: true}
}

func create(template *x509.Certificate, parent *authority) (*x509.Certificate, crypto.Signer, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if parent == nil {
		parent = &authority{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.cert, key.Public(), parent.key)
	if err != nil {
		return nil, nil, err
	}
	cert, err := x509.ParseCertificate(der)
	return cert, key, err
}

// dueForRenewal is true after two thirds of a certificate's lifetime.
func dueForRenewal(cert *x509.Certificate, now time.Time) bool {
	return !now.Before(cert.NotAfter.Add(-cert.NotAfter.Sub(cert.NotBefore) / 3))
}

// bundle is a list of trusted certificates, the newest last.
type bundle []*x509.Certificate

// parseBundle drops repeated certificates.
func parseBundle(data []byte) (b bundle) {
	for _, cert := range cabundle.Parse(data) {
		b = b.with(cert)
	}
	return b
}

func (b bundle) has(cert *x509.Certificate) bool { return slices.ContainsFunc(b, cert.Equal) }

func (b bundle) with(cert *x509.Certificate) bundle {
	if b.has(cert) {
		return b
	}
	return append(slices.Clip(b), cert)
}

func (b bundle) within(other bundle) bundle {
	return slices.DeleteFunc(slices.Clone(b), func(cert *x509.Certificate) bool { return !other.has(cert) })
}

func (b bundle) unexpired(now time.Time) bundle {
	return slices.DeleteFunc(slices.Clone(b), func(cert *x509.Certificate) bool { return now.After(cert.NotAfter) })
}

func (b bundle) encode() (data []byte) {
	for _, cert := range b {
		data = append(data, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return data
}

// The Secret's keys: every trusted CA, and the private key of the last one.
const (
	bundleKey  = "ca.crt"
	privateKey = "ca.key"
)

// trust is the content of the CA Secret.
type trust struct {
	bundle bundle
	// newest is nil when the Secret is empty or damaged.
	newest *authority
}

func parseTrust(data map[string][]byte) trust {
	t := trust{bundle: parseBundle(data[bundleKey])}
	parsed, err := keyutil.ParsePrivateKeyPEM(data[privateKey])
	if key, ok := parsed.(*ecdsa.PrivateKey); ok && err == nil && len(t.bundle) > 0 {
		if last := t.bundle[len(t.bundle)-1]; last.IsCA && key.PublicKey.Equal(last.PublicKey) {
			t.newest = &authority{last, key}
		}
	}
	return t
}

func (t trust) secretData() (map[string][]byte, error) {
	key, err := keyutil.MarshalPrivateKeyToPEM(t.newest.key)
	return map[string][]byte{bundleKey: t.bundle.encode(), privateKey: key}, err
}
