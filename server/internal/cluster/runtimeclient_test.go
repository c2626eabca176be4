package cluster

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	restfake "k8s.io/client-go/rest/fake"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics/metricstest"
)

// clientsFor returns clients for a cluster that has the dynamic client's objects, and no discovery documents.
func clientsFor(client dynamic.Interface) Clients {
	mux := http.NewServeMux()
	mux.HandleFunc("/apis/{group}/v1alpha1/agentruntimes", func(w http.ResponseWriter, request *http.Request) {
		resource := v1alpha1.AgentRuntimes
		resource.Group = request.PathValue("group")
		list, err := client.Resource(resource).List(request.Context(), metav1.ListOptions{})
		var status *apierrors.StatusError
		if errors.As(err, &status) {
			w.WriteHeader(int(status.Status().Code))
			return
		}
		_ = json.NewEncoder(w).Encode(list)
	})
	return Clients{REST: restClientFor(mux), Dynamic: client}
}

// restClientFor returns the kind of client that the server uses, with its requests going straight to the handler.
func restClientFor(handler http.Handler) rest.Interface {
	httpClient := restfake.CreateHTTPClient(func(request *http.Request) (*http.Response, error) {
		recorder := httptest.NewRecorder()
		handler.ServeHTTP(recorder, request)
		return recorder.Result(), nil
	})
	config := &rest.Config{Transport: httpClient.Transport, QPS: -1}
	return discovery.NewDiscoveryClientForConfigOrDie(config).RESTClient()
}

func TestAListErrorKeepsTheAPIServersMessage(t *testing.T) {
	forbid := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusForbidden)
		_, _ = w.Write([]byte(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "message": "no role"}`))
	}
	client := newGroupClient(Clients{REST: restClientFor(http.HandlerFunc(forbid))}, v1alpha1.AgentRuntimes)

	_, err := client.List(t.Context(), metav1.ListOptions{})

	assert.EqualError(t, err, "no role")
}

func TestAllPagesOfAListShareOneBudget(t *testing.T) {
	pages := func(w http.ResponseWriter, request *http.Request) {
		assert.Equal(t, "1", request.FormValue("limit"))
		if request.FormValue("continue") == "" {
			_, _ = w.Write([]byte(`{"items": [{"metadata": {"name": "a"}}], "metadata": {"continue": "next"}}`))
			return
		}
		_, _ = w.Write([]byte(`{"items": [{"metadata": {"name": "b"}}]}`))
	}
	client := newGroupClient(Clients{REST: restClientFor(http.HandlerFunc(pages))}, v1alpha1.AgentRuntimes)

	first, err := client.List(t.Context(), metav1.ListOptions{Limit: 1})
	require.NoError(t, err)
	assert.Zero(t, client.listed.Load().total, "a part of a list does not count yet")
	second, err := client.List(t.Context(), metav1.ListOptions{Limit: 1, Continue: first.Continue})
	require.NoError(t, err)

	assert.Equal(t, sizeOf(&first.Items[0])+sizeOf(&second.Items[0]), client.listed.Load().total)
}

func TestAnUnservedVersionIsToldFromAMissingCRD(t *testing.T) {
	const (
		groupPath   = "/apis/agent.kagenti.dev"
		versionPath = groupPath + "/v1beta1"
		group       = `{"versions": [{"groupVersion": "agent.kagenti.dev/v1beta1", "version": "v1beta1"}]}`
	)
	tests := []struct {
		name      string
		documents map[string]string
		wantUp    float64
	}{
		{name: "no such group", wantUp: 1},
		{
			name:      "the group has only other resources",
			documents: map[string]string{groupPath: group, versionPath: `{"resources": [{"name": "agentcards"}]}`},
			wantUp:    1,
		},
		{
			name:      "only v1beta1 is served",
			documents: map[string]string{groupPath: group, versionPath: `{"resources": [{"name": "agentruntimes"}]}`},
			wantUp:    0,
		},
		{name: "discovery is unreadable", documents: map[string]string{groupPath: "<html>"}, wantUp: 0},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				mux := http.NewServeMux()
				for path, document := range test.documents {
					mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
						_, _ = w.Write([]byte(document))
					})
				}
				index := NewAgentRuntimes(Clients{REST: restClientFor(mux)}, AgentRuntimeOptions{})
				startAgentRuntimes(t, index)

				require.NoError(t, index.Ready())
				watchUp := metricstest.Series{
					Name:   "kagenti_webhook_watch_up",
					Labels: map[string]string{"resource": "agentruntimes.agent.kagenti.dev"},
				}
				assert.InDelta(t, test.wantUp, watchUp.Value(t), 0)
			})
		})
	}
}

func TestDecodeList(t *testing.T) {
	const page = `{"kind": "AgentRuntimeList", "items": [{"metadata": {"name": "a", "annotations": {"k": "v"}}}],` +
		`"metadata": {"continue": "next", "resourceVersion": "7"}}`

	t.Run("a whole page", func(t *testing.T) {
		var found []metav1.ObjectMeta
		listMeta, err := decodeList(strings.NewReader(page), func(agentRuntime *v1alpha1.AgentRuntime) {
			found = append(found, agentRuntime.ObjectMeta)
		})
		require.NoError(t, err)
		assert.Equal(t, metav1.ListMeta{Continue: "next", ResourceVersion: "7"}, listMeta)
		assert.Equal(t, []metav1.ObjectMeta{{Name: "a"}}, found, "annotations are not kept")
	})
	t.Run("a page that is cut short", func(t *testing.T) {
		for length := range len(page) {
			_, err := decodeList(strings.NewReader(page[:length]), func(*v1alpha1.AgentRuntime) {})
			assert.Error(t, err, page[:length])
		}
	})
}
