package integration

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net/http"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// The methods in this file run the server, and talk to it directly.

// mountedConfigFile is where the server's container has config.yaml.
const mountedConfigFile = "/etc/kagenti/defaults/config.yaml"

// startServer runs one replica of the release's Deployment, and does not wait for it. If the test fails, it
// prints the end of the server's log.
func (r *release) startServer(address string) *testenv.Server {
	r.t.Helper()
	server, err := r.StartServer(r.t.Context(), r.namespace, r.name, address)
	require.NoError(r.t, err)

	r.owner.Cleanup(func() {
		server.Kill()
		if r.owner.Failed() {
			log := server.Log()
			start := max(0, len(log)-3000)
			r.owner.Logf("the server's log ends:\n%s", log[start:])
		}
	})
	return server
}

// startReadyServer starts a replica and waits for its readiness probe.
func (r *release) startReadyServer(address string) *testenv.Server {
	r.t.Helper()
	server := r.startServer(address)
	require.NoError(r.t, server.AwaitReady(r.t.Context()))
	return server
}

// restartServer kills the server and starts another in its place.
func (r *release) restartServer() {
	r.t.Helper()
	r.server.Kill()
	r.server = r.startReadyServer(r.address)
}

// syncVolumes updates the server's mounted files from their ConfigMaps and Secrets, as a kubelet would.
func (r *release) syncVolumes() {
	r.t.Helper()
	require.NoError(r.t, r.server.SyncVolumes(r.t.Context()))
}

// writeMountedConfig replaces the server's config.yaml, and leaves the ConfigMap alone.
func (r *release) writeMountedConfig(content string) {
	r.t.Helper()
	require.NoError(r.t, r.server.WriteFile(mountedConfigFile, []byte(content)))
}

// metric sums the server's series of that name, given without its prefix, that have the NAME=VALUE labels.
func (r *release) metric(t require.TestingT, name string, labels ...string) float64 {
	value, err := r.server.Metric("kagenti_webhook_"+name, labels...)
	require.NoError(t, err)
	return value
}

// trustedRoots returns the CAs that the API server trusts when it calls the server.
func (r *release) trustedRoots(t require.TestingT) *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(r.storedWebhook(t).ClientConfig.CABundle)
	return roots
}

// admissionURL is where the server takes AdmissionReviews.
func (r *release) admissionURL() string {
	return "https://" + r.address + "/mutate-workloads-authbridge"
}

// post sends an encoded Pod straight to the server, so that the webhook's selectors do not apply.
func (r *release) post(pod []byte) *admissionv1.AdmissionResponse {
	r.t.Helper()
	return r.postTrusting(r.trustedRoots(r.t), pod)
}

// postTrusting is post with the CAs given, so that it works while the API server is down.
func (r *release) postTrusting(roots *x509.CertPool, pod []byte) *admissionv1.AdmissionResponse {
	r.t.Helper()
	request := toJSON(r.t, admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"},
		Request: &admissionv1.AdmissionRequest{
			UID:       "direct",
			Namespace: r.name,
			Operation: admissionv1.Create,
			Kind:      metav1.GroupVersionKind{Version: "v1", Kind: "Pod"},
			Object:    runtime.RawExtension{Raw: pod},
		},
	})
	client := http.Client{Transport: &http.Transport{
		TLSClientConfig:   &tls.Config{RootCAs: roots},
		DisableKeepAlives: true,
	}}

	response, err := client.Post(r.admissionURL(), "application/json", bytes.NewReader(request))
	require.NoError(r.t, err)
	defer response.Body.Close()

	var review admissionv1.AdmissionReview
	require.NoError(r.t, json.NewDecoder(response.Body).Decode(&review))
	return review.Response
}
