package certs

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newCertificateDER(t *testing.T, commonName string) []byte {
	publicKey, privateKey, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: commonName}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, publicKey, privateKey)
	require.NoError(t, err)
	return der
}

func encodePEM(blockType string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}))
}

func TestParse(t *testing.T) {
	first := encodePEM("CERTIFICATE", newCertificateDER(t, "first"))
	second := encodePEM("CERTIFICATE", newCertificateDER(t, "second"))
	damaged := encodePEM("CERTIFICATE", []byte("not DER"))
	otherType := encodePEM("PUBLIC KEY", newCertificateDER(t, "other"))

	tests := []struct {
		name   string
		bundle string
		want   []string
	}{
		{name: "empty", bundle: ""},
		{name: "not PEM", bundle: "placeholder"},
		{name: "order and repeats", bundle: second + first + second, want: []string{"second", "first", "second"}},
		{name: "text between blocks", bundle: "# a\n" + first + "# b\n" + second, want: []string{"first", "second"}},
		{name: "damaged certificate", bundle: first + damaged + second, want: []string{"first", "second"}},
		{name: "block of another type", bundle: otherType + first, want: []string{"first"}},
		{name: "truncated block", bundle: first + second[:len(second)/2], want: []string{"first"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var names []string
			for _, certificate := range ParseBundle([]byte(test.bundle)) {
				names = append(names, certificate.Subject.CommonName)
			}
			assert.Equal(t, test.want, names)
		})
	}
}
