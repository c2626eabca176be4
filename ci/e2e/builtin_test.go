//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// TestDefaultInstall sets no value but the image.
func TestDefaultInstall(t *testing.T) {
	f := newFixture(newRelease(t, testenv.Helm4, defaultName))
	f.release.install("")
	// Only the agent with client credentials uses it.
	f.startIssuer()

	f.runStreamCases(t)
	f.runCasesOfBothProfiles(t)
	runInParallel(t, "ServiceAccount tokens", f.testServiceAccountTokens)
	runInParallel(t, "dotted path", f.testDottedPath)
	runInParallel(t, "app that listens only at the Pod's address", f.testAppAtPodAddress)
	runInParallel(t, "metrics port declared first", f.testMetricsPortFirst)
	runInParallel(t, "copy by kubectl debug", f.testDebugCopy)
	f.runProbeCases(t)
	f.runRouteCases(t)
	f.runRollingUpdateCases(t, newConnections, keptConnections)
	runInParallel(t, "client credentials and authbridge-config", f.testClientCredentials)
}

func (f *fixture) testServiceAccountTokens(t *testing.T) {
	n := f.newNamespace(t)
	agent := f.deploy(n, newAgent())
	audience := defaultAudience(agent)

	f.caller.assertRefused(t, agent.url, "", http.StatusUnauthorized, "no-token")

	report := f.caller.reachAgent(t, agent.url, f.serviceAccountToken(t, n.name, audience))
	assert.Equal(t, "system:serviceaccount:"+n.name+":default", report.Subject)

	fromAnotherNamespace := f.serviceAccountToken(t, f.outside.name, audience)
	f.caller.assertRefused(t, agent.url, fromAnotherNamespace, http.StatusForbidden, "caller-not-allowed")

	forAnotherAgent := f.serviceAccountToken(t, n.name, n.name+"/other")
	f.caller.assertRefused(t, agent.url, forAnotherAgent, http.StatusUnauthorized, "wrong-audience")
}

func (f *fixture) testDottedPath(t *testing.T) {
	agent := f.deploy(f.newNamespace(t), newAgent())
	posting := f.caller.withFlags("-size=1")

	f.caller.assertRefused(t, agent.url+dottedPath, "", http.StatusUnauthorized, "no-token")
	posting.assertRefused(t, agent.url+dottedPath, "", http.StatusUnauthorized, "no-token")
	posting.assertRefused(t, agent.url+"/healthz", "", http.StatusUnauthorized, "no-token")
	f.caller.reachAgent(t, agent.url+dottedPath, f.tokenFor(t, agent, defaultAudience(agent)))
}

func (f *fixture) testAppAtPodAddress(t *testing.T) {
	agent := f.deploy(f.newNamespace(t), newAgent("-pod-address"))

	report := f.assertProtected(t, agent, defaultAudience(agent))
	assert.Equal(t, hostPort(agent.pod.Status.PodIP, appPort), report.Address)
	f.caller.assertUnauthorized(t, httpURL(agent.pod.Status.PodIP, appPort), "")
}

func (f *fixture) testMetricsPortFirst(t *testing.T) {
	w := newAgent(fmt.Sprint("-other-port=", secondPort))
	w.earlierPorts = fmt.Sprintf("{name: metrics, containerPort: %d},", secondPort)
	agent := f.deploy(f.newNamespace(t), w)
	token := f.tokenFor(t, agent, defaultAudience(agent))

	for _, host := range []string{agent.serviceIP, agent.pod.Status.PodIP} {
		for _, port := range []int{secondPort, appPort} {
			target := httpURL(host, port) + "/metrics"
			f.caller.assertRefused(t, target, "", http.StatusUnauthorized, "no-token")
			assert.Equal(t, hostPort("127.0.0.1", port), f.caller.reachAgent(t, target, token).Address)
		}
	}
}

