//go:build e2e

package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

const proxyConfigAnnotation = "kagenti.io/authbridge-config"

// configWithoutChecks has no pipeline, so the real proxy would let every request in, and its double would exit.
var configWithoutChecks = fmt.Sprintf(`{"mode": "proxy-sidecar", "listener": {"reverse_proxy_addr": ":%d", `+
	`"reverse_proxy_backend": %q}}`, inboundProxyPort, httpURL("127.0.0.1", appPort))

// TestProxySidecar gives each case a namespace that holds nothing but what the case applies.
func TestProxySidecar(t *testing.T) {
	f := newProxySidecarFixture(t)

	// This comes first, so that no policy of the guard can be left over.
	t.Run("default values", f.testDefaultValues)

	f.release.upgrade(fmt.Sprintf(`
guard: {enabled: true}
defaults:
  auth:
    issuer: %q
    routes: [{host: %q, targetAudience: values-tool, tokenScopes: read write}]
`, f.issuer.url(), f.valuesTool.serviceIP))

	t.Run("issuer in the values", func(t *testing.T) {
		runInParallel(t, "tokens", f.testTokens)
		runInParallel(t, "named targetPort", f.testNamedTargetPort)
		runInParallel(t, "app that ignores PORT", f.testAppThatIgnoresPort)
		runInParallel(t, "other ports", f.testOtherPorts)
		runInParallel(t, "port capture under restricted", f.testPortCapture)
		runInParallel(t, "exchange by a route in the values", f.testRouteInValues)
		runInParallel(t, "exchange by a route in routes.yaml", f.testRouteInFile)
		runInParallel(t, "Job", f.testJob)
		runInParallel(t, "Job as root with credentials", f.testJobWithCredentials)
		runInParallel(t, "Pod with a configuration of its own", f.testOwnConfiguration)
		runInParallel(t, "helm test", f.testHelmTest)
	})
}

func runInParallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

func (f *proxySidecarFixture) testTokens(t *testing.T) {
	agent := f.deploy(f.newNamespace(t), newAgent())
	audience := defaultAudience(agent)
	f.assertProtected(t, agent, audience)

	expired := f.issuer.mint(t, url.Values{"audience": {audience}, "expired": {"true"}})
	otherIssuer := f.issuer.mint(t, url.Values{"audience": {audience}, "issuer": {"https://other.example"}})
	valid := f.issuer.tokenFor(t, audience)
	wrongSignature := valid[:strings.LastIndex(valid, ".")] + expired[strings.LastIndex(expired, "."):]

	t.Run("expired", func(t *testing.T) {
		f.caller.assertUnauthorized(t, agent.url, expired)
	})
	t.Run("another issuer", func(t *testing.T) {
		f.caller.assertUnauthorized(t, agent.url, otherIssuer)
	})
	t.Run("wrong signature", func(t *testing.T) {
		f.caller.assertUnauthorized(t, agent.url, wrongSignature)
	})
	t.Run("metrics, which the proxy would open by default", func(t *testing.T) {
		f.caller.assertUnauthorized(t, agent.url+"/metrics", "")
	})
	t.Run("the proxy has no ServiceAccount token", func(t *testing.T) {
		// The proxy's double also exits if it can read a token.
		assert.NotNil(t, serviceAccountVolume(t, agent.pod, "app").Projected)
		assert.NotNil(t, serviceAccountVolume(t, agent.pod, "authbridge-proxy").EmptyDir)
		assert.NotNil(t, serviceAccountVolume(t, agent.pod, "proxy-init").EmptyDir)
	})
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

func containerNamed(t *testing.T, pod *corev1.Pod, name string) corev1.Container {
	t.Helper()
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if container.Name == name {
			return container
		}
	}
	require.FailNow(t, "the Pod lacks a container", name)
	return corev1.Container{}
}

func (f *proxySidecarFixture) testNamedTargetPort(t *testing.T) {
	w := newAgent()
	w.namedTargetPort = true
	agent := f.deploy(f.newNamespace(t), w)
	f.assertProtected(t, agent, defaultAudience(agent))
}

func (f *proxySidecarFixture) testAppThatIgnoresPort(t *testing.T) {
	agent := f.deploy(f.newNamespace(t), newAgent("-ignore-env"))
	report := f.assertProtected(t, agent, defaultAudience(agent))
	assert.Equal(t, hostPort("127.0.0.1", appPort), report.Address)
	f.caller.assertUnauthorized(t, httpURL(agent.pod.Status.PodIP, appPort), "")
}

func (f *proxySidecarFixture) testOtherPorts(t *testing.T) {
	w := newAgent(fmt.Sprint("-other-port=", secondPort), fmt.Sprint("-other-port=", excludedPort))
	w.annotations = map[string]string{"kagenti.io/inbound-ports-exclude": fmt.Sprint(excludedPort)}
	n := f.newNamespace(t)
	agent := f.deploy(n, w)

	f.assertClosed(t, agent, secondPort)
	f.assertClosed(t, agent, forwardProxyPort)
	f.caller.reachAgent(t, httpURL(agent.serviceIP, excludedPort), "")

	// Both closed ports have a listener.
	inside := n.callerIn(agent.pod)
	inside.reachAgent(t, httpURL("127.0.0.1", secondPort), "")
	assert.NotZero(t, inside.request(t, httpURL("127.0.0.1", forwardProxyPort), "").Status)
}

