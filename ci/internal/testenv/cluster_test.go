package testenv

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// connectToFakeAPI connects to a server that answers each path with fixed JSON.
func connectToFakeAPI(t *testing.T, responses map[string]string) *Cluster {
	t.Helper()
	mux := http.NewServeMux()
	for path, body := range responses {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, body)
		})
	}
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)

	dir := t.TempDir()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	caPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	require.NoError(t, writeKubeconfig(kubeconfig, server.URL, caPEM, "admin-token"))
	cluster, err := Connect(kubeconfig, dir)
	require.NoError(t, err)
	return cluster
}

func TestAwaitPodsIgnoresTerminatingPods(t *testing.T) {
	cluster := connectToFakeAPI(t, map[string]string{
		"/api/v1/namespaces/ns/pods": `{"items": [
			{"metadata": {"name": "old", "deletionTimestamp": "2026-01-01T00:00:00Z"}},
			{"metadata": {"name": "new"}}
		]}`,
	})
	pods, err := cluster.AwaitPods(t.Context(), "ns", "app=web", 1)
	require.NoError(t, err)
	require.Len(t, pods, 1)
	assert.Equal(t, "new", pods[0].Name)
}

func TestWriteKubeconfigForUsesTheAccountsToken(t *testing.T) {
	admin := connectToFakeAPI(t, map[string]string{
		"/api/v1/namespaces/ns/serviceaccounts/webhook/token": `{"status": {"token": "webhook-token"}}`,
	})
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, admin.WriteKubeconfigFor(t.Context(), "ns", "webhook", kubeconfig))

	account, err := Connect(kubeconfig, t.TempDir())
	require.NoError(t, err)
	assert.Equal(t, "webhook-token", account.Config.BearerToken)
	assert.Equal(t, admin.Config.Host, account.Config.Host)
	assert.Equal(t, admin.Config.CAData, account.Config.CAData)
}
