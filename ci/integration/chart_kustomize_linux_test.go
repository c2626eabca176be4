package integration

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// kustomizationWithTheChart takes the namespace, the release's name and the Service's port.
const kustomizationWithTheChart = `
namespace: %[1]s
helmCharts:
  - name: kagenti-webhook
    releaseName: %[2]s
    skipTests: true
    valuesInline:
      fullnameOverride: %[2]s
      replicaCount: 0
      crds: {install: false}
      guard: {lockRunningPods: false}
      service: {port: %[3]s}
      defaults:
        auth: {issuer: "https://issuer.example"}
      webhook:
        namespaceSelector:
          matchExpressions:
            - {key: release, operator: In, values: [%[2]s]}
`

// Kustomize renders the chart for the namespace "default", and then moves the objects.
// The server listens on its Service's ClusterIP, which is in 127.0.0.0/8. Only Linux routes all of that to loopback.
func TestTheServerWorksInTheNamespaceThatKustomizeSets(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	require.NoError(t, r.CreateNamespace(t.Context(), r.namespace, nil))
	_, port, err := net.SplitHostPort(r.address)
	require.NoError(t, err)

	dir := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(dir, "charts", "kagenti-webhook"), os.DirFS(testenv.Path("chart"))))
	kustomization := fmt.Appendf(nil, kustomizationWithTheChart, r.namespace, r.name, port)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), kustomization, 0o600))
	// The Kustomize in kubectl does not accept Helm 4.
	apply := r.Shell(t.Context(), testenv.Helm3, "kubectl kustomize --enable-helm "+dir+" | kubectl apply -f -")
	require.NoError(t, testenv.Run(apply).Err)

	clusterIP := r.kubectl("get", "service", r.name, "-n", r.namespace, "-o", "jsonpath={.spec.clusterIP}")
	r.startReadyServer(net.JoinHostPort(clusterIP, port))
	r.eventually(agentPod(), hasDefaultSidecars)

	// The server also watches the ConfigMap in that namespace.
	r.kubectl("patch", "configmap", r.name+"-feature-gates", "-n", r.namespace,
		"--patch", `{"data": {"feature-gates.yaml": "globalEnabled: false"}}`)
	r.eventually(agentPod(), hasNoSidecars)
}
