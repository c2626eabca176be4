//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
)

// refetchDelay is what docs/issuer.md states.
const refetchDelay = 5 * time.Second

// issuerFixture is a release with an issuer of its own, which a test may disturb.
type issuerFixture struct {
	*fixture
	agents *namespace
}

func TestIssuers(t *testing.T) {
	run := func(name, releaseSuffix string, test func(issuerFixture, *testing.T)) {
		runInParallel(t, name, func(t *testing.T) {
			r := newParallelRelease(t, testenv.Helm4, defaultName+"-"+releaseSuffix)
			f := issuerFixture{fixture: newFixture(r), agents: r.agents()}
			f.trustsIssuer = true
			test(f, t)
		})
	}
	run("key rotation under load", "rotation", issuerFixture.testKeyRotation)
	run("down at the start and later", "outage", issuerFixture.testOutages)
	run("wrong issuer in an upgrade", "wrong", issuerFixture.testWrongIssuer)
	run("private CA", "private-ca", issuerFixture.testPrivateCA)
}

func issuerValues(issuer string) string {
	return fmt.Sprintf("defaults: {auth: {issuer: %q}}", issuer)
}

// proxyStatus is the builtin proxy's answer on /status.
type proxyStatus struct {
	Ready     bool
	Issuer    string
	Audiences []string
	Keys      int
	LastError string
	App       struct{ Answers bool }
	Outbound  struct{ RoutesError string }
}

func healthURL(pod corev1.Pod) string {
	return httpURL(pod.Status.PodIP, proxyHealthPort)
}

func (c caller) proxyStatus(t require.TestingT, pod corev1.Pod) proxyStatus {
	var status proxyStatus
	c.getJSON(t, healthURL(pod)+proxyconfig.StatusPath, "", &status)
	return status
}

func (n *namespace) assertProxyNeverRestarted(agent deployed) {
	n.t.Helper()
	const restarts = `{.status.initContainerStatuses[?(@.name=="authbridge-proxy")].restartCount}`
	assert.Equal(n.t, "0", n.kubectl("get", "pod", agent.pod.Name, "--output=jsonpath="+restarts).Stdout)
}

// awaitPodWithoutKeys waits for an agent whose app runs, and whose proxy has failed to get keys. That Pod must not be ready.
func (f issuerFixture) awaitPodWithoutKeys(t *testing.T) (corev1.Pod, proxyStatus) {
	t.Helper()
	var pod corev1.Pod
	var status proxyStatus
	f.agents.eventually(func(t *assert.CollectT) {
		pods := slices.DeleteFunc(f.agents.pods(t, "agent"), func(pod corev1.Pod) bool { return isReady(&pod) })
		require.Len(t, pods, 1)
		pod = pods[0]
		require.NotEmpty(t, pod.Status.PodIP)
		require.True(t, pod.Status.ContainerStatuses[0].Ready, "only the proxy may keep the Pod unready")
		status = f.caller.proxyStatus(t, pod)
		require.True(t, status.App.Answers)
		require.NotEmpty(t, status.LastError)
	})
	t.Log(status.LastError)
	assert.False(t, status.Ready)
	assert.Zero(t, status.Keys)
	return pod, status
}

// testKeyRotation includes the worst case, a new key at the start of the refetch delay.
func (f issuerFixture) testKeyRotation(t *testing.T) {
	f.startIssuer()
	f.release.install(issuerValues(f.issuer.url()))
	agent := f.deploy(f.agents, newAgent())
	audience := defaultAudience(agent)
	f.assertBadTokensRefused(t, agent)

	report := f.issuer.underLoad(t, agent.url, audience, func() {
		// This token is in the proxy's cache when its key is withdrawn.
		withdrawn := f.issuer.tokenFor(t, audience)
		f.caller.reachAgent(t, agent.url, withdrawn)

		f.issuer.rotateKeyTwice(t)
		current := f.issuer.tokenFor(t, audience)
		f.agents.eventually(func(t *assert.CollectT) {
			f.caller.reachAgent(t, agent.url, current)
		})
		f.caller.assertRefused(t, agent.url, withdrawn, http.StatusUnauthorized, "bad-signature")
	})

	assert.LessOrEqual(t, report.LongestFailure, refetchDelay, report.LastError)
	f.agents.assertProxyNeverRestarted(agent)
}

