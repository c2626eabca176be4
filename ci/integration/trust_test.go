package integration

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// requireTrustedCertificate checks that caBundle verifies a server's certificate, and returns the certificate.
func (r *release) requireTrustedCertificate(t require.TestingT, server *testenv.Server) *x509.Certificate {
	conn, err := tls.Dial("tcp", server.Address, &tls.Config{RootCAs: r.trustedRoots(t)})
	require.NoError(t, err)
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0]
}

// bundledCAs returns the certificates in the webhook's caBundle.
func (r *release) bundledCAs(t require.TestingT) []*x509.Certificate {
	certificates, err := cert.ParseCertsPEM(r.storedWebhook(t).ClientConfig.CABundle)
	require.NoError(t, err)
	return certificates
}

func TestReplicasThatStartTogetherMakeOneCA(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	r.mustUpgrade("")
	r.kubectl("delete", "secret", r.name+"-ca", "-n", r.namespace)

	var servers []*testenv.Server
	for range 5 {
		servers = append(servers, r.startServer(testenv.FreeAddress()))
	}

	secretWrites := 0
	for _, server := range servers {
		require.NoError(t, server.AwaitReady(t.Context()))
		r.requireTrustedCertificate(t, server)
		secretWrites += strings.Count(server.Log(), "CA Secret written")
	}
	assert.Len(t, r.bundledCAs(t), 1)
	assert.Equal(t, 1, secretWrites)
}

func TestAnyReplicaRepairsTheCASecret(t *testing.T) {
	r := install(t, "tls: {caOverlap: 1s}")
	// The replica that does the repairs is not the one that created the CA.
	r.restartServer()

	garbage := encoded([]byte("garbage"))
	expired := testenv.NewCA("expired", testenv.Validity{From: -2 * day, Until: -day})
	tests := []struct {
		name string
		// data is merged into the Secret's. Nil removes all keys.
		data map[string]string
	}{
		{name: "corrupt key", data: map[string]string{"ca.key": garbage}},
		{name: "corrupt certificate", data: map[string]string{"ca.crt": garbage}},
		{name: "no data", data: nil},
		{
			name: "expired CA",
			data: map[string]string{"ca.crt": encoded(expired.PEM()), "ca.key": encoded(expired.KeyPEM())},
		},
	}
	for _, test := range tests {
		r.subtest(test.name, func(t *testing.T) {
			oldCA := r.bundledCAs(t)[0]
			patch := toJSON(t, map[string]any{"data": test.data})

			r.kubectl("patch", "secret", r.name+"-ca", "-n", r.namespace, "--type=merge", "--patch", string(patch))

			eventually(t, func(t *assert.CollectT) {
				bundle := r.bundledCAs(t)
				require.Len(t, bundle, 1)
				require.False(t, bundle[0].Equal(oldCA), "the old CA is retired")
				r.requireTrustedCertificate(t, r.server)
				_, err := r.dryRun(agentPod())
				assert.NoError(t, err)
			})
		})
	}
}

func TestYourOwnSecretIsReloaded(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	ca := testenv.NewCA("own", testenv.Year)
	require.NoError(t, r.CreateNamespace(t.Context(), r.namespace, nil))
	r.apply(tlsSecret(r.namespace, "own", ca.Issue("127.0.0.1", testenv.Year)))
	r.up(fmt.Sprintf(`
tls:
  existingSecret: own
  caBundle: %s
`, encoded(ca.PEM())))
	r.eventually(agentPod(), hasDefaultSidecars)

	renewed := ca.Issue("127.0.0.1", testenv.Validity{From: -day, Until: day})
	r.apply(tlsSecret(r.namespace, "own", renewed))
	r.syncVolumes()

	eventually(t, func(t *assert.CollectT) {
		served := r.requireTrustedCertificate(t, r.server)
		assert.True(t, served.Equal(renewed.Certificate))
		expiry := r.metric(t, "certificate_expiry_timestamp_seconds")
		assert.Equal(t, renewed.NotAfter.Unix(), int64(expiry))
	})
}

// clientCertificateFlag returns the flag that makes an API server present the certificate to mutating webhooks.
func clientCertificateFlag(t *testing.T, client testenv.Certificate) string {
	t.Helper()
	kubeconfig := tempFile(t, fmt.Sprintf(`
apiVersion: v1
kind: Config
users:
  - name: "*"
    user:
      client-certificate-data: %s
      client-key-data: %s
`, encoded(client.PEM()), encoded(client.KeyPEM())))

	admissionConfig := tempFile(t, fmt.Sprintf(`
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: MutatingAdmissionWebhook
    configuration:
      apiVersion: apiserver.config.k8s.io/v1
      kind: WebhookAdmissionConfiguration
      kubeConfigFile: %s
`, kubeconfig))
	return "--admission-control-config-file=" + admissionConfig
}

func TestOnlyTheAPIServerMayCall(t *testing.T) {
	t.Parallel()
	clientCA := testenv.NewCA("clients", testenv.Year)
	plane := ownPlane(t, clientCertificateFlag(t, clientCA.Issue("kube-apiserver", testenv.Year)))
	r := newRelease(t, plane).up(fmt.Sprintf(`
tls:
  clientNames: [kube-apiserver]
  clientCA: %s
`, encoded(clientCA.PEM())))

	assert.Equal(t, defaultSidecars, initNames(r.admit(agentPod())))

	otherCallers := []struct {
		name         string
		certificates []tls.Certificate
	}{
		{name: "no certificate"},
		{name: "another name", certificates: []tls.Certificate{clientCA.Issue("kubelet", testenv.Year).TLS()}},
	}
	for _, caller := range otherCallers {
		t.Run(caller.name, func(t *testing.T) {
			config := &tls.Config{RootCAs: r.trustedRoots(t), Certificates: caller.certificates}
			client := http.Client{Transport: &http.Transport{TLSClientConfig: config}}

			response, err := client.Post(r.admissionURL(), "application/json", nil)

			require.NoError(t, err)
			defer response.Body.Close()
			assert.Equal(t, http.StatusUnauthorized, response.StatusCode)
		})
	}
}
