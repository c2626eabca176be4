package checktest

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

func NewCA(t *testing.T, name string, from, until int) *TestCertificate {
	return NewCertificate(t, CertificateSpec{Name: name, From: from, Until: until, IsCA: true})
}

// NewLeaf returns a certificate for hostA.
func NewLeaf(t *testing.T, issuer *TestCertificate, from, until int) *TestCertificate {
	return NewCertificate(t, CertificateSpec{Name: HostA, Issuer: issuer, From: from, Until: until})
}

// Serving records that a Pod of the first webhook presented the chain.
func Serving(pod string, chain ...*TestCertificate) Option {
	served := cluster.ServedChain{From: "handshake with Pod " + pod, Pod: pod}
	for _, certificate := range chain {
		served.Chain = append(served.Chain, certificate.Certificate)
	}
	return Edit(func(s *cluster.Snapshot) {
		certificates := &s.Webhooks[0].Certificates
		certificates.Chains = append(certificates.Chains, served)
	})
}

// Trusting sets the caBundle of the first webhook.
func Trusting(cas ...*TestCertificate) Option {
	var bundle []byte
	for _, ca := range cas {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw})...)
	}
	return RawBundle(string(bundle))
}

// HostA is the name that the certificate of mutating("a") must have.
const HostA = "server.a.svc"

// TestCertificate is a certificate with its key, so that it can issue others.
type TestCertificate struct {
	*x509.Certificate
	key *ecdsa.PrivateKey
}

// CertificateSpec describes a certificate. Its validity is in days from now.
type CertificateSpec struct {
	Name string
	// Issuer is nil for a root.
	Issuer     *TestCertificate
	From       int
	Until      int
	IsCA       bool
	ClientOnly bool
}

func NewCertificate(t *testing.T, spec CertificateSpec) *TestCertificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: spec.Name},
		NotBefore:             Now.AddDate(0, 0, spec.From),
		NotAfter:              Now.AddDate(0, 0, spec.Until),
		IsCA:                  spec.IsCA,
		BasicConstraintsValid: true,
	}
	if !spec.IsCA {
		template.DNSNames = []string{spec.Name}
	}
	if spec.ClientOnly {
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	}
	issuer := cmp.Or(spec.Issuer, &TestCertificate{Certificate: template, key: key})
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Certificate, key.Public(), issuer.key)
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return &TestCertificate{Certificate: certificate, key: key}
}

func RawBundle(bundle string) Option {
	return Edit(func(s *cluster.Snapshot) {
		w := s.Webhooks[0]
		encoded := base64.StdEncoding.EncodeToString([]byte(bundle))
		w.ClientConfig.CABundle, w.BundleIsPlaceholder = webhooks.DecodeBundle(encoded)
	})
}
