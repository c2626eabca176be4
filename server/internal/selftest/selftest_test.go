package selftest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/internal/cluster"
)

const (
	configurationName = "kagenti-webhook"
	serviceHost       = "my-webhook.system.svc"
)

// newCertificate returns a self-signed serving certificate, and a caBundle that trusts it.
func newCertificate(t *testing.T) (tls.Certificate, []byte) {
	publicKey, privateKey, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{serviceHost}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, publicKey, privateKey)
	require.NoError(t, err)
	caBundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: privateKey}, caBundle
}

// startWebhook serves on loopback, and returns the client configuration of a Service that leads there.
func startWebhook(t *testing.T, handler http.HandlerFunc) registrationv1.WebhookClientConfig {
	certificate, caBundle := newCertificate(t)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)

	address := server.Listener.Addr().(*net.TCPAddr)
	t.Setenv("MY_WEBHOOK_SERVICE_HOST", address.IP.String())
	return registrationv1.WebhookClientConfig{
		CABundle: caBundle,
		Service: &registrationv1.ServiceReference{
			Namespace: "system",
			Name:      "my-webhook",
			Port:      new(int32(address.Port)),
		},
	}
}

func newCluster(clientConfig registrationv1.WebhookClientConfig) cluster.ConfigurationClient {
	client := fake.NewSimpleClientset(&registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: configurationName},
		Webhooks:   []registrationv1.MutatingWebhook{{ClientConfig: clientConfig}},
	})
	return client.AdmissionregistrationV1().MutatingWebhookConfigurations()
}

func respondWith(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestRunSendsADryRunOfAnAgentPod(t *testing.T) {
	reviews := make(chan admissionv1.AdmissionReview, 1)
	clientConfig := startWebhook(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/mutate-workloads-authbridge", r.URL.Path)
		var review admissionv1.AdmissionReview
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&review))
		reviews <- review
		_, _ = io.WriteString(w, `{"response": {"allowed": true}}`)
	})

	require.NoError(t, Run(t.Context(), newCluster(clientConfig), configurationName))

	request := (<-reviews).Request
	assert.Equal(t, new(true), request.DryRun)
	assert.Equal(t, admissionv1.Create, request.Operation)
	assert.Contains(t, string(request.Object.Raw), `"kagenti.io/type": "agent"`)
}

func TestEveryCaptureInjectsThePodAndProtectsItsPort(t *testing.T) {
	tests := []struct {
		name   string
		config string
	}{
		{name: "capture iptables", config: "{}"},
		{name: "capture port", config: "{proxy: {capture: port}}"},
	}
	var review admissionv1.AdmissionReview
	require.NoError(t, json.Unmarshal([]byte(agentPodReview), &review))
	pod, err := patch.DecodePod(review.Request.Object.Raw)
	require.NoError(t, err)
	gates, err := config.ParseGates([]byte("{}"))
	require.NoError(t, err)
	workload := owner.Workload{Chain: []owner.Link{{Kind: "Pod", Name: "helm-test"}}}

	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			config, err := config.Parse([]byte(test.config))
			require.NoError(t, err)

			request := inject.Request{Pod: pod, Namespace: review.Request.Namespace, Workload: workload}
			result := inject.New(config, gates).Inject(request)

			assert.Equal(t, inject.Injected, result.Outcome)
			assert.NotContains(t, fmt.Sprint(result.Warnings), "[no-app-port]")
		})
	}
}

func TestRunRetriesAndReturnsTheLastError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset()

		err := Run(t.Context(), client.AdmissionregistrationV1().MutatingWebhookConfigurations(), configurationName)

		require.ErrorContains(t, err, `"kagenti-webhook" not found`)
		assert.GreaterOrEqual(t, len(client.Actions()), 60)
	})
}

func TestResponses(t *testing.T) {
	tests := []struct {
		name    string
		status  int
		body    string
		wantErr string
	}{
		{name: "only the API server may call", status: http.StatusUnauthorized},
		{
			name:    "denied",
			status:  http.StatusOK,
			body:    `{"response": {"allowed": false, "status": {"message": "still starting"}}}`,
			wantErr: "the webhook refused a plain agent Pod: still starting",
		},
		{
			name:    "denied without a status",
			status:  http.StatusOK,
			body:    `{"response": {"allowed": false}}`,
			wantErr: "the webhook refused a plain agent Pod: it gave no reason",
		},
		{
			name:    "not JSON",
			status:  http.StatusNotFound,
			body:    "no such page",
			wantErr: "the webhook answered 404 Not Found, with no AdmissionReview",
		},
		{
			name:    "no response",
			status:  http.StatusOK,
			body:    "{}",
			wantErr: "the webhook answered 200 OK, with no AdmissionReview",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			clientConfig := startWebhook(t, respondWith(test.status, test.body))

			err := callWebhook(t.Context(), newCluster(clientConfig), configurationName)

			if test.wantErr == "" {
				assert.NoError(t, err)
				return
			}
			assert.EqualError(t, err, test.wantErr)
		})
	}
}

func TestConfigurationFaults(t *testing.T) {
	_, otherCABundle := newCertificate(t)
	tests := []struct {
		name    string
		change  func(*registrationv1.WebhookClientConfig)
		wantErr string
	}{
		{
			name:    "no Service",
			change:  func(config *registrationv1.WebhookClientConfig) { config.Service = nil },
			wantErr: "the webhook is not behind a Service",
		},
		{
			name:    "empty caBundle",
			change:  func(config *registrationv1.WebhookClientConfig) { config.CABundle = nil },
			wantErr: "caBundle holds no certificate",
		},
		{
			name:    "caBundle of another CA",
			change:  func(config *registrationv1.WebhookClientConfig) { config.CABundle = otherCABundle },
			wantErr: "certificate signed by unknown authority",
		},
		{
			name:    "certificate for another Service",
			change:  func(config *registrationv1.WebhookClientConfig) { config.Service.Namespace = "other" },
			wantErr: "not my-webhook.other.svc",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			clientConfig := startWebhook(t, respondWith(http.StatusUnauthorized, ""))
			test.change(&clientConfig)

			err := callWebhook(t.Context(), newCluster(clientConfig), configurationName)

			assert.ErrorContains(t, err, test.wantErr)
		})
	}
}

func TestServiceAddressFallsBackToDNS(t *testing.T) {
	t.Setenv("MY_WEBHOOK_SERVICE_HOST", "")
	service := &registrationv1.ServiceReference{Namespace: "system", Name: "my-webhook", Port: new(int32(443))}

	assert.Equal(t, "my-webhook.system.svc:443", serviceAddress(service))
}
