//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// arrangement is one way in which a Pod can be in a mesh.
type arrangement struct {
	name string
	mesh mesh
	// fixture is a file of server/inject/testdata/meshes. An ambient mesh adds nothing to a Pod, and so has none.
	fixture string
	// meshLast has the mesh's rules written after ours.
	meshLast bool
	// ipv4Only leaves the Pod's IPv6 address without the mesh's rules.
	ipv4Only bool
	// ownCases are those that only this mesh has.
	ownCases func(*meshedPod, *testing.T, ipFamily)
}

var arrangements = []arrangement{
	{name: "after Istio's init container", mesh: istioSidecar, fixture: "istio-native.yaml", ownCases: (*meshedPod).testIstioAgent},
	{name: "after Istio's CNI plugin", mesh: istioSidecar, fixture: "istio-cni-last.yaml", ownCases: (*meshedPod).testIstioUser},
	{name: "before Istio's init container", mesh: istioSidecar, fixture: "istio-first.yaml", meshLast: true, ownCases: (*meshedPod).testIstioUser},
	{name: "after Istio ambient", mesh: istioAmbient, ownCases: (*meshedPod).testAmbient},
	{name: "before Istio ambient", mesh: istioAmbient, meshLast: true, ownCases: (*meshedPod).testAmbient},
	{name: "after Linkerd without IPv6", mesh: linkerd, fixture: "linkerd-native.yaml", ipv4Only: true, ownCases: (*meshedPod).testLinkerd},
	{name: "after Linkerd", mesh: linkerd, fixture: "linkerd-cni-first.yaml", ownCases: (*meshedPod).testLinkerd},
	{name: "before Linkerd", mesh: linkerd, fixture: "linkerd-cni-first.yaml", meshLast: true, ownCases: (*meshedPod).testLinkerd},
}

// testMeshes runs proxy-init and the proxy beside each mesh's rules, and a stand-in for its proxy.
func testMeshes(t *testing.T) {
	backends := availableBackends(t)
	for _, b := range backends {
		for _, a := range arrangements {
			runInParallel(t, a.name+" in "+string(b), func(t *testing.T) {
				startMeshedPod(t, a, b).test(t)
			})
		}
	}
	// We write no rules under capture: port, so neither the order nor the backend matters.
	for _, a := range []arrangement{
		{name: "Istio", mesh: istioSidecar, fixture: "istio-cni-last.yaml"},
		{name: "Istio ambient", mesh: istioAmbient},
		{name: "Linkerd", mesh: linkerd, fixture: "linkerd-cni-first.yaml"},
	} {
		runInParallel(t, "capture port with "+a.name, func(t *testing.T) {
			testPortCaptureInMesh(t, a, backends[0])
		})
	}
}

func testPortCaptureInMesh(t *testing.T, a arrangement, b backend) {
	p := &meshedPod{redirectFixture: newRedirectFixture(t, dualStack), arrangement: a}
	p.admitted = p.admit("proxy: {capture: port}", a.original(t))
	for _, family := range dualStack {
		a.mesh.writeRules(p.pod, b, family)
	}
	app := containerNamed(t, p.admitted, "app")
	line := []string{"env"}
	for _, variable := range app.Env {
		line = append(line, variable.Name+"="+variable.Value)
	}
	p.app.Kill()
	p.pod.start("moved-app", httpURL(ipv4.loopback, movedAppPort), append(line, doublePath("double"), "agent")...)
	p.startMeshProxy(a.mesh.delivery)
	p.startProxy(p.admitted)

	for _, family := range dualStack {
		p.assertDelivered(t, 2, family, appPort, func(url string) {
			p.assertNeedsToken(t, p.outside.caller(), url, movedAppPort)
		})
		p.assertDeliveryRefused(t, family, movedAppPort)
		p.assertProbes(t, family, app, http.StatusOK)
		p.assertProbes(t, family, containerNamed(t, p.admitted, "authbridge-proxy"), http.StatusOK)
	}
}

