//go:build e2e

package e2e

import (
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

//go:embed testdata/probed-pod.yaml
var probedPodManifest string

// These match that manifest, and the double that it runs.
const (
	probedPodName = "probed"
	controlPort   = 8009
	probedPath    = "/private/ready"
	probeBody     = "private health report"
	preStopPath   = "/hooks/pre-stop"
)

// probedPod is the running Pod of that manifest.
type probedPod struct {
	*fixture
	namespace *namespace
	pod       corev1.Pod
}

func (f *fixture) runProbeCases(t *testing.T) {
	runInParallel(t, "probes and hooks with iptables", func(t *testing.T) {
		f.testProbesAndHooks(t, f.newNamespace(t), "iptables")
	})
	runInParallel(t, "probes and hooks with port capture under restricted", func(t *testing.T) {
		f.testProbesAndHooks(t, newNamespace(t, f.release.Cluster, restrictedLabels), "port")
	})
}

func (f *fixture) testProbesAndHooks(t *testing.T, n *namespace, capture string) {
	certificate := testenv.NewCA("unknown", testenv.Year).Issue("another.example", testenv.Year)
	placeholders := strings.NewReplacer(
		"$CAPTURE", capture,
		"$IMAGE", flowYAML(testImage("app")),
		"$TLS_FLAG", flowYAML(fmt.Sprintf("-tls=%s%s", certificate.PEM(), certificate.KeyPEM())),
	)
	n.apply(placeholders.Replace(probedPodManifest))
	p := probedPod{fixture: f, namespace: n, pod: n.awaitPod(probedPodName)}

	assert.Equal(t, "post-start began\npost-start ended\n", p.log(t, "sidecar"))
	p.assertProbeOpensNothing(t, http.StatusOK)
	p.assertNoCallerTriggersTheHook(t)
	events := n.kubectl("get", "events")
	require.NoError(t, events.Err)
	assert.NotContains(t, events.Stdout, "Liveness probe failed")

	p.control(t, "/fail")
	p.awaitUnready("app", "https", "grpc")
	p.assertProbeOpensNothing(t, http.StatusServiceUnavailable)

	p.control(t, "/close")
	p.awaitUnready("app", "https", "grpc", "tcp")

	p.control(t, "/recover")
	status := n.awaitPod(probedPodName).Status
	for _, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		assert.Zero(t, container.RestartCount, container.Name)
	}

	assert.Equal(t, "pre-stop began\npre-stop ended\nSIGTERM\n", p.deleteAndReadLog(t))
}

func (p probedPod) url(port int, path string) string {
	return httpURL(p.pod.Status.PodIP, port) + path
}

func (p probedPod) log(t *testing.T, container string) string {
	t.Helper()
	output := p.namespace.kubectl("logs", probedPodName, "--container="+container)
	require.NoError(t, output.Err)
	return output.Stdout
}

func (p probedPod) control(t *testing.T, path string) {
	t.Helper()
	result := p.namespace.callerIn(p.pod).request(t, httpURL("127.0.0.1", controlPort)+path, "")
	require.Equal(t, http.StatusOK, result.Status, "%+v", result)
}

// awaitUnready waits until exactly these containers make the Pod unready.
func (p probedPod) awaitUnready(containers ...string) {
	p.namespace.t.Helper()
	p.namespace.eventually(func(t *assert.CollectT) {
		pod := p.namespace.pod(t, probedPodName)
		var unready []string
		for _, container := range pod.Status.ContainerStatuses {
			if !container.Ready {
				unready = append(unready, container.Name)
			}
		}
		assert.ElementsMatch(t, containers, unready)
		assert.False(t, isReady(&pod))
	})
}

// assertProbeOpensNothing checks that another Pod learns only whether the app's readiness probe passes.
func (p probedPod) assertProbeOpensNothing(t *testing.T, relayStatus int) {
	t.Helper()
	p.caller.assertRefused(t, p.url(appPort, probedPath), "", http.StatusUnauthorized, "no-token")

	relay := containerNamed(t, &p.pod, "app").ReadinessProbe.HTTPGet
	result := p.caller.request(t, p.url(relay.Port.IntValue(), relay.Path), "")
	assert.Equal(t, relayStatus, result.Status)
	assert.NotContains(t, result.Body, probeBody)
}

// assertNoCallerTriggersTheHook tries each port of the Pod that has a listener.
func (p probedPod) assertNoCallerTriggersTheHook(t *testing.T) {
	t.Helper()
	ports := p.listeningPorts(t)
	require.Subset(t, ports, []int{appPort, proxyHealthPort})
	for _, port := range ports {
		p.caller.request(t, p.url(port, preStopPath), "")
	}
	for _, path := range []string{"app/preStop", "app/prestop", "app/readiness/../../.." + preStopPath} {
		p.caller.request(t, p.url(proxyHealthPort, proxyconfig.ProbePrefix+path), "")
	}
	assert.Empty(t, p.log(t, "app"))
}

// listeningSocket matches a line of /proc/net/tcp, where ports are in hexadecimal and the state 0A is LISTEN.
var listeningSocket = regexp.MustCompile(`:([0-9A-F]{4}) 0+:0000 0A `)

func (p probedPod) listeningPorts(t *testing.T) []int {
	t.Helper()
	sockets := testenv.Run(p.namespace.callerIn(p.pod).double("cat", "/proc/net/tcp*"))
	require.NoError(t, sockets.Err)
	ports := sets.New[int]()
	for _, match := range listeningSocket.FindAllStringSubmatch(sockets.Stdout, -1) {
		port, err := strconv.ParseUint(match[1], 16, 16)
		require.NoError(t, err)
		ports.Insert(int(port))
	}
	return sets.List(ports)
}

// deleteAndReadLog returns all that the app printed. It follows the log, which is deleted with the Pod.
func (p probedPod) deleteAndReadLog(t *testing.T) string {
	t.Helper()
	options := &corev1.PodLogOptions{Container: "app", Follow: true}
	stream, err := p.release.CoreV1().Pods(p.pod.Namespace).GetLogs(probedPodName, options).Stream(t.Context())
	require.NoError(t, err)
	defer stream.Close()

	// The Pod must end by itself, long before the kubelet would kill it.
	require.NoError(t, p.namespace.kubectl("delete", "pod", probedPodName, "--grace-period=600", "--timeout=2m").Err)
	log, err := io.ReadAll(stream)
	require.NoError(t, err)
	return string(log)
}
