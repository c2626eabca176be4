package testenv

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIssuedCertificatesVerify(t *testing.T) {
	const host = "webhook.example"
	ca := NewCA("trusted", Year)
	otherCA := NewCA("other", Year)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(ca.PEM()))

	tests := []struct {
		name      string
		leaf      Certificate
		dialed    string
		wantError string
	}{
		{name: "a DNS name", leaf: ca.Issue(host, Year), dialed: host},
		{name: "an IP address", leaf: ca.Issue("127.0.0.1", Year), dialed: "127.0.0.1"},
		{name: "another name", leaf: ca.Issue(host, Year), dialed: "other.example", wantError: "not other.example"},
		{name: "another CA", leaf: otherCA.Issue(host, Year), dialed: host, wantError: "unknown authority"},
		{
			name:      "expired",
			leaf:      ca.Issue(host, Validity{From: -2 * time.Hour, Until: -time.Hour}),
			dialed:    host,
			wantError: "is after",
		},
		{
			name:      "not yet valid",
			leaf:      ca.Issue(host, Validity{From: time.Hour, Until: 2 * time.Hour}),
			dialed:    host,
			wantError: "is before",
		},
		{
			name:      "for clients only",
			leaf:      ca.Issue(host, Year, x509.ExtKeyUsageClientAuth),
			dialed:    host,
			wantError: "incompatible key usage",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, err := test.leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: test.dialed})
			if test.wantError == "" {
				require.NoError(t, err)
				return
			}
			require.ErrorContains(t, err, test.wantError)
		})
	}
}

func TestOnlyNewCAMakesACA(t *testing.T) {
	ca := NewCA("root", Year)
	assert.True(t, ca.IsCA)
	assert.Equal(t, "root", ca.Issuer.CommonName)
	assert.False(t, ca.Issue("webhook.example", Year).IsCA)
}

func TestEncodingsHoldTheSameKeyPair(t *testing.T) {
	leaf := NewCA("root", Year).Issue("webhook.example", Year)
	decoded, err := tls.X509KeyPair(leaf.PEM(), leaf.KeyPEM())
	require.NoError(t, err)
	assert.Equal(t, decoded.Certificate, leaf.TLS().Certificate)
	assert.True(t, leaf.key.Equal(decoded.PrivateKey))
}
