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
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// served returns a server's certificate, which caBundle must verify.
func (r *release) served(t require.TestingT, server *testenv.Server) *x509.Certificate {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(r.configuration(t).Webhooks[0].ClientConfig.CABundle)
	conn, err := tls.Dial("tcp", server.Address, &tls.Config{RootCAs: roots})
	require.NoError(t, err)
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0]
}

func (r *release) authorities(t require.TestingT) []*x509.Certificate {
	bundle, err := cert.ParseCertsPEM(r.configuration(t).Webhooks[0].ClientConfig.CABundle)
	require.NoError(t, err)
	return bundle
}

func TestReplicasThatStartTogetherMakeOneCA(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	require.NoError(t, r.upgrade("").Err)
	r.kubectl("delete", "secret", r.name+"-ca", "-n", r.namespace)
	var servers []*testenv.Server
	for range 5 {
		servers = append(servers, r.startServer(testenv.FreeAddress()))
	}
	logs := ""
	for _, server := range servers {
		require.NoError(t, server.AwaitReady(t.Context()))
		r.served(t, server)
		logs += server.Log()
	}
	assert.Len(t, r.authorities(t), 1)
	assert.Equal(t, 1, strings.Count(logs, "CA Secret written"))
}

func TestWhicheverReplicaIsAliveMendsTheSecret(t *testing.T) {
	r := install(t, "tls: {caOverlap: 1s}")
	r.server.Kill()
	r.server = r.startServer(r.address)
	require.NoError(t, r.server.AwaitReady(t.Context()))

	expired := testenv.NewCA("expired", testenv.Validity{From: -2 * day, Until: -day})
	for _, data := range []string{
		`{"ca.key": "Z2FyYmFnZQ=="}`, `{"ca.crt": "Z2FyYmFnZQ=="}`, `null`,
		fmt.Sprintf(`{"ca.crt": %q, "ca.key": %q}`, encoded(expired.PEM()), encoded(expired.KeyPEM())),
	} {
		before := r.authorities(t)[0]
		r.kubectl("patch", "secret", r.name+"-ca", "-n", r.namespace, "--type=merge", "-p", `{"data":`+data+`}`)
		eventually(t, func(t *assert.CollectT) {
			after := r.authorities(t)
			require.Len(t, after, 1)
			require.False(t, after[0].Equal(before), "the old CA is retired")
			r.served(t, r.server)
			_, err := r.dryRun(agentPod())
			assert.NoError(t, err)
		})
	}
}

func TestYourOwnSecretIsReloaded(t *testing.T) {
	t.Parallel()
	r, ca := newRelease(t, shared), testenv.NewCA("own", testenv.Year)
	require.NoError(t, r.CreateNamespace(t.Context(), r.namespace, nil))
	r.apply(tlsSecret(r.namespace, "own", ca.Issue("127.0.0.1", testenv.Year)))
	r.up("tls: {existingSecret: own, caBundle: " + encoded(ca.PEM()) + "}")
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) { assert.Equal(t, defaultSidecars, initNames(pod)) })

	renewed := ca.Issue("127.0.0.1", testenv.Validity{From: -day, Until: day})
	r.apply(tlsSecret(r.namespace, "own", renewed))
	require.NoError(t, r.server.SyncVolumes(t.Context()))
	eventually(t, func(t *assert.CollectT) {
		assert.True(t, r.served(t, r.server).Equal(renewed.Certificate))
		assert.Equal(t, renewed.NotAfter.Unix(), int64(r.metric(t, "certificate_expiry_timestamp_seconds")))
	})
}

func TestOnlyTheAPIServerMayCall(t *testing.T) {
	t.Parallel()
	ca := testenv.NewCA("clients", testenv.Year)
	client := ca.Issue("kube-apiserver", testenv.Year)
	kubeconfig := tempFile(t, fmt.Sprintf("apiVersion: v1\nkind: Config\nusers: [{name: '*', user: {client-certificate-data: %s, client-key-data: %s}}]",
		encoded(client.PEM()), encoded(client.KeyPEM())))
	plane := ownPlane(t, "--admission-control-config-file="+tempFile(t, "apiVersion: apiserver.config.k8s.io/v1\nkind: AdmissionConfiguration\nplugins: [{name: MutatingAdmissionWebhook, "+
		"configuration: {apiVersion: apiserver.config.k8s.io/v1, kind: WebhookAdmissionConfiguration, kubeConfigFile: "+kubeconfig+"}}]"))
	r := newRelease(t, plane).up("tls: {clientNames: [kube-apiserver], clientCA: " + encoded(ca.PEM()) + "}")
	assert.Equal(t, defaultSidecars, initNames(r.admit(agentPod())))

	roots := x509.NewCertPool()
	roots.AddCert(r.authorities(t)[0])
	for name, certificates := range map[string][]tls.Certificate{"no certificate": nil, "another name": {ca.Issue("kubelet", testenv.Year).TLS()}} {
		caller := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: certificates}}}
		response, err := caller.Post("https://"+r.address+"/mutate-workloads-authbridge", "application/json", nil)
		require.NoError(t, err, name)
		response.Body.Close()
		assert.Equal(t, http.StatusUnauthorized, response.StatusCode, name)
	}
}
