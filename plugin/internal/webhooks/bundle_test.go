package webhooks

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newCertificatePEM(t *testing.T) []byte {
	t.Helper()
	publicKey, privateKey, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "test CA"}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, publicKey, privateKey)
	require.NoError(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func TestBundle(t *testing.T) {
	certificate := newCertificatePEM(t)
	encoded := base64.StdEncoding.EncodeToString(certificate)
	tests := []struct {
		name             string
		caBundle         string
		wantCertificates int
		wantPending      bool
	}{
		{name: "base64", caBundle: encoded, wantCertificates: 1},
		{name: "wrapped base64", caBundle: encoded[:20] + "\n  " + encoded[20:], wantCertificates: 1},
		{name: "PEM", caBundle: string(certificate), wantCertificates: 1},
		{name: "damaged PEM", caBundle: "-----BEGIN CERTIFICATE-----"},
		{name: "empty", caBundle: "", wantPending: true},
		{name: "variable", caBundle: "${CA_BUNDLE}", wantPending: true},
		{name: "base64 of a newline", caBundle: "Cg==", wantPending: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			webhook := webhookWith(t, fmt.Sprintf("clientConfig: {caBundle: %q}", test.caBundle))
			assert.Len(t, webhook.Bundle(), test.wantCertificates)
			assert.Equal(t, test.wantPending, webhook.BundleIsPlaceholder)
		})
	}
}

func TestBundleWriter(t *testing.T) {
	tests := []struct {
		name           string
		annotations    map[string]string
		wantAnnotation string
		wantSource     string
	}{
		{name: "none"},
		{name: "empty value", annotations: map[string]string{FromSecret: ""}},
		{
			name:           "cert-manager",
			annotations:    map[string]string{FromCertificate: "team/certificate"},
			wantAnnotation: FromCertificate,
			wantSource:     "team/certificate",
		},
		{
			name:           "the built-in CA comes first",
			annotations:    map[string]string{FromCertificate: "team/certificate", FromBuiltInCA: "team/ca"},
			wantAnnotation: FromBuiltInCA,
			wantSource:     "team/ca",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			webhook := webhookWith(t, "")
			webhook.Configuration.SetAnnotations(test.annotations)
			annotation, source := webhook.BundleWriter()
			assert.Equal(t, test.wantAnnotation, annotation)
			assert.Equal(t, test.wantSource, source)
		})
	}
}

func TestCommonName(t *testing.T) {
	assert.Equal(t, "ca", CommonName(pkix.Name{CommonName: "ca", Organization: []string{"team"}}))
	assert.Equal(t, "O=team", CommonName(pkix.Name{Organization: []string{"team"}}))
	assert.Equal(t, "(unnamed)", CommonName(pkix.Name{}))
}
