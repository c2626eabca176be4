package integration

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// strictMesh stands in for a sidecar that requires mutual TLS. It closes each connection unless the port is excluded.
type strictMesh struct {
	net.Listener
	isExcluded func() bool
}

func (m strictMesh) Accept() (net.Conn, error) {
	for {
		conn, err := m.Listener.Accept()
		if err != nil || m.isExcluded() {
			return conn, err
		}
		// With the client's greeting read, the client sees EOF and not a reset.
		_, _ = conn.Read(make([]byte, 1<<16))
		_ = conn.Close()
	}
}

// The webhook listens on its Service's ClusterIP, and only Linux routes that range to loopback.
func TestTheDoctorNamesTheSidecarThatClosesAWebhooksConnections(t *testing.T) {
	r := healthy(t, "")
	_, port, err := net.SplitHostPort(testenv.FreeAddress())
	require.NoError(t, err)

	// As with a real mesh, the sidecar is in the Pods and not in their Deployment.
	addSidecar := func(*corev1.Pod) string {
		return `[{"op": "add", "path": "/spec/containers/-", "value":
			{"name": "istio-proxy", "image": "proxyv2", "env": [{"name": "PILOT_CERT_PROVIDER", "value": "istiod"}]}}]`
	}
	require.NoError(t, r.CreateNamespace(t.Context(), "meshed", nil))
	r.apply(configuration("Mutating", "mesh", only("meshed")+trustedWebhook(t, addSidecar)+", "+rulesForPods))
	eventually(t, func(t *assert.CollectT) {
		assert.Contains(t, r.tryKubectl("run try -n meshed --image=app --dry-run=server -o yaml").Stdout, "istio-proxy")
	})
	r.apply(webhookServer("meshed", 2))
	r.kubectl("patch", "service", "meshed", "-n", "meshed", "--type=merge", "--patch", "spec: {ports: [{port: "+port+"}]}")
	serverPods, err := r.AwaitPods(t.Context(), "meshed", "app=meshed", 2)
	require.NoError(t, err)
	r.apply(strings.Replace(readyEndpoints("meshed", 1), "port: 443", "port: "+port, 1) +
		"    targetRef: {kind: Pod, name: " + serverPods[0].Name + "}\n")

	ca := testenv.NewCA("meshed", testenv.Year)
	server := httptest.NewUnstartedServer(patchingHandler(t, func(*corev1.Pod) string { return "" }))
	require.NoError(t, server.Listener.Close())
	clusterIP := r.kubectl("get", "service", "meshed", "-n", "meshed", "-o", "jsonpath={.spec.clusterIP}")
	listener, err := net.Listen("tcp", net.JoinHostPort(clusterIP, port))
	require.NoError(t, err)
	server.Listener = strictMesh{Listener: listener, isExcluded: func() bool {
		pods, err := r.CoreV1().Pods("meshed").List(context.Background(), metav1.ListOptions{})
		return err == nil && slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
			return pod.Annotations["traffic.sidecar.istio.io/excludeInboundPorts"] == port
		})
	}}
	server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue("meshed.meshed.svc", testenv.Year).TLS()}}
	server.StartTLS()
	t.Cleanup(server.Close)

	r.apply(configuration("Validating", "meshed", only(r.name)+rulesForPods+fmt.Sprintf(
		", clientConfig: {service: {name: meshed, namespace: meshed, port: %s}, caBundle: %s}", port, encoded(ca.PEM()))))
	r.awaitDenial(agentPod(), "EOF")

	finding := r.awaitFinding("doctor", fault{code: "canary-failed", severity: "error", mentions: "Istio's sidecar istio-proxy"})
	assert.NotContains(t, finding.Fix, "firewall")

	shell(t, r.Cluster, finding.Command)
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) { assert.Equal(t, defaultSidecars, initNames(pod)) })
	findings, _ := kagenti(t, r.Cluster, "doctor")
	assert.Empty(t, findings.With("error"))
}