// availableBackends returns those that this kernel has, and prints the others.
func availableBackends(t *testing.T) []backend {
	t.Helper()
	n := newNetworkNamespace(t)
	var available []backend
	for _, b := range []backend{"nft", "legacy"} {
		ipv4Err := testenv.Run(n.command(b.command(ipv4), "-w", "-t", "nat", "-S")).Err
		ipv6Err := testenv.Run(n.command(b.command(ipv6), "-w", "-t", "nat", "-S")).Err
		if err := errors.Join(ipv4Err, ipv6Err); err != nil {
			fmt.Printf("NOT RUN: %s with the %s backend: %v\n", t.Name(), b, err)
			continue
		}
		available = append(available, b)
	}
	require.NotEmpty(t, available)
	return available
}

// meshedPod runs in an arrangement. Its cases take turns, so that each can tell what the mesh delivered for it.
type meshedPod struct {
	*redirectFixture
	arrangement
	admitted *corev1.Pod
	// meshed are the IP families that have the mesh's rules.
	meshed    []ipFamily
	meshProxy *testenv.Process
	proxy     *testenv.Process
}

func startMeshedPod(t *testing.T, a arrangement, b backend) *meshedPod {
	p := &meshedPod{redirectFixture: newRedirectFixture(t, dualStack, appMetricsPort, envoyAdminPort), arrangement: a, meshed: dualStack}
	if a.ipv4Only {
		p.meshed = []ipFamily{ipv4}
	}
	p.admitted = p.admit(excludeOnePort, a.original(t))

	proxyInit := containerNamed(t, p.admitted, "proxy-init")
	if a.meshLast {
		require.NoError(t, p.run(proxyInit).Err)
	}
	for _, family := range p.meshed {
		a.mesh.writeRules(p.pod, b, family)
	}
	if !a.meshLast {
		require.NoError(t, p.run(proxyInit).Err)
	}
	p.startMeshProxy(a.mesh.delivery)
	// The proxy fetches the issuer's keys through the mesh.
	p.proxy = p.startProxy(p.admitted)
	return p
}

// original returns the Pod before we inject it.
func (a arrangement) original(t *testing.T) *corev1.Pod {
	t.Helper()
	if a.fixture == "" {
		return probedAgent()
	}
	content, err := os.ReadFile(testenv.Path("server", "inject", "testdata", "meshes", a.fixture))
	require.NoError(t, err)
	var pod corev1.Pod
	require.NoError(t, yaml.UnmarshalStrict(content, &pod))
	return &pod
}

// startMeshProxy starts the stand-in, in place of any that runs.
func (p *meshedPod) startMeshProxy(delivery string) {
	p.t.Helper()
	p.meshProxy.Kill()
	line := append(asUser(p.mesh.user), "./doubles/double", "mesh", "-delivery="+delivery,
		fmt.Sprint("-inbound=", p.mesh.inboundPort), fmt.Sprint("-outbound=", p.mesh.outboundPort))
	for _, port := range p.mesh.ownPorts {
		line = append(line, fmt.Sprint("-port=", port))
	}
	for _, container := range slices.Concat(p.admitted.Spec.InitContainers, p.admitted.Spec.Containers) {
		for _, variable := range container.Env {
			if variable.Name == "ISTIO_KUBE_APP_PROBERS" || variable.Name == "ISTIO_PROMETHEUS_ANNOTATIONS" {
				line = append(line, "-"+variable.Name+"="+variable.Value)
			}
		}
	}
	openedLast := p.mesh.ownPorts[len(p.mesh.ownPorts)-1]
	p.meshProxy = p.pod.start("mesh", httpURL(ipv4.loopback, openedLast), line...)
}

