package cmd

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/cli"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
)

// serveEmptyCluster starts an API server that has a version and no resources, and returns its URL.
func serveEmptyCluster(t *testing.T) string {
	t.Helper()
	responses := map[string]string{
		"/version":        `{"major": "1", "minor": "34", "gitVersion": "v1.34.0"}`,
		"/api":            `{"kind": "APIVersions", "versions": []}`,
		"/apis":           `{"kind": "APIGroupList", "groups": []}`,
		"/api/v1/secrets": `{"apiVersion": "v1", "kind": "SecretList", "items": []}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		response, found := responses[r.URL.Path]
		if !found {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, response)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// refusingAddress returns a loopback address that refuses connections. It is
// the client's end of an open connection, so the port stays ours until the test ends.
func refusingAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	connection, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { connection.Close() })
	return connection.LocalAddr().String()
}

func kubeconfigFor(t *testing.T, server string) string {
	t.Helper()
	return tempFile(t, `
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test}}]
clusters: [{name: test, cluster: {server: "`+server+`"}}]
`)
}

func TestCommandsOnAnEmptyCluster(t *testing.T) {
	server := serveEmptyCluster(t)
	kubeconfig := kubeconfigFor(t, server)
	target := "Cluster " + server + " (context test, v1.34.0)"

	tests := []struct {
		args         string
		wantOutput   string
		wantExitCode int
	}{
		{args: "audit", wantOutput: target + ": 0 webhooks\n"},
		{args: "certs", wantOutput: target + ": 0 webhooks\n"},
		{args: "doctor --fail-on never", wantOutput: "[not-installed]"},
		{args: "doctor absent", wantOutput: `no install of kagenti-webhook is named "absent"`, wantExitCode: 2},
		{args: "explain nonsense/a", wantOutput: `the cluster has no kind "nonsense"`, wantExitCode: 2},
		{args: "certs --kube-context absent", wantOutput: "error: cannot use the kubeconfig", wantExitCode: 2},
		{args: "doctor --kube-context absent", wantOutput: "error: cannot use the kubeconfig", wantExitCode: 2},
	}
	for _, test := range tests {
		t.Run(test.args, func(t *testing.T) {
			args := append(strings.Fields(test.args), "--kubeconfig", kubeconfig)
			got := run("", args...)
			assert.Contains(t, got.stdout+got.stderr, test.wantOutput)
			assert.Equal(t, test.wantExitCode, got.exitCode)
		})
	}
}

func TestUnreachableClusterIsOneLineOfError(t *testing.T) {
	server := "https://" + refusingAddress(t)
	for _, command := range []string{"audit", "doctor"} {
		t.Run(command, func(t *testing.T) {
			got := run("", command, "--kube-apiserver", server, "--kube-token", "x")
			// On a busy machine, a line of progress may come first.
			assert.Regexp(t,
				`^(connecting .*\n)?error: cannot reach the cluster at https://127.0.0.1:\d+: .*refused.*\n$`,
				got.stderr)
			assert.Empty(t, got.stdout)
			assert.Equal(t, 2, got.exitCode)
		})
	}
}

func TestLoadKubeconfigFails(t *testing.T) {
	tests := []struct {
		name       string
		kubeconfig string
		wantErr    string
	}{
		{name: "an empty file", wantErr: "no cluster is configured"},
		{name: "a malformed file", kubeconfig: "{", wantErr: "cannot read the kubeconfig"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			a := &app{helm: cli.New()}
			a.helm.KubeConfig = tempFile(t, test.kubeconfig)
			_, _, err := a.loadKubeconfig()
			require.ErrorContains(t, err, test.wantErr)
		})
	}
}

func TestReadClusterDoesNotWaitForAReadThatHangs(t *testing.T) {
	a := &app{helm: cli.New(), timeout: time.Minute, stderr: io.Discard}
	a.helm.KubeConfig = kubeconfigFor(t, serveEmptyCluster(t))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	_, err := inCluster(ctx, a, func(ctx context.Context, client *cluster.Client) (*cluster.Snapshot, error) {
		s, err := client.Read(ctx, cluster.Want{Agents: true})
		cancel()
		<-t.Context().Done()
		return s, err
	})

	require.EqualError(t, err, "gave up after 1m0s while reading agents; check the cluster, or raise --timeout")
}

func TestAKubeconfigWithAnOIDCProviderWorks(t *testing.T) {
	claims := base64.RawURLEncoding.EncodeToString([]byte(`{"exp": 99999999999}`))
	token := "e30." + claims + ".e30"
	authorization := make(chan string, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		authorization <- r.Header.Get("Authorization")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	kubeconfig := tempFile(t, fmt.Sprintf(`
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %[1]q, insecure-skip-tls-verify: true}}]
users: [{name: test, user: {auth-provider: {name: oidc, config: {idp-issuer-url: %[1]q, client-id: a, id-token: %s}}}}]
`, server.URL, token))

	got := run("", "doctor", "--kubeconfig", kubeconfig)

	require.Contains(t, got.stderr, "rejects your credentials")
	assert.Equal(t, "Bearer "+token, <-authorization)
}

func TestWaitDoesNotTakeAClusterWithoutTheChartForClean(t *testing.T) {
	kubeconfig := kubeconfigFor(t, serveEmptyCluster(t))

	got := run("", "doctor", "--wait", "--timeout=1500ms", "--fail-on=never", "--kubeconfig", kubeconfig)

	assert.Contains(t, got.stderr, "gave up after 1.5s")
	assert.NotZero(t, got.exitCode)
}
