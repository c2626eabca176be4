package checks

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

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

// hostA is the name that the certificate of mutating("a") must have.
const hostA = "server.a.svc"

// testCertificate is a certificate with its key, so that it can issue others.
type testCertificate struct {
	*x509.Certificate
	key *ecdsa.PrivateKey
}

// certificateSpec describes a certificate. Its validity is in days from now.
type certificateSpec struct {
	name string
	// issuer is nil for a root.
	issuer     *testCertificate
	from       int
	until      int
	isCA       bool
	clientOnly bool
}

func newCertificate(t *testing.T, spec certificateSpec) *testCertificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: spec.name},
		NotBefore:             now.AddDate(0, 0, spec.from),
		NotAfter:              now.AddDate(0, 0, spec.until),
		IsCA:                  spec.isCA,
		BasicConstraintsValid: true,
	}
	if !spec.isCA {
		template.DNSNames = []string{spec.name}
	}
	if spec.clientOnly {
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	}
	issuer := cmp.Or(spec.issuer, &testCertificate{Certificate: template, key: key})
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Certificate, key.Public(), issuer.key)
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return &testCertificate{Certificate: certificate, key: key}
}

func newCA(t *testing.T, name string, from, until int) *testCertificate {
	return newCertificate(t, certificateSpec{name: name, from: from, until: until, isCA: true})
}

// newLeaf returns a certificate for hostA.
func newLeaf(t *testing.T, issuer *testCertificate, from, until int) *testCertificate {
	return newCertificate(t, certificateSpec{name: hostA, issuer: issuer, from: from, until: until})
}

// trusting sets the caBundle of the first webhook.
func trusting(cas ...*testCertificate) option {
	var bundle []byte
	for _, ca := range cas {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw})...)
	}
	return rawBundle(string(bundle))
}

func rawBundle(bundle string) option {
	return edit(func(s *cluster.Snapshot) {
		w := s.Webhooks[0]
		encoded := base64.StdEncoding.EncodeToString([]byte(bundle))
		w.ClientConfig.CABundle, w.BundleIsPlaceholder = webhooks.DecodeBundle(encoded)
	})
}

// serving records that a Pod of the first webhook presented the chain.
func serving(pod string, chain ...*testCertificate) option {
	served := cluster.ServedChain{From: "handshake with Pod " + pod, Pod: pod}
	for _, certificate := range chain {
		served.Chain = append(served.Chain, certificate.Certificate)
	}
	return edit(func(s *cluster.Snapshot) {
		certificates := &s.Webhooks[0].Certificates
		certificates.Chains = append(certificates.Chains, served)
	})
}

func TestExpiresSoon(t *testing.T) {
	tests := []struct {
		name  string
		from  int
		until int
		want  bool
	}{
		{name: "long-lived, far from its expiry", from: -300, until: 31, want: false},
		{name: "long-lived, near its expiry", from: -300, until: 29, want: true},
		{name: "short-lived, just past its renewal", from: -62, until: 28, want: false},
		{name: "short-lived, in the last quarter of its life", from: -70, until: 20, want: true},
	}
	in := newInput(agents.New(newSnapshot(t), ""), warnWithin)
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			ca := newCA(t, "ca", test.from, test.until)
			assert.Equal(t, test.want, in.expiresSoon(ca.Certificate))
		})
	}
}