func (f issuerFixture) testOutages(t *testing.T) {
	f.release.install(issuerValues(f.issuer.url()))
	f.agents.apply(newAgent().manifest())
	pod, status := f.awaitPodWithoutKeys(t)
	assert.Contains(t, status.LastError, f.issuer.url())
	f.caller.assertRefused(t, httpURL(pod.Status.PodIP, appPort), "", http.StatusServiceUnavailable, "no-keys")
	f.caller.assertNoAnswer(t, httpURL(f.agents.serviceIP("agent"), appPort))

	f.startIssuer()
	agent := f.deploy(f.agents, newAgent())
	require.Equal(t, pod.UID, agent.pod.UID)
	audience := defaultAudience(agent)
	f.assertProtected(t, agent, audience)

	unused := f.issuer.tokenFor(t, audience)
	require.NoError(t, f.outside.kubectl("delete", "deployment", "issuer", "--cascade=foreground").Err)
	// A key that the proxy does not know makes it ask the issuer, and so notice the outage.
	ofUnknownKey := issuertest.New(f.issuer.url()).Token(audience, nil)
	f.agents.eventually(func(t *assert.CollectT) {
		require.Equal(t, http.StatusUnauthorized, f.caller.request(t, agent.url, ofUnknownKey).Status)
		status = f.caller.proxyStatus(t, pod)
		require.NotEmpty(t, status.LastError)
	})

	assert.True(t, status.Ready)
	f.caller.reachAgent(t, agent.url, unused)
	f.caller.assertUnauthorized(t, agent.url, "")
	f.agents.assertProxyNeverRestarted(agent)
}

func (f issuerFixture) testWrongIssuer(t *testing.T) {
	f.startIssuer()
	f.release.install(issuerValues(f.issuer.url()))
	w := newAgent()
	w.replicas = 2
	agent := f.deploy(f.agents, w)
	oldPods := f.agents.podNames()
	wrongIssuer := f.issuer.url() + "-typo"

	report := f.issuer.underLoad(t, agent.url, defaultAudience(agent), func() {
		f.release.upgrade(issuerValues(wrongIssuer))
		f.agents.awaitInjectionOf(t, wrongIssuer)
		require.NoError(t, f.agents.kubectl("rollout", "restart", "deployment/agent").Err)

		_, status := f.awaitPodWithoutKeys(t)
		assert.Equal(t, wrongIssuer, status.Issuer)
		assert.Contains(t, status.LastError, "404 Not Found")
		assert.Contains(t, status.LastError, "defaults.auth.issuer")

		const shortDeadline = `--patch={"spec": {"progressDeadlineSeconds": 10}}`
		require.NoError(t, f.agents.kubectl("patch", "deployment/agent", shortDeadline).Err)
		rollout := f.agents.kubectl("rollout", "status", "deployment/agent", "--timeout=2m")
		require.ErrorContains(t, rollout.Err, "exceeded its progress deadline")
	})

	assert.Zero(t, report.Failed, report.LastError)
	assert.Subset(t, f.agents.podNames(), oldPods)
	assert.Len(t, f.agents.podNames(), len(oldPods)+1)

	// The plugin gives a new proxy some time to turn ready.
	f.agents.eventually(func(collect *assert.CollectT) {
		fleet, _, err := f.release.Status(t.Context(), "--release", f.release.name, "-n", f.agents.name, "--probe")
		require.NoError(collect, err)
		require.Len(collect, fleet.Workloads, 1)
		assert.False(collect, fleet.Workloads[0].Proved)
		assert.Contains(collect, fleet.Workloads[0].Reasons, "not-proved")
		assert.Equal(collect, "no no-signing-keys", fleet.Workloads[0].ServingWithReasons())
	})
}

func (f issuerFixture) testPrivateCA(t *testing.T) {
	ca := testenv.NewCA("private", testenv.Year)
	certificate := ca.Issue(f.issuer.host, testenv.Year)
	f.startIssuer(fmt.Sprintf("-tls=%s%s", certificate.PEM(), certificate.KeyPEM()))
	issuer := "https://" + hostPort(f.issuer.host, secondPort) + "/realms/" + issuerRealm

	f.release.install(issuerValues(issuer))
	f.agents.apply(newAgent().manifest())
	_, status := f.awaitPodWithoutKeys(t)
	assert.Contains(t, status.LastError, "defaults.auth.caBundle")

	f.release.upgrade(fmt.Sprintf("defaults: {auth: {issuer: %q, caBundle: %q}}", issuer, ca.PEM()))
	f.agents.awaitInjectionOf(t, "BEGIN CERTIFICATE")
	require.NoError(t, f.agents.kubectl("rollout", "restart", "deployment/agent").Err)
	agent := f.deploy(f.agents, newAgent())

	token := f.issuer.mint(t, url.Values{"issuer": {issuer}, "audience": {defaultAudience(agent)}})
	f.caller.reachAgent(t, agent.url, token)
	f.caller.assertUnauthorized(t, agent.url, "")
}
