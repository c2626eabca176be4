package integration

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// offline is Helm with the plugin and no cluster.
func offline(t *testing.T) *testenv.Cluster {
	t.Helper()
	c := testenv.Offline(t.TempDir())
	require.NoError(t, c.InstallPlugin())
	return c
}

func kagenti(t require.TestingT, c *testenv.Cluster, args ...string) (testenv.Findings, testenv.Output) {
	findings, output, err := c.Kagenti(context.Background(), testenv.Helm4, args...)
	require.NoError(t, err)
	return findings, output
}

func shell(t *testing.T, c *testenv.Cluster, line string) string {
	t.Helper()
	output := testenv.Run(c.Shell(t.Context(), testenv.Helm4, line))
	require.NoError(t, output.Err)
	return output.Stdout
}

// fault is something that a command must find, and whose fix must work.
type fault struct {
	code, severity string
	// says is part of the finding's message or fix.
	says  string
	plant func()
	// cure follows a fix that is given in words. When nil, the fix's own command is run.
	cure func()
}

func (f fault) prove(t *testing.T, c *testenv.Cluster, command ...string) {
	t.Helper()
	t.Log("planting", f.code, f.says)
	f.plant()
	var found testenv.Finding
	eventually(t, func(t *assert.CollectT) {
		findings, output := kagenti(t, c, command...)
		require.NotEmpty(t, findings.With(f.code), output.Stdout)
		found = findings.With(f.code)[0]
		require.Equal(t, f.severity, found.Severity, found)
		require.Contains(t, found.Message+" "+found.Fix, f.says)
		assert.Equal(t, min(len(findings.With("error")), 1), output.ExitCode)
	})
	if f.cure != nil {
		f.cure()
	} else {
		require.NotEmpty(t, found.Command(), found.Fix)
		shell(t, c, found.Command())
	}
	eventually(t, func(t *assert.CollectT) {
		findings, _ := kagenti(t, c, command...)
		assert.Empty(t, findings.With(f.code))
	})
}

// configuration is a webhook configuration with one webhook, in flow style.
func configuration(kind, name, fields string) string {
	return fmt.Sprintf("---\n{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: %s}, "+
		"webhooks: [{name: %[2]s.example.com, sideEffects: None, admissionReviewVersions: [v1], %s}]}\n", kind, name, fields)
}

func rules(group, resource string) string {
	return fmt.Sprintf("rules: [{apiGroups: ['%s'], apiVersions: ['*'], operations: [CREATE, UPDATE], resources: ['%s']}]", group, resource)
}

func encoded(pem ...[]byte) string {
	var all []byte
	for _, part := range pem {
		all = append(all, part...)
	}
	return base64.StdEncoding.EncodeToString(all)
}

// serveWebhook runs somebody else's webhook on loopback, and returns its URL. patch may return "".
func serveWebhook(t *testing.T, leaf testenv.Certificate, patch func(*corev1.Pod) string) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		var pod corev1.Pod
		if !assert.NoError(t, json.NewDecoder(r.Body).Decode(&review)) || !assert.NoError(t, json.Unmarshal(review.Request.Object.Raw, &pod)) {
			return
		}
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if operations := patch(&pod); operations != "" {
			review.Response.Patch, review.Response.PatchType = []byte(operations), new(admissionv1.PatchTypeJSONPatch)
		}
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(review))
	}))
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{leaf.TLS()}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

// trustedWebhook is serveWebhook with a good certificate. It returns the clientConfig.
func trustedWebhook(t *testing.T, patch func(*corev1.Pod) string) string {
	ca := testenv.NewCA("other", testenv.Year)
	return fmt.Sprintf("clientConfig: {url: '%s', caBundle: %s}", serveWebhook(t, ca.Issue("127.0.0.1", testenv.Year), patch), encoded(ca.PEM()))
}