func (f *proxySidecarFixture) testPortCapture(t *testing.T) {
	w := newAgent()
	w.annotations = map[string]string{"kagenti.io/capture": "port", "kagenti.io/inbound-bypass-paths": "/started"}
	w.namedTargetPort = true
	// The Pod is ready only when both have passed, and both go through the proxy.
	w.probes = "startupProbe: {httpGet: {path: /started, port: http}, periodSeconds: 1, failureThreshold: 120}, " +
		fmt.Sprintf("readinessProbe: {httpGet: {path: /readyz, port: %d}, periodSeconds: 1},", appPort)
	restricted := map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}
	agent := f.deploy(newNamespace(t, f.release.Cluster, restricted), w)

	report := f.assertProtected(t, agent, defaultAudience(agent))
	assert.Equal(t, hostPort("127.0.0.1", movedAppPort), report.Address)
	f.caller.assertUnauthorized(t, httpURL(agent.pod.Status.PodIP, appPort), "")
	f.assertClosed(t, agent, movedAppPort)
	f.assertClosed(t, agent, forwardProxyPort)
}

func (f *proxySidecarFixture) testJob(t *testing.T) {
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
`, testImage("app"), f.fileTool.url))

	assert.Contains(t, n.kubectl("logs", "job/job", "--container=app").Stdout, `"status":200`)
	sidecars := n.kubectl("get", "pods", "--output=jsonpath={.items[*].spec.initContainers[*].name}")
	assert.Equal(t, "proxy-init authbridge-proxy", sidecars.Stdout)
}

// runJob applies a manifest, and waits until its Job, which is named job, has completed.
func (n *namespace) runJob(manifest string) {
	n.t.Helper()
	n.apply(manifest)
	wait := n.kubectl("wait", "--for=condition=Complete", "--timeout="+podStartTimeout.String(), "job/job")
	require.NoError(n.t, wait.Err)
}

func (f *proxySidecarFixture) testOwnConfiguration(t *testing.T) {
	w := newAgent()
	w.annotations = map[string]string{proxyConfigAnnotation: configWithoutChecks}
	agent := f.deploy(f.newNamespace(t), w)

	assert.Contains(t, agent.pod.Annotations[proxyConfigAnnotation], "jwt-validation")
	f.assertProtected(t, agent, defaultAudience(agent))
}

func (f *proxySidecarFixture) testHelmTest(t *testing.T) {
	output := f.release.tryShell("helm test " + f.release.name + " -n " + f.release.namespace)
	require.NoError(t, output.Err)
	assert.Contains(t, output.Stdout, "Succeeded")
}

// testDefaultValues installs the chart with no issuer and no guard. It sets only an audience.
func (f *proxySidecarFixture) testDefaultValues(t *testing.T) {
	// The proxy has both variables, and must expand them in the issuer's settings but not here.
	const audience = "$ISSUER-${KEYCLOAK_REALM}"
	// As on the platform, the issuer's public name is not where Pods reach it.
	const publicIssuer = "https://keycloak.example/realms/" + issuerRealm

	f.release.in(t).install(fmt.Sprintf(`defaults: {auth: {issuer: "", audience: %q}}`, audience))
	n := f.newNamespace(t)
	n.apply(fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata: {name: authbridge-config}
data: {ISSUER: %q, KEYCLOAK_URL: %q, KEYCLOAK_REALM: %q}
`, publicIssuer, httpURL(f.issuer.host, issuerPort), issuerRealm))
	toolWorkload := newAgent()
	toolWorkload.name = "tool"
	toolWorkload.labels = map[string]string{"kagenti.io/type": "tool"}
	n.apply(toolWorkload.manifest()) // It starts while the agent does.
	agent := f.deploy(n, newAgent())
	tool := f.deploy(n, toolWorkload)
	valid := f.issuer.mint(t, url.Values{"issuer": {publicIssuer}, "audience": {audience}})

	t.Run("a dollar sign in the audience", func(t *testing.T) {
		expanded := f.issuer.mint(t, url.Values{"issuer": {publicIssuer}, "audience": {publicIssuer + "-" + issuerRealm}})
		otherIssuer := f.issuer.tokenFor(t, audience)
		f.caller.assertUnauthorized(t, agent.url, "")
		f.caller.reachAgent(t, agent.url, valid)
		f.caller.assertUnauthorized(t, agent.url, expanded)
		f.caller.assertUnauthorized(t, agent.url, otherIssuer)
	})
	t.Run("a tool is protected", func(t *testing.T) {
		f.caller.assertUnauthorized(t, tool.url, "")
		f.caller.reachAgent(t, tool.url, valid)
	})
	t.Run("no edit of a running Pod turns its check off", func(t *testing.T) {
		pod := "pod/" + agent.pod.Name
		changed := n.kubectl("annotate", pod, "--overwrite", proxyConfigAnnotation+"="+configWithoutChecks)
		require.ErrorContains(t, changed.Err, "[proxy-config-changed]")
		removed := n.kubectl("annotate", pod, proxyConfigAnnotation+"-")
		require.ErrorContains(t, removed.Err, "[proxy-config-changed]")
		otherImage := n.kubectl("set", "image", pod, "authbridge-proxy="+testImage("app"))
		require.ErrorContains(t, otherImage.Err, "[proxy-image-changed]")
		unrelated := n.kubectl("annotate", pod, "example.com/note=allowed")
		require.NoError(t, unrelated.Err)

		f.caller.assertUnauthorized(t, agent.url, "")
		f.caller.reachAgent(t, agent.url, valid)
	})
}
