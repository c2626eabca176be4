//go:build e2e

package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

var restrictedLabels = map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}

// runCasesOfBothProfiles gives each case a namespace that holds nothing but what the case applies.
func (f *fixture) runCasesOfBothProfiles(t *testing.T) {
	runInParallel(t, "named targetPort", f.testNamedTargetPort)
	runInParallel(t, "app that ignores PORT", f.testAppThatIgnoresPort)
	runInParallel(t, "other ports", f.testOtherPorts)
	runInParallel(t, "port capture under restricted", f.testPortCapture)
	runInParallel(t, "Job", f.testJob)
	runInParallel(t, "sidecars of a running Pod", f.testSidecarsOfARunningPod)
	runInParallel(t, "helm test", f.testHelmTest)
}

func runInParallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

func (f *fixture) testNamedTargetPort(t *testing.T) {
	w := newAgent()
	w.namedTargetPort = true
	agent := f.deploy(f.newNamespace(t), w)
	f.assertProtected(t, agent, defaultAudience(agent))
}

func (f *fixture) testAppThatIgnoresPort(t *testing.T) {
	agent := f.deploy(f.newNamespace(t), newAgent("-ignore-env"))
	report := f.assertProtected(t, agent, defaultAudience(agent))
	assert.Equal(t, hostPort("127.0.0.1", appPort), report.Address)
	f.caller.assertUnauthorized(t, httpURL(agent.pod.Status.PodIP, appPort), "")
}

func (f *fixture) testOtherPorts(t *testing.T) {
	w := newAgent(fmt.Sprint("-other-port=", secondPort), fmt.Sprint("-other-port=", excludedPort))
	w.annotations = map[string]string{"kagenti.io/inbound-ports-exclude": fmt.Sprint(excludedPort)}
	n := f.newNamespace(t)
	agent := f.deploy(n, w)

	f.assertClosed(t, agent, secondPort)
	f.caller.reachAgent(t, httpURL(agent.serviceIP, excludedPort), "")

	// The port is closed because it is not declared, and not for want of a listener.
	n.callerIn(agent.pod).reachAgent(t, httpURL("127.0.0.1", secondPort), "")
}

func (f *fixture) testPortCapture(t *testing.T) {
	w := newAgent()
	w.annotations = map[string]string{"kagenti.io/capture": "port", "kagenti.io/inbound-bypass-paths": "/started"}
	w.namedTargetPort = true
	// The Pod is ready only when both have passed. Both paths are open, since proxy-sidecar has no relay.
	w.containerFields = "startupProbe: {httpGet: {path: /started, port: http}, periodSeconds: 1, failureThreshold: 120}, " +
		fmt.Sprintf("readinessProbe: {httpGet: {path: /readyz, port: %d}, periodSeconds: 1},", appPort)
	agent := f.deploy(newNamespace(t, f.release.Cluster, restrictedLabels), w)

	report := f.assertProtected(t, agent, defaultAudience(agent))
	assert.Equal(t, hostPort("127.0.0.1", movedAppPort), report.Address)
	f.caller.assertUnauthorized(t, httpURL(agent.pod.Status.PodIP, appPort), "")
	f.assertClosed(t, agent, movedAppPort)
	f.assertClosed(t, agent, forwardProxyPort)
}

func (f *fixture) testJob(t *testing.T) {
	n := f.newNamespace(t)
	n.runJob(fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {name: job}
spec:
  backoffLimit: 0
  template:
    metadata: {labels: {app: job, kagenti.io/type: agent}}
    spec:
      restartPolicy: Never
      containers: [{name: app, image: %q, args: [request, %q]}]
`, testImage("app"), f.plainApp.url))

	assert.Contains(t, n.kubectl("logs", "job/job", "--container=app").Stdout, `"status":200`)
	sidecars := n.kubectl("get", "pods", "--output=jsonpath={.items[*].spec.initContainers[*].name}")
	assert.Equal(t, "proxy-init authbridge-proxy", sidecars.Stdout)
}

func (f *fixture) testSidecarsOfARunningPod(t *testing.T) {
	n := f.newNamespace(t)
	agent := f.deploy(n, newAgent())

	assert.NotNil(t, serviceAccountVolume(t, agent.pod, "app").Projected)
	for _, sidecar := range []string{"proxy-init", "authbridge-proxy"} {
		assert.NotNil(t, serviceAccountVolume(t, agent.pod, sidecar).EmptyDir, "%s has the app's token", sidecar)
		otherImage := n.kubectl("set", "image", "pod/"+agent.pod.Name, sidecar+"="+testImage("app"))
		require.ErrorContains(t, otherImage.Err, "[proxy-image-changed]")
	}
	require.NoError(t, n.kubectl("annotate", "pod/"+agent.pod.Name, "example.com/note=allowed").Err)
	f.assertProtected(t, agent, defaultAudience(agent))
}

// serviceAccountVolume returns the volume that a container has where the ServiceAccount's token belongs.
func serviceAccountVolume(t *testing.T, pod corev1.Pod, containerName string) corev1.Volume {
	t.Helper()
	volumes := map[string]corev1.Volume{}
	for _, volume := range pod.Spec.Volumes {
		volumes[volume.Name] = volume
	}
	for _, mount := range containerNamed(t, &pod, containerName).VolumeMounts {
		if mount.MountPath == "/var/run/secrets/kubernetes.io/serviceaccount" {
			return volumes[mount.Name]
		}
	}
	require.FailNow(t, "nothing is mounted at the token's path", containerName)
	return corev1.Volume{}
}

func (f *fixture) testHelmTest(t *testing.T) {
	output := f.release.tryShell("helm test " + f.release.name + " -n " + f.release.namespace)
	require.NoError(t, output.Err)
	assert.Contains(t, output.Stdout, "Succeeded")
}

// assertBadTokensRefused needs the test issuer in the values.
func (f *fixture) assertBadTokensRefused(t *testing.T, agent deployed) {
	t.Helper()
	audience := defaultAudience(agent)
	f.assertProtected(t, agent, audience)

	expired := f.issuer.mint(t, url.Values{"audience": {audience}, "expired": {"true"}})
	otherIssuer := f.issuer.mint(t, url.Values{"audience": {audience}, "issuer": {"https://other.example"}})
	valid := f.issuer.tokenFor(t, audience)
	wrongSignature := valid[:strings.LastIndex(valid, ".")] + expired[strings.LastIndex(expired, "."):]

	f.caller.assertUnauthorized(t, agent.url, expired)
	f.caller.assertUnauthorized(t, agent.url, otherIssuer)
	f.caller.assertUnauthorized(t, agent.url, wrongSignature)
	// Upstream's proxy would open this path by default.
	f.caller.assertUnauthorized(t, agent.url+"/metrics", "")
}
