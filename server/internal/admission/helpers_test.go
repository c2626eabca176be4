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
	"sync"
	"sync/atomic"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics/metricstest"
)

const (
	agentPod = `{"metadata":{"name":"p","labels":{"kagenti.io/type":"agent"}},"spec":{"containers":[{"name":"app"}]}}`
	// agentReview is the CREATE of agentPod.
	agentReview = `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"u1",` +
		`"namespace":"team1","operation":"CREATE","kind":{"version":"v1","kind":"Pod"},"object":` + agentPod + `}}`
)

// reviewWith returns agentReview with each old string replaced by the new one that follows it.
func reviewWith(oldAndNew ...string) string {
	return strings.NewReplacer(oldAndNew...).Replace(agentReview)
}

// ensureCall is one call of ServiceAccounts.Ensure.
type ensureCall struct {
	namespace string
	workload  string
	dryRun    bool
}

// fakeCluster is everything that a Handler reads from the cluster.
type fakeCluster struct {
	notSynced   bool
	watchIsDown atomic.Bool
	limitsErr   error
	// controllers maps the name of a ReplicaSet or Job to its controller. Reading any other fails.
	controllers map[string]*metav1.OwnerReference
	// agentRuntimes maps the name of a Deployment to the AgentRuntime that targets it.
	agentRuntimes map[string]*v1alpha1.AgentRuntime
	accountState  inject.AccountState
	accountErr    error

	mutex       sync.Mutex
	ensureCalls []ensureCall
}

func (c *fakeCluster) HasSynced() bool {
	return !c.notSynced
}

func (c *fakeCluster) IsCurrent() bool {
	return !c.watchIsDown.Load()
}

func (c *fakeCluster) CheckLimits(string) error {
	return c.limitsErr
}

func (c *fakeCluster) Targeting(namespace string, target owner.Link) []*v1alpha1.AgentRuntime {
	agentRuntime, ok := c.agentRuntimes[target.Name]
	if !ok || target.Kind != "Deployment" || agentRuntime.Namespace != namespace {
		return nil
	}
	return []*v1alpha1.AgentRuntime{agentRuntime}
}

func (c *fakeCluster) ControllerOf(
	_ context.Context, _ string, reference metav1.OwnerReference,
) (*metav1.OwnerReference, bool, error) {
	if controller, ok := c.controllers[reference.Name]; ok {
		return controller, true, nil
	}
	return nil, false, errors.New("connection refused")
}

func (c *fakeCluster) Ensure(
	_ context.Context, namespace string, workload metav1.OwnerReference, dryRun bool,
) (inject.AccountState, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.ensureCalls = append(c.ensureCalls, ensureCall{namespace: namespace, workload: workload.Name, dryRun: dryRun})
	return c.accountState, c.accountErr
}

// newTestHandler returns a Handler for a config.yaml and the default feature gates.
func newTestHandler(t testing.TB, configYAML string, cluster *fakeCluster, log io.Writer) *Handler {
	configuration, err := config.Parse([]byte(configYAML))
	require.NoError(t, err)
	gates, err := config.ParseGates([]byte("{}"))
	require.NoError(t, err)
	injector := inject.New(configuration, gates)
	return NewHandler(HandlerOptions{
		Injector:        func() *inject.Injector { return injector },
		Owners:          cluster,
		AgentRuntimes:   cluster,
		ServiceAccounts: cluster,
		Log:             slog.New(slog.NewJSONHandler(log, nil)),
	})
}

func newPost(path string, body io.Reader) *http.Request {
	request := httptest.NewRequest(http.MethodPost, path, body)
	request.Header.Set("Content-Type", "application/json")
	return request
}

func post(handler http.Handler, path, body string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, newPost(path, strings.NewReader(body)))
	return recorder
}

// decodeResponse reads a response with the API server's own types.
func decodeResponse(t *testing.T, recorder *httptest.ResponseRecorder) *admissionv1.AdmissionResponse {
	t.Helper()
	require.Equal(t, http.StatusOK, recorder.Code, recorder.Body.String())
	require.Equal(t, "application/json", recorder.Header().Get("Content-Type"))
	var review admissionv1.AdmissionReview
	require.NoError(t, json.Unmarshal(recorder.Body.Bytes(), &review))
	require.Equal(t, metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"}, review.TypeMeta)
	return review.Response
}

// applyPatch returns the object of a review, as the response leaves it.
func applyPatch(t *testing.T, reviewJSON string, response *admissionv1.AdmissionResponse) []byte {
	t.Helper()
	var review admissionv1.AdmissionReview
	require.NoError(t, json.Unmarshal([]byte(reviewJSON), &review))
	require.Equal(t, new(admissionv1.PatchTypeJSONPatch), response.PatchType)
	patch, err := jsonpatch.DecodePatch(response.Patch)
	require.NoError(t, err)
	patched, err := patch.Apply(review.Request.Object.Raw)
	require.NoError(t, err)
	return patched
}

func patchedPod(t *testing.T, reviewJSON string, response *admissionv1.AdmissionResponse) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	require.NoError(t, json.Unmarshal(applyPatch(t, reviewJSON, response), pod))
	return pod
}

type logLine struct {
	Level, UID, Result, Code string
}

func onlyLogLine(t *testing.T, log *bytes.Buffer) logLine {
	t.Helper()
	var line logLine
	require.NoError(t, json.Unmarshal(log.Bytes(), &line), "expected exactly one line: %s", log)
	return line
}

func admissionsTotal(result, code string) metricstest.Series {
	return metricstest.Series{
		Name:   "kagenti_webhook_admissions_total",
		Labels: map[string]string{"result": result, "code": code},
	}
}