func (p *meshedPod) test(t *testing.T) {
	forEach := func(name string, families []ipFamily, test func(*testing.T, ipFamily)) {
		for _, family := range families {
			t.Run(name+" over "+family.name, func(t *testing.T) { test(t, family) })
		}
	}
	forEach("deliveries", p.meshed, p.testDeliveries)
	forEach("the mesh's ports", dualStack, p.testMeshPorts)
	forEach("probes", dualStack, func(t *testing.T, family ipFamily) {
		p.assertProbes(t, family, containerNamed(t, p.admitted, "app"), http.StatusOK)
		p.assertProbes(t, family, containerNamed(t, p.admitted, "authbridge-proxy"), http.StatusOK)
	})
	forEach("the Pod's own calls", dualStack, p.testOwnCalls)
	forEach("this mesh's ways", p.meshed, func(t *testing.T, family ipFamily) { p.ownCases(p, t, family) })
	if p.ipv4Only {
		t.Run("callers over IPv6", func(t *testing.T) { p.assertProtectedFrom(t, p.outside.caller(), ipv6.pod) })
	}

	p.app.Kill()
	forEach("app stopped", dualStack, func(t *testing.T, family ipFamily) {
		p.assertProbes(t, family, containerNamed(t, p.admitted, "app"), http.StatusServiceUnavailable)
	})
	forEach("app only on the Pod's address", p.meshed, p.testAppOnPodAddress)

	p.meshProxy.Kill()
	forEach("mesh stopped", dualStack, func(t *testing.T, family ipFamily) {
		health := p.outside.caller().request(t, httpURL(family.pod, proxyHealthPort)+proxyconfig.LivePath, "")
		assert.Equal(t, http.StatusOK, health.Status, "%+v", health)
	})

	p.startApp()
	p.startMeshProxy(p.mesh.delivery)
	p.proxy.Kill()
	forEach("proxy stopped", p.meshed, func(t *testing.T, family ipFamily) {
		p.assertDeliveryRefused(t, family, appPort)
	})
}

// assertDelivered checks how many requests the mesh delivers to a port of the Pod while call runs.
func (p *meshedPod) assertDelivered(t *testing.T, want int, family ipFamily, port int, call func(url string)) {
	t.Helper()
	before := p.meshProxy.Log()
	call(httpURL(family.pod, port))
	delivery := "delivering to " + hostPort(family.pod, port) + "\n"
	assert.Equal(t, strings.Repeat(delivery, want), strings.TrimPrefix(p.meshProxy.Log(), before))
}

func (p *meshedPod) assertDeliveryRefused(t *testing.T, family ipFamily, port int) {
	t.Helper()
	p.assertDelivered(t, 1, family, port, func(url string) {
		result := p.outside.caller().request(t, url, "")
		assert.Equal(t, http.StatusBadGateway, result.Status, "%s: %+v", url, result)
		assert.Contains(t, result.Body, "connection refused", url)
	})
}

// assertDeliveryNeedsToken makes one call without a token, and one with.
func (p *meshedPod) assertDeliveryNeedsToken(t *testing.T, c caller, family ipFamily, port int, path string) {
	t.Helper()
	p.assertDelivered(t, 2, family, port, func(url string) {
		p.assertNeedsToken(t, c, url+path, port)
	})
}

func (p *meshedPod) testDeliveries(t *testing.T, family ipFamily) {
	outside := p.outside.caller()
	p.assertDeliveryNeedsToken(t, outside, family, appPort, "/")
	p.assertDeliveryNeedsToken(t, outside, family, appMetricsPort, "/metrics")
	p.assertDeliveryRefused(t, family, secondPort)
	p.assertDelivered(t, 1, family, excludedPort, func(url string) { outside.reachAgent(t, url, "") })
	p.assertDelivered(t, 1, family, inboundProxyPort, func(url string) { outside.assertUnauthorized(t, url, "") })
	// The app's probe has this path.
	p.assertDelivered(t, 1, family, appPort, func(url string) { outside.assertUnauthorized(t, url+"/health", "") })
	p.testDatagrams(t, family)
}