// testDebugCopy has a copy that keeps the sidecars, but that kubectl has stripped of its labels, annotations and probes.
func (f *fixture) testDebugCopy(t *testing.T) {
	n := f.newNamespace(t)
	w := newAgent()
	w.containerFields = "readinessProbe: {httpGet: {path: /private, port: http}, periodSeconds: 1}, " +
		"lifecycle: {preStop: {httpGet: {path: /private, port: http}}},"
	agent := f.deploy(n, w)

	debug := n.kubectl("debug", agent.pod.Name, "--copy-to=copy", "--profile=general",
		"--image="+testImage("app"), "--", "/double", "pause")
	require.NoError(t, debug.Err)
	copied := deployed{pod: n.awaitPod("copy")}
	copied.url = httpURL(copied.pod.Status.PodIP, appPort)

	// Without its probes, the copy is ready before the proxy has its keys.
	n.eventually(func(t *assert.CollectT) {
		require.True(t, f.caller.proxyStatus(t, copied.pod).Ready)
		f.caller.reachAgent(t, copied.url+"/healthz", "")
	})
	f.assertProtected(t, copied, defaultAudience(agent))
}

// testClientCredentials has an agent as the platform makes it, which trusts the namespace's issuer and not the cluster.
func (f *fixture) testClientCredentials(t *testing.T) {
	n := f.newNamespace(t)
	n.apply(credentialsSecret + f.issuer.platformConfigMap())
	w := newAgent()
	w.annotations = credentialsAnnotations
	agent := f.deploy(n, w)
	tokenFor := func(audience string) string {
		return f.issuer.mint(t, url.Values{"issuer": {publicIssuer}, "audience": {audience}})
	}

	assert.Equal(t, "alice", f.caller.reachAgent(t, agent.url, tokenFor(clientID)).Subject)
	f.caller.reachAgent(t, agent.url, tokenFor(defaultAudience(agent)))
	f.caller.assertRefused(t, agent.url, "", http.StatusUnauthorized, "no-token")
	f.caller.assertRefused(t, agent.url, tokenFor("another-client"), http.StatusUnauthorized, "wrong-audience")
	f.caller.assertUnauthorized(t, agent.url, f.serviceAccountToken(t, n.name, clientID))
}

// TestADeletedPodFinishesItsRequest has an app that answers only after its SIGTERM.
// The kubelet stops a native sidecar after the app, and any other container together with it.
func TestADeletedPodFinishesItsRequest(t *testing.T) {
	for name, isNative := range map[string]bool{"native": true, "ordinary": false} {
		runInParallel(t, name+" sidecar", func(t *testing.T) {
			f := newFixture(newParallelRelease(t, testenv.Helm4, defaultName+"-"+name))
			f.release.upgrade(fmt.Sprintf("defaults: {nativeSidecars: %t}", isNative))
			n := f.release.agents()
			agent := f.deploy(n, newAgent())
			require.Equal(t, isNative, containerNamed(t, &agent.pod, "authbridge-proxy").RestartPolicy != nil)
			token := f.tokenFor(t, agent, defaultAudience(agent))

			var request errgroup.Group
			var result outcome
			request.Go(func() error {
				output := testenv.Run(f.caller.double("request", "-token="+token, "-timeout=2m", agent.url+"/after-sigterm"))
				if output.Err != nil {
					return output.Err
				}
				return json.Unmarshal([]byte(output.Stdout), &result)
			})
			n.eventually(func(t *assert.CollectT) {
				metrics := f.caller.request(t, healthURL(agent.pod)+proxyconfig.MetricsPath, "")
				assert.Contains(t, metrics.Body, `kagenti_proxy_requests_total{code="200",reason="valid-token"} 1`)
			})
			// The Pod must end by itself, long before the kubelet would kill it.
			require.NoError(t, n.kubectl("delete", "pod", agent.pod.Name, "--grace-period=600", "--timeout=2m").Err)

			require.NoError(t, request.Wait())
			assert.Equal(t, http.StatusOK, result.Status)
			assert.Contains(t, result.Body, token, "the agent's whole report arrived")
		})
	}
}
