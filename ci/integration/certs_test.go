package integration

import (
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const day = 24 * time.Hour

func tlsSecret(namespace, name string, leaf testenv.Certificate) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, data: {tls.crt: %s, tls.key: %s}}\n",
		namespace, name, encoded(leaf.PEM()), encoded(leaf.KeyPEM()))
}

func TestCertsFindsEachFault(t *testing.T) {
	t.Parallel()
	plane := ownPlane(t)
	ca, other := testenv.NewCA("good", testenv.Year), testenv.NewCA("other", testenv.Year)
	expired, ageing := testenv.NewCA("expired", testenv.Validity{From: -400 * day, Until: -day}), testenv.NewCA("ageing", testenv.Validity{From: -350 * day, Until: 15 * day})
	young := testenv.NewCA("short-lived", testenv.Validity{From: -day, Until: 6 * day})
	widgets := rules("example.com", "widgets")

	atURL := func(name string, leaf testenv.Certificate, bundle ...[]byte) string {
		return configuration("Validating", name, fmt.Sprintf("clientConfig: {url: '%s', caBundle: '%s'}, %s", serveWebhook(t, leaf, nil), encoded(bundle...), widgets))
	}
	behindService := func(name string, bundle []byte) string {
		return webhookServer(name, 1) + configuration("Mutating", name, fmt.Sprintf("clientConfig: {caBundle: '%s', service: {name: %s, namespace: %[2]s}}, %s", encoded(bundle), name, widgets))
	}
	good := ca.Issue("127.0.0.1", testenv.Year)
	want, manifest := map[string]string{}, ""
	for _, test := range []struct{ name, codes, manifest string }{
		{"healthy", "", atURL("healthy", good, ca.PEM())},
		{"old-beside-new", "", atURL("old-beside-new", good, expired.PEM(), ca.PEM())},
		{"on-schedule", "", atURL("on-schedule", young.Issue("127.0.0.1", testenv.Validity{From: -time.Hour, Until: day}), young.PEM())},
		{"system-roots", "warning ca-bundle-stale", atURL("system-roots", good)},
		{"invalid", "error ca-bundle-invalid", atURL("invalid", good, []byte("\n"))},
		{"expired", "error ca-bundle-expired", atURL("expired", expired.Issue("127.0.0.1", testenv.Year), expired.PEM())},
		{"expiring", "warning ca-bundle-expiring", atURL("expiring", ageing.Issue("127.0.0.1", testenv.Year), ageing.PEM())},
		{"stale", "error ca-bundle-stale", atURL("stale", good, other.PEM())},
		{"for-clients", "error ca-bundle-stale", atURL("for-clients", ca.Issue("127.0.0.1", testenv.Year, x509.ExtKeyUsageClientAuth), ca.PEM())},
		{"misnamed", "error serving-cert-name-mismatch", atURL("misnamed", ca.Issue("elsewhere", testenv.Year), ca.PEM())},
		{"lapsed", "error serving-cert-expired", atURL("lapsed", ca.Issue("127.0.0.1", testenv.Validity{From: -2 * day, Until: -day}), ca.PEM())},
		{"lapsing", "warning serving-cert-expiring", atURL("lapsing", ca.Issue("127.0.0.1", testenv.Validity{From: -9 * day, Until: day}), ca.PEM())},
		{"missing", "error ca-bundle-missing, skipped serving-cert-unchecked", behindService("missing", nil)},
		{"mounted", "error ca-bundle-stale", behindService("mounted", other.PEM()) + tlsSecret("mounted", "mounted", ca.Issue("mounted.mounted.svc", testenv.Year))},
		{"managed", "", strings.Replace(behindService("managed", ca.PEM()), "metadata: {name: managed}, webhooks", "metadata: {name: managed, annotations: {cert-manager.io/inject-ca-from: managed/c}}, webhooks", 1) +
			strings.Replace(tlsSecret("managed", "issued", ca.Issue("managed.managed.svc", testenv.Year)), "name: issued", "name: issued, annotations: {cert-manager.io/certificate-name: c}", 1)},
	} {
		if manifest += test.manifest; test.codes != "" {
			want[test.name] = test.codes
		}
	}
	_, err := plane.Apply(t.Context(), "", manifest)
	require.NoError(t, err)

	findings, output := kagenti(t, plane.Cluster, "certs")
	got := map[string]string{}
	for _, f := range findings {
		name := strings.TrimSuffix(f.Object[strings.Index(f.Object, "/")+1:], ".example.com")
		got[name] = strings.TrimPrefix(got[name]+", "+f.Severity+" "+f.Code, ", ")
	}
	assert.Equal(t, want, got)
	assert.Equal(t, 1, output.ExitCode)

	text := plane.Run(t.Context(), testenv.Helm3, "kagenti", "certs", "--warn-within", "7d").Stdout
	assert.Regexp(t, `caBundle +ageing +\S+ +14\n`, text)
	assert.Contains(t, text, "evidence: handshake with 127.0.0.1:")
	assert.Contains(t, text, "evidence: Secret mounted/mounted")
	assert.Contains(t, text, "Secret managed/issued")
	assert.NotContains(t, text, "ca-bundle-expiring")
	assert.NotContains(t, text+output.Stdout, "PRIVATE")

	shell(t, plane.Cluster, "kubectl delete validatingwebhookconfiguration for-clients")
	findings, _ = kagenti(t, plane.Cluster, "certs")
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "ca.crt"), ca.PEM(), 0o600))
	for _, code := range []string{"ca-bundle-missing", "ca-bundle-invalid", "ca-bundle-stale"} {
		for _, f := range findings.With(code) {
			shell(t, plane.Cluster, "cd "+folder+"; "+f.Command())
		}
		after, _ := kagenti(t, plane.Cluster, "certs")
		assert.Empty(t, after.With(code))
	}

	// The other fixes say to issue a certificate, which no command can do for the user.
	for name, code := range map[string]string{
		"expired": "ca-bundle-expired", "expiring": "ca-bundle-expiring",
		"misnamed": "serving-cert-name-mismatch", "lapsed": "serving-cert-expired", "lapsing": "serving-cert-expiring",
	} {
		require.Len(t, findings.With(code), 1, code)
		_, err := plane.Apply(t.Context(), "", atURL(name, good, ca.PEM()))
		require.NoError(t, err)
		after, _ := kagenti(t, plane.Cluster, "certs")
		assert.Empty(t, after.With(code))
	}
}