func (p *meshedPod) testMeshPorts(t *testing.T, family ipFamily) {
	for _, port := range p.mesh.ownPorts {
		p.assertDelivered(t, 0, family, port, func(url string) {
			assertArrivedAt(t, port, p.outside.caller().reachAgent(t, url, ""))
		})
	}
}

// testIstioAgent is for the fixture with merged metrics and a preStop hook.
func (p *meshedPod) testIstioAgent(t *testing.T, family ipFamily) {
	agent := httpURL(family.pod, istioAgentPort)
	report := p.outside.caller().reachAgent(t, agent+"/stats/prometheus", "")
	assertArrivedAt(t, appMetricsPort, report)
	p.pod.callerAs(p.mesh.user).assertUnauthorized(t, httpURL(family.loopback, appMetricsPort)+"/other", "")

	hook := containerNamed(t, p.admitted, "app").Lifecycle.PreStop.Exec
	require.NotNil(t, hook)
	require.NoError(t, testenv.Run(p.pod.command(p.inHookVolume(hook.Command...)...)).Err)
	assert.Equal(t, http.StatusNotFound, p.outside.caller().request(t, agent+"/app-lifecycle/app/prestopz", "").Status)
}

// testIstioUser has the calls that Istio's sidecar makes from an ordinary address.
func (p *meshedPod) testIstioUser(t *testing.T, family ipFamily) {
	sidecar := p.pod.callerAs(p.mesh.user)
	// This is an app that calls itself through its Service. Istio's rules send that to the inbound side.
	p.assertDeliveryNeedsToken(t, sidecar, family, appPort, "/")
	// The second is how Envoy can call an authorization server in the Pod.
	sidecar.reachAgent(t, httpURL(family.loopback, envoyAdminPort), "")
	sidecar.reachAgent(t, httpURL(family.loopback, excludedPort), "")
	p.assertDeliveryRefused(t, family, envoyAdminPort)

	// This is the defaultEndpoint of a Sidecar resource.
	p.startMeshProxy("istio-loopback")
	defer p.startMeshProxy(p.mesh.delivery)
	p.assertDeliveryNeedsToken(t, p.outside.caller(), family, appPort, "/")
	p.assertDeliveryNeedsToken(t, p.outside.caller(), family, appMetricsPort, "/metrics")
	p.assertDeliveryRefused(t, family, secondPort)
}

func (p *meshedPod) testAmbient(t *testing.T, family ipFamily) {
	// Istio lets this address past ztunnel.
	kubelet := p.outside.caller().withFlags("-source=" + family.probeSource)
	p.assertDelivered(t, 0, family, appPort, func(string) { p.assertProtectedFrom(t, kubelet, family.pod) })

	resentSYN := p.pod.caller().withFlags("-mark=" + ztunnelLaterMark)
	resentSYN.assertRefusedAtOnce(t, httpURL(family.pod, secondPort))
}

func (p *meshedPod) testLinkerd(t *testing.T, family ipFamily) {
	// Other Pods of the mesh call this port, and name the app's in a header.
	p.outside.caller().reachAgent(t, httpURL(family.pod, linkerdInboundPort), "")

	// Older versions deliver on loopback, and linkerd-await calls the admin port there.
	linkerdProxy := p.pod.callerAs(p.mesh.user)
	p.assertProtectedFrom(t, linkerdProxy, family.loopback)
	linkerdProxy.reachAgent(t, httpURL(family.loopback, 4191), "")
}

// testAppOnPodAddress counts the deliveries, since the proxy's own call must not come back to it or go to the mesh.
func (p *meshedPod) testAppOnPodAddress(t *testing.T, family ipFamily) {
	app := p.pod.start("app", httpURL(family.pod, appPort), "env", "HOST="+family.pod, doublePath("double"), "agent")
	defer app.Kill()

	p.assertDeliveryNeedsToken(t, p.outside.caller(), family, appPort, "/")
	p.assertProbes(t, family, containerNamed(t, p.admitted, "app"), http.StatusOK)
}
