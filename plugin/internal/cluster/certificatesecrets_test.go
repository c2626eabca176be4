package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

// certificatePEM returns a self-signed certificate for the host, or a CA with no names if the host is empty.
func certificatePEM(t *testing.T, host string) []byte {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	certificate := &x509.Certificate{IsCA: host == "", BasicConstraintsValid: true, DNSNames: strings.Fields(host)}
	der, err := x509.CreateCertificate(rand.Reader, certificate, certificate, key.Public(), key)
	require.NoError(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func TestReadCertificatesFromSecrets(t *testing.T) {
	const noPod = "no Pod is ready for a TLS handshake"
	const noSecret = "no Secret is known to hold its certificate"
	right := secretData("tls.crt", certificatePEM(t, "server.hooks.svc"))
	wrong := secretData("cert.pem", certificatePEM(t, "other.example"))
	secret := func(name, data string) string { return object("v1", "Secret", "namespace: hooks, name: "+name, data) }
	mountsAAndB := object("apps/v1", "Deployment", "namespace: hooks, name: server",
		`spec: {template: {metadata: {labels: {app: server}}, spec: {containers: [{name: server}],
		volumes: [{secret: {secretName: a}}, {projected: {sources: [{secret: {name: b}}]}}]}}}`)

	tests := []struct {
		name              string
		annotation        string
		objects           []string
		forbidden         []string
		wantChainFrom     []string
		wantAuthorityFrom string
		wantGaps          []string
	}{
		{
			name:          "the mounted Secret with the right name",
			objects:       []string{mountsAAndB, secret("a", wrong), secret("b", right)},
			wantChainFrom: []string{"Secret hooks/b"},
		},
		{
			name:          "the only certificate, even with the wrong name",
			annotation:    webhooks.FromSecret + ": hooks/a",
			objects:       []string{mountsAAndB, secret("a", wrong)},
			wantChainFrom: []string{"Secret hooks/a"},
		},
		{
			name:     "two certificates with the wrong name",
			objects:  []string{mountsAAndB, secret("a", wrong), secret("b", wrong)},
			wantGaps: []string{noPod, noSecret},
		},
		{
			name:     "a root in tls.crt is not served",
			objects:  []string{mountsAAndB, secret("a", secretData("tls.crt", certificatePEM(t, "")))},
			wantGaps: []string{noPod, noSecret},
		},
		{
			name:       "the Secret that a Certificate names",
			annotation: webhooks.FromCertificate + ": hooks/serving",
			objects: []string{
				object("cert-manager.io/v1", "Certificate", "namespace: hooks, name: serving", "spec: {secretName: c}"),
				secret("c", right),
			},
			wantChainFrom: []string{"Secret hooks/c"},
		},
		{
			name:          "the Secret that names a Certificate",
			annotation:    webhooks.FromCertificate + ": hooks/serving",
			objects:       []string{secret("c, annotations: {cert-manager.io/certificate-name: serving}", right)},
			wantChainFrom: []string{"Secret hooks/c"},
		},
		{
			name:              "only the CA is stored",
			annotation:        webhooks.FromBuiltInCA + ": hooks/ca",
			objects:           []string{secret("ca", secretData("ca.crt", certificatePEM(t, "")))},
			wantAuthorityFrom: "Secret hooks/ca",
			wantGaps:          []string{noPod},
		},
		{
			name:              "the built-in CA is where the server runs, whatever the annotation says",
			annotation:        webhooks.FromBuiltInCA + ": default/ca",
			objects:           []string{secret("ca", secretData("ca.crt", certificatePEM(t, "")))},
			wantAuthorityFrom: "Secret hooks/ca",
			wantGaps:          []string{noPod},
		},
		{
			name:      "Secrets are forbidden",
			objects:   []string{mountsAAndB},
			forbidden: []string{"secrets"},
			wantGaps:  []string{noPod, "secrets is forbidden"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			configuration := webhookConfiguration("name: a, annotations: {"+test.annotation+"}", viaService)
			objects := append([]string{configuration, serverService}, test.objects...)
			reader := readCertificates(t, fakeCluster{objects: objects, forbidden: test.forbidden})

			served := reader.Webhooks[0].Certificates
			var chainFrom []string
			for _, chain := range served.Chains {
				chainFrom = append(chainFrom, chain.From)
			}
			assert.Equal(t, test.wantChainFrom, chainFrom)
			assert.Equal(t, test.wantAuthorityFrom, served.AuthorityFrom)
			assert.Equal(t, test.wantAuthorityFrom != "", served.Authority != nil)
			assert.Equal(t, test.wantGaps, served.Gaps)
		})
	}
}
