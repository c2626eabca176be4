//go:build e2e

package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
)

const (
	// apiServerPort matches the address in node/main.go.
	apiServerPort = "6443"
	// These are the chart's defaults.
	webhookPort = "9443"
	metricsPort = "8080"
	healthPort  = "8081"

	reachableMetric = "kagenti_webhook_api_server_reachable"
	replicaTimeout  = 30 * time.Second
)

// replica is one Pod of the server on the local node, whose network the tests share.
// Its methods that take a t report to it, so that they can be used inside eventually.
type replica struct {
	release  *release
	name     string
	ip       string
	isCutOff bool
}

// replicasOnNode waits for the two replicas, and returns them. They are reconnected when the test ends.
func (r *release) replicasOnNode(t *testing.T) []*replica {
	t.Helper()
	// Anywhere else, the firewall rules would be those of the user's own machine.
	requireLocalNode(t)

	var replicas []*replica
	for _, name := range r.awaitReplicas() {
		server := &replica{release: r, name: name}
		server.ip = server.pod(r.t).Status.PodIP
		require.NotEmpty(r.t, server.ip)
		r.t.Cleanup(server.reconnect)
		replicas = append(replicas, server)
	}
	return replicas
}

// cutOff drops the packets of the replica's connections to the API server, so that neither end is told.
// The API server can still call the replica, and the kubelet can still probe it.
func (p *replica) cutOff() {
	p.changeFirewall("--insert")
	p.isCutOff = true
}

func (p *replica) reconnect() {
	if !p.isCutOff {
		return
	}
	p.changeFirewall("--delete")
	p.isCutOff = false
}

func (p *replica) changeFirewall(operation string) {
	const format = "iptables --wait %s %s --protocol tcp %s --jump DROP"
	p.release.shell(fmt.Sprintf(format, operation, "INPUT --source "+p.ip, "--dport "+apiServerPort))
	p.release.shell(fmt.Sprintf(format, operation, "OUTPUT --destination "+p.ip, "--sport "+apiServerPort))
}

func (p *replica) pod(t require.TestingT) *corev1.Pod {
	pods := p.release.CoreV1().Pods(p.release.namespace)
	pod, err := pods.Get(p.release.t.Context(), p.name, metav1.GetOptions{})
	require.NoError(t, err)
	return pod
}

// get returns the status and the body of the replica's answer.
func (p *replica) get(t require.TestingT, port, path string) (int, string) {
	client := http.Client{Timeout: replicaTimeout}
	response, err := client.Get("http://" + net.JoinHostPort(p.ip, port) + path)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

// passesReadinessProbe asks the replica itself. The Pod's status follows only after several probes.
func (p *replica) passesReadinessProbe(t require.TestingT) bool {
	status, _ := p.get(t, healthPort, "/readyz")
	return status == http.StatusOK
}

// handshake verifies the replica's certificate against caBundle, as the API server does.
func (p *replica) handshake(t require.TestingT) error {
	roots, err := cert.NewPoolFromBytes(p.release.caBundle(t))
	require.NoError(t, err)
	config := &tls.Config{RootCAs: roots, ServerName: p.release.serviceHost()}
	dialer := &net.Dialer{Timeout: replicaTimeout}
	connection, err := tls.DialWithDialer(dialer, "tcp", net.JoinHostPort(p.ip, webhookPort), config)
	if err != nil {
		return err
	}
	return connection.Close()
}

// metric returns the value of a series, as text.
func (p *replica) metric(t require.TestingT, series string) string {
	_, metrics := p.get(t, metricsPort, "/metrics")
	_, rest, found := strings.Cut(metrics, "\n"+series+" ")
	require.True(t, found, "%s does not report %s", p.name, series)
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func (p *replica) reachableGauge(t require.TestingT) string {
	return p.metric(t, reachableMetric)
}

func (p *replica) awaitReachableGauge(want string) {
	p.release.t.Helper()
	p.release.eventually(func(t *assert.CollectT) {
		assert.Equal(t, want, p.reachableGauge(t), p.name)
	})
}

// awaitInService waits until the Pod's status and kube-proxy's rules both say that the replica gets calls, or not.
func (p *replica) awaitInService(want bool) {
	p.release.t.Helper()
	p.release.eventually(func(t *assert.CollectT) {
		require.Equal(t, want, p.pod(t).Status.ContainerStatuses[0].Ready, "%s is ready", p.name)

		rules := p.release.tryShell("iptables --wait --table nat --list-rules")
		require.NoError(t, rules.Err)
		isRouted := strings.Contains(rules.Stdout, "--to-destination "+p.ip+":")
		assert.Equal(t, want, isRouted, "the Service routes to %s", p.name)
	})
}
