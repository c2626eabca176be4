package doctor

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

func selfSigned(t *testing.T, name string, notAfter time.Time) *x509.Certificate {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: notAfter}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return certificate
}

func TestCertificateTable(t *testing.T) {
	s := twoWebhooks(t)
	s.Now = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)
	ca := selfSigned(t, "root", s.Now.Add(36*time.Hour))
	expired := selfSigned(t, "old", s.Now.Add(-time.Hour))
	webhook := s.Webhooks[0]
	webhook.ClientConfig.CABundle = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw})
	served := cluster.ServedChain{From: "Secret x/tls", Chain: []*x509.Certificate{expired, ca}}
	webhook.Certificates.Chains = []cluster.ServedChain{served}

	r := &Report{Target: "Target", Report: new(report.Report)}
	r.addCertificates(s)

	assert.Equal(t, `Target

WEBHOOK           EVIDENCE      ISSUER  EXPIRES     DAYS LEFT
b/inject.example  caBundle      root    2030-01-03  1
b/inject.example  Secret x/tls  old     2030-01-01  -1

0 errors, 0 warnings, 0 info, 0 skipped
`, textOf(t, r))
}
