package admission

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// emptyCluster has no AgentRuntimes, and owners that cannot be read.
type emptyCluster struct{ starting bool }

func (c emptyCluster) Synced() bool                                         { return !c.starting }
func (emptyCluster) Targeting(string, inject.Link) []*v1alpha1.AgentRuntime { return nil }
func (emptyCluster) ControllerOf(context.Context, time.Time, string, metav1.OwnerReference) (*metav1.OwnerReference, bool, error) {
	return nil, false, errors.New("connection refused")
}

const agentReview = `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"u1","namespace":"team1",
	"operation":"CREATE","kind":{"version":"v1","kind":"Pod"},
	"object":{"metadata":{"name":"p","labels":{"kagenti.io/type":"agent"}},"spec":{"containers":[{"name":"app"}]}}}}`

func newTestHandler(t testing.TB, cluster emptyCluster, log io.Writer) *Handler {
	config, err := inject.ParseConfig([]byte("{}"))
	require.NoError(t, err)
	gates, err := inject.ParseGates([]byte("{}"))
	require.NoError(t, err)
	injector := inject.New(config, gates)
	return NewHandler(func() *inject.Injector { return injector }, cluster, cluster, nil, slog.New(slog.NewJSONHandler(log, nil)))
}

func post(body io.Reader) *http.Request {
	r := httptest.NewRequest(http.MethodPost, Path, body)
	r.Header.Set("Content-Type", "application/json")
	return r
}

func changed(old, replacement string) io.Reader {
	return strings.NewReader(strings.Replace(agentReview, old, replacement, 1))
}

func TestBadRequestsGet4xx(t *testing.T) {
	wrongType := post(strings.NewReader(agentReview))
	wrongType.Header.Set("Content-Type", "text/plain")
	huge := bytes.Repeat([]byte(" "), maxBody+1)
	for name, c := range map[string]struct {
		request *http.Request
		status  int
	}{
		"GET":               {httptest.NewRequest(http.MethodGet, Path, nil), 405},
		"content type":      {wrongType, 415},
		"large":             {post(bytes.NewReader(huge)), 413},
		"large and chunked": {post(io.MultiReader(bytes.NewReader(huge))), 413},
		"empty":             {post(nil), 400},
		"cut short":         {post(strings.NewReader(agentReview[:90])), 400},
		"nested deeply":     {post(strings.NewReader(`{"x":` + strings.Repeat("[", 1e6))), 400},
		"null":              {post(strings.NewReader("null")), 400},
		"no uid":            {post(changed(`"uid"`, `"x"`)), 400},
		"no object":         {post(changed(`"object"`, `"x"`)), 400},
		"old version":       {post(changed(`k8s.io/v1"`, `k8s.io/v1beta1"`)), 400},
		"not a Pod's shape": {post(changed(`[{"name":"app"}]`, `7`)), 400},
	} {
		recorder := httptest.NewRecorder()
		newTestHandler(t, emptyCluster{}, io.Discard).ServeHTTP(recorder, c.request)
		assert.Equal(t, c.status, recorder.Code, "%s: %s", name, recorder.Body)
	}
}

func TestEachAdmissionIsAnsweredAndLoggedOnce(t *testing.T) {
	for _, c := range []struct {
		body         io.Reader
		cluster      emptyCluster
		result, code string
		denial       int32
	}{
		{body: changed("", ""), result: "injected"},
		{body: changed("CREATE", "UPDATE"), result: "skipped", code: "not-a-pod-create"},
		{body: changed(`"kind":"Pod"`, `"kind":"Deployment"`), result: "skipped", code: "not-a-pod-create"},
		{body: changed(`"uid"`, `"subResource":"binding","uid"`), result: "skipped", code: "not-a-pod-create"},
		{body: changed(`"spec":{`, `"spec":{"hostNetwork":true,`), result: "refused", code: "host-network", denial: 403},
		{body: changed("", ""), cluster: emptyCluster{starting: true}, result: "error", code: "starting", denial: 503},
		{
			body:   changed(`"name":"p"`, `"ownerReferences":[{"apiVersion":"batch/v1","kind":"Job","name":"j","controller":true}]`),
			result: "error", code: "owner-unreadable", denial: 503,
		},
	} {
		var log bytes.Buffer
		recorder := httptest.NewRecorder()
		newTestHandler(t, c.cluster, &log).ServeHTTP(recorder, post(c.body))

		var review admissionv1.AdmissionReview
		require.NoError(t, json.Unmarshal(recorder.Body.Bytes(), &review), recorder.Body.String())
		assert.EqualValues(t, "u1", review.Response.UID)
		assert.Equal(t, c.denial == 0, review.Response.Allowed)
		assert.Equal(t, c.result == "injected", review.Response.Patch != nil)
		if c.denial != 0 {
			assert.Equal(t, c.denial, review.Response.Result.Code)
			assert.Contains(t, review.Response.Result.Message, "["+c.code+"]")
		}

		type logLine struct{ UID, Result, Code string }
		var line logLine
		require.NoError(t, json.Unmarshal(log.Bytes(), &line), "expected exactly one line: %s", &log)
		assert.Equal(t, logLine{"u1", c.result, c.code}, line)
	}
}
