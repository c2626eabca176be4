package integration

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// thirdPartyWebhook describes a webhook of some other project, alone in its configuration.
// Its name in that configuration is NAME.example.com.
type thirdPartyWebhook struct {
	name string
	// service names the Service that is called, and that Service's namespace.
	service string
	// clientConfig is the whole field as YAML, for a webhook that sets no service.
	clientConfig string
	// onlyNamespace is the one namespace that the webhook selects. When empty, it selects all.
	onlyNamespace string
	// rules is the whole field as YAML.
	rules string
	// extraFields are any other fields, each as YAML.
	extraFields []string
}

// mutating returns the webhook as a MutatingWebhookConfiguration.
func (w thirdPartyWebhook) mutating() string {
	return configuration("Mutating", w.name, w.fields())
}

// validating returns the webhook as a ValidatingWebhookConfiguration.
func (w thirdPartyWebhook) validating() string {
	return configuration("Validating", w.name, w.fields())
}

// fields returns the webhook's fields in the form that configuration takes.
func (w thirdPartyWebhook) fields() string {
	clientConfig := w.clientConfig
	if w.service != "" {
		clientConfig = fmt.Sprintf("clientConfig: {service: {name: %[1]s, namespace: %[1]s}}", w.service)
	}
	fields := append([]string{clientConfig, w.rules}, w.extraFields...)
	joined := strings.Join(fields, ", ")
	if w.onlyNamespace == "" {
		return joined
	}
	return only(w.onlyNamespace) + joined
}

// configuration returns a "Mutating" or "Validating" webhook configuration with one webhook. The fields are
// YAML in flow style, with commas between them.
func configuration(kind, name, fields string) string {
	return fmt.Sprintf(`---
apiVersion: admissionregistration.k8s.io/v1
kind: %[1]sWebhookConfiguration
metadata:
  name: %[2]s
webhooks:
  - {
      name: %[2]s.example.com,
      sideEffects: None,
      admissionReviewVersions: [v1],
      %[3]s
    }
`, kind, name, fields)
}

// rules returns a webhook's rules field, which matches CREATE and UPDATE of one resource.
func rules(group, resource string) string {
	const format = "rules: [{apiGroups: ['%s'], apiVersions: ['*'], operations: [CREATE, UPDATE], resources: ['%s']}]"
	return fmt.Sprintf(format, group, resource)
}

var (
	// rulesForPods match only new Pods, as those of an injector should.
	rulesForPods = strings.Replace(rules("", "pods"), "CREATE, UPDATE", "CREATE", 1)
	// rulesForWidgets match a resource that no cluster has, so the webhook is never called.
	rulesForWidgets = rules("example.com", "widgets")
)

// only returns a webhook's namespaceSelector field for one namespace. It ends in a comma.
func only(namespace string) string {
	return "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + namespace + "}}, "
}

// webhookServer returns a Namespace with a Service and its Deployment, all of one name.
// The Pods mount a Secret named "mounted".
func webhookServer(name string, replicas int) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Namespace
metadata:
  name: %[1]s
---
apiVersion: v1
kind: Service
metadata:
  name: %[1]s
  namespace: %[1]s
spec:
  selector: {app: %[1]s}
  ports:
    - port: 443
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: %[1]s
  namespace: %[1]s
spec:
  replicas: %[2]d
  selector:
    matchLabels: {app: %[1]s}
  template:
    metadata:
      labels: {app: %[1]s}
    spec:
      containers:
        - {name: server, image: server}
      volumes:
        - name: tls
          secret: {secretName: mounted}
`, name, replicas)
}

// readyEndpoints returns an EndpointSlice for a webhookServer, whose Pods cannot become ready without a node.
// Nothing dials the addresses: the API server calls the ClusterIP.
func readyEndpoints(name string, count int) string {
	manifest := fmt.Sprintf(`---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: by-hand
  namespace: %[1]s
  labels:
    kubernetes.io/service-name: %[1]s
addressType: IPv4
ports:
  - port: 443
endpoints:
`, name)
	for i := range count {
		manifest += fmt.Sprintf("  - addresses: [192.0.2.%d]\n", i+1)
	}
	return manifest
}

// deleteWebhookConfigurations deletes every webhook configuration of the cluster.
func (r *release) deleteWebhookConfigurations() {
	r.t.Helper()
	ctx := r.t.Context()
	api := r.AdmissionregistrationV1()
	err := api.MutatingWebhookConfigurations().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	require.NoError(r.t, err)
	err = api.ValidatingWebhookConfigurations().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	require.NoError(r.t, err)
}

// patchingHandler admits every Pod, with the JSON patch that the function returns. That may be "".
func patchingHandler(t *testing.T, patch func(*corev1.Pod) string) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(request.Body).Decode(&review); err != nil {
			t.Errorf("decoding the AdmissionReview: %v", err)
			return
		}
		var pod corev1.Pod
		if err := json.Unmarshal(review.Request.Object.Raw, &pod); err != nil {
			t.Errorf("decoding the Pod: %v", err)
			return
		}

		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		review.Request = nil
		operations := patch(&pod)
		if operations != "" {
			review.Response.Patch = []byte(operations)
			review.Response.PatchType = ptr.To(admissionv1.PatchTypeJSONPatch)
		}

		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(review))
	}
}

// serveWebhook runs a patchingHandler on loopback until the test ends, and returns its URL.
// The patch may be nil for a webhook that no request reaches.
func serveWebhook(t *testing.T, leaf testenv.Certificate, patch func(*corev1.Pod) string) string {
	return serveTLS(t, leaf, patchingHandler(t, patch))
}

// serveTLS runs any handler on loopback until the test ends, and returns its URL.
func serveTLS(t *testing.T, leaf testenv.Certificate, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{leaf.TLS()}}
	// Many tests make handshakes fail on purpose.
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

// trustedWebhook is serveWebhook with a valid certificate. It returns the webhook's clientConfig field.
func trustedWebhook(t *testing.T, patch func(*corev1.Pod) string) string {
	ca := testenv.NewCA("other", testenv.Year)
	url := serveWebhook(t, ca.Issue("127.0.0.1", testenv.Year), patch)
	return urlClientConfig(url, ca.PEM())
}

// urlClientConfig returns the clientConfig field of a webhook that is called by URL.
func urlClientConfig(url string, caBundle ...[]byte) string {
	return fmt.Sprintf("clientConfig: {url: '%s', caBundle: '%s'}", url, encoded(caBundle...))
}
