//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// TestRedirect runs proxy-init as the engine injects it, where a cluster cannot show what it does:
// with IPv6, and beside each mesh's rules in each backend of iptables. It needs no cluster.
func TestRedirect(t *testing.T) {
	runInParallel(t, "without a mesh", testWithoutMesh)
	runInParallel(t, "meshes", testMeshes)
	runInParallel(t, "no app port", testNoAppPort)
	runInParallel(t, "IPv6 with only a link-local address", testLinkLocal)
	runInParallel(t, "IPv6 turned off", testWithoutIPv6)
	runInParallel(t, "an address that comes later", testLaterAddress)
	runInParallel(t, "the health port of proxy-sidecar", testUpstreamHealthPort)
	runInParallel(t, "ranges of excluded ports", testExcludedRanges)
	runInParallel(t, "thousands of excluded ports", testManyExcludedPorts)
	runInParallel(t, "thousands of declared ports", testManyDeclaredPorts)
	runInParallel(t, "a second run", testSecondRun)
	runInParallel(t, "only NET_ADMIN", testCapabilities)
	runInParallel(t, "bad input", testBadRedirectInput)
}

// protect runs proxy-init twice, as the kubelet may, and starts the proxy. It returns the injected Pod too.
func (f *redirectFixture) protect() (*corev1.Pod, *testenv.Process) {
	f.t.Helper()
	admitted := f.admit(excludeOnePort, probedAgent())
	proxyInit := containerNamed(f.t, admitted, "proxy-init")
	require.NoError(f.t, f.run(proxyInit).Err)
	rules := f.rules()
	require.NoError(f.t, f.run(proxyInit).Err)
	assert.Equal(f.t, rules, f.rules(), "a second run changes nothing")
	return admitted, f.startProxy(admitted)
}

func testWithoutMesh(t *testing.T) {
	// The app also listens where Istio and the other profile's proxy would.
	f := newRedirectFixture(t, dualStack, appMetricsPort, istioInboundPort, istioTunnelPort, forwardProxyPort, upstreamHealthPort)
	f.pod.run("ip address add " + ipv6.sidecarSource + " dev lo")
	t.Run("before the redirect the app is open", f.testUnprotected)

	admitted, proxy := f.protect()
	t.Run("proxy running", func(t *testing.T) {
		for _, family := range dualStack {
			f.runFamilyCases(t, family, admitted)
		}
	})

	proxy.Kill()
	t.Run("proxy stopped", func(t *testing.T) {
		for _, family := range dualStack {
			f.outside.caller().assertRefusedAtOnce(t, httpURL(family.pod, appPort))
			f.pod.caller().withFlags("-mark="+ztunnelMark).assertRefusedAtOnce(t, httpURL(family.pod, appPort))
		}
	})
}

// testUnprotected shows that it is the redirect that closes the ports in the other cases.
func (f *redirectFixture) testUnprotected(t *testing.T) {
	outside := f.outside.caller()
	for _, family := range dualStack {
		outside.reachAgent(t, httpURL(family.pod, appPort), "")
		outside.reachAgent(t, httpURL(family.pod, secondPort), "")
		assert.Equal(t, "ping", outside.request(t, udpURL(family.pod, secondPort), "").Body)
	}
}

func udpURL(host string, port int) string {
	return "udp://" + hostPort(host, port)
}

// runFamilyCases starts the cases for one IP family, against a Pod with the rules and the proxy.
func (f *redirectFixture) runFamilyCases(t *testing.T, family ipFamily, admitted *corev1.Pod) {
	outside := f.outside.caller()
	// The rules allow for Istio in every Pod, since one can join an ambient mesh while it runs.
	callers := map[string]caller{
		"outside":         outside,
		"ztunnel":         f.pod.caller().withFlags("-mark=" + ztunnelMark),
		"Istio's sidecar": f.pod.caller().withFlags("-source=" + family.sidecarSource),
	}
	for name, c := range callers {
		runInParallel(t, family.name+" from "+name, func(t *testing.T) {
			f.assertProtectedFrom(t, c, family.pod)
		})
	}

	runInParallel(t, family.name+" UDP", func(t *testing.T) {
		f.testDatagrams(t, family)
	})
	runInParallel(t, family.name+" probes", func(t *testing.T) {
		f.assertProbes(t, family, containerNamed(t, admitted, "app"), http.StatusOK)
	})
	runInParallel(t, family.name+" ports of the proxy and of ztunnel", func(t *testing.T) {
		health := outside.request(t, httpURL(family.pod, proxyHealthPort)+"/healthz", "")
		assert.Equal(t, http.StatusOK, health.Status)
		outside.assertUnauthorized(t, httpURL(family.pod, inboundProxyPort), "")
		outside.assertRefusedAtOnce(t, httpURL(family.pod, forwardProxyPort))
		outside.assertRefusedAtOnce(t, httpURL(family.pod, istioInboundPort))
		outside.assertRefusedAtOnce(t, httpURL(family.pod, upstreamHealthPort))
		outside.reachAgent(t, httpURL(family.pod, istioTunnelPort), "")
	})
	runInParallel(t, family.name+" the Pod's own calls", func(t *testing.T) {
		f.testOwnCalls(t, family)
	})
}

func (f *redirectFixture) testDatagrams(t *testing.T, family ipFamily) {
	f.outside.caller().assertRefusedAtOnce(t, udpURL(family.pod, secondPort))
	assert.Equal(t, "ping", f.outside.caller().request(t, udpURL(family.pod, excludedPort), "").Body)
}

func (f *redirectFixture) testOwnCalls(t *testing.T, family ipFamily) {
	inside := f.pod.caller()
	for _, host := range []string{family.loopback, family.pod} {
		inside.reachAgent(t, httpURL(host, appPort), "")
		inside.reachAgent(t, httpURL(host, secondPort), "")
		assert.Equal(t, "ping", inside.request(t, udpURL(host, secondPort), "").Body)
	}

	// The other host has the same port as the app, and its traffic must not come to the proxy.
	report := inside.reachAgent(t, httpURL(family.outside, appPort), "")
	assert.Equal(t, hostPort(family.outside, appPort), report.Address)
}

// assertProbes makes a container's probes as the kubelet does. All of them must be HTTP by now.
func (f *redirectFixture) assertProbes(t *testing.T, family ipFamily, container corev1.Container, wantStatus int) {
	t.Helper()
	probes := []*corev1.Probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe}
	probes = slices.DeleteFunc(probes, func(probe *corev1.Probe) bool { return probe == nil })
	require.NotEmpty(t, probes, container.Name)
	for _, probe := range probes {
		require.NotNil(t, probe.HTTPGet, container.Name)
		url := httpURL(family.pod, probe.HTTPGet.Port.IntValue()) + probe.HTTPGet.Path
		// This asks sooner than the kubelet would, so the relay may still answer with an earlier pass.
		err := testenv.Await(t.Context(), url, func() error {
			result := f.outside.caller().request(t, url, "")
			assert.NotContains(t, result.Body, "address", "%s reveals the app's answer", url)
			if result.Status != wantStatus {
				return fmt.Errorf("want the status %d, and got %+v", wantStatus, result)
			}
			return nil
		})
		require.NoError(t, err)
	}
}

// assertNeedsToken checks that only a caller with a token gets to that port of the app.
func (f *redirectFixture) assertNeedsToken(t *testing.T, c caller, url string, port int) {
	t.Helper()
	c.assertUnauthorized(t, url, "")
	assertArrivedAt(t, port, c.reachAgent(t, url, f.token))
}

func assertArrivedAt(t *testing.T, port int, report agentReport) {
	t.Helper()
	assert.Regexp(t, fmt.Sprintf(":%d$", port), report.Address)
}

// assertProtectedFrom checks that a caller gets to the app only through the proxy or on the excluded port.
func (f *redirectFixture) assertProtectedFrom(t *testing.T, c caller, podAddress string) {
	appURL := httpURL(podAddress, appPort)
	f.assertNeedsToken(t, c, appURL, appPort)
	f.assertNeedsToken(t, c, httpURL(podAddress, appMetricsPort), appMetricsPort)
	c.assertUnauthorized(t, appURL, f.issuer.tokenFor(t, "another-audience"))
	c.reachAgent(t, appURL+"/healthz", "")

	c.assertRefusedAtOnce(t, httpURL(podAddress, secondPort))
	c.reachAgent(t, httpURL(podAddress, excludedPort), "")
}

// assertOpen checks that ports answer callers from outside, over TCP and UDP.
func (f *redirectFixture) assertOpen(ports ...int) {
	f.t.Helper()
	for _, family := range dualStack {
		for _, port := range ports {
			f.outside.caller().reachAgent(f.t, httpURL(family.pod, port), "")
			assert.Equal(f.t, "ping", f.outside.caller().request(f.t, udpURL(family.pod, port), "").Body, port)
		}
	}
}

// assertClosed checks only TCP, because the kernel limits how often it refuses a datagram.
func (f *redirectFixture) assertClosed(ports ...int) {
	f.t.Helper()
	for _, family := range dualStack {
		for _, port := range ports {
			f.outside.caller().assertRefusedAtOnce(f.t, httpURL(family.pod, port))
		}
	}
}

func testNoAppPort(t *testing.T) {
	// No proxy listens on the inbound port then, so the app could.
	f := newRedirectFixture(t, dualStack, inboundProxyPort)
	require.NoError(t, f.run(f.proxyInit(excludeOnePort)).Err)

	f.assertClosed(appPort, inboundProxyPort)
	f.assertOpen(excludedPort)
	for _, family := range dualStack {
		f.pod.caller().reachAgent(t, httpURL(family.outside, appPort), "")
	}
}

// testLinkLocal is for a Pod in an IPv4 cluster, which its node can still reach over IPv6.
func testLinkLocal(t *testing.T) {
	f := newRedirectFixture(t, []ipFamily{ipv4}, appMetricsPort)
	f.pod.run("ip address add fe80::2/64 dev eth0")
	f.outside.run("ip address add fe80::1/64 dev eth0")
	f.protect()

	f.assertProtectedFrom(t, f.outside.caller(), "fe80::2%eth0")
}

func testWithoutIPv6(t *testing.T) {
	f := newRedirectFixture(t, []ipFamily{ipv4}, appMetricsPort)
	f.pod.run("sysctl net.ipv6.conf.all.disable_ipv6=1")
	f.protect()

	f.assertProtectedFrom(t, f.outside.caller(), ipv4.pod)
}

// testLaterAddress shows that the app's port is closed on an address that the rules do not know.
func testLaterAddress(t *testing.T) {
	f := newRedirectFixture(t, dualStack)
	f.protect()

	for _, address := range []string{"10.201.0.3", "fd00:201::3"} {
		f.pod.run("ip address add " + address + " dev eth0")
		f.outside.caller().reachAgent(t, httpURL(address, excludedPort), "")
		f.outside.caller().assertRefusedAtOnce(t, httpURL(address, appPort))
		f.pod.caller().withFlags("-mark="+ztunnelMark).assertRefusedAtOnce(t, httpURL(address, appPort))
	}
}

// testUpstreamHealthPort lets the app stand in for upstream's proxy, on that one's ports.
func testUpstreamHealthPort(t *testing.T) {
	f := newRedirectFixture(t, dualStack, inboundProxyPort, forwardProxyPort, upstreamHealthPort, proxyHealthPort)
	require.NoError(t, f.run(f.proxyInit("profile: proxy-sidecar", declaredAppPort)).Err)

	f.assertClosed(secondPort, excludedPort, forwardProxyPort, proxyHealthPort)
	for _, family := range dualStack {
		report := f.outside.caller().reachAgent(t, httpURL(family.pod, appPort), "")
		assert.Equal(t, hostPort(family.pod, inboundProxyPort), report.Address)
		f.outside.caller().reachAgent(t, httpURL(family.pod, upstreamHealthPort), "")
		f.outside.caller().assertRefusedAtOnce(t, udpURL(family.pod, upstreamHealthPort))
	}
}

func testExcludedRanges(t *testing.T) {
	open := []int{1, 9000, 9015, 9020, 65535}
	closed := []int{2, 8999, 9021, 65534}
	f := newRedirectFixture(t, dualStack, slices.Concat(open, closed)...)
	proxyInit := f.proxyInit(`proxy: {inboundPortsExclude: [65535, "9005-9020", "9000-9010", 1]}`, declaredAppPort)
	require.NoError(t, f.run(proxyInit).Err)

	f.assertOpen(open...)
	f.assertClosed(closed...)
}

// testManyExcludedPorts needs several netlink messages, and more than a socket's default buffer.
func testManyExcludedPorts(t *testing.T) {
	const first, last = 20000, 60000
	var ports []string
	for port := first; port <= last; port += 2 {
		ports = append(ports, fmt.Sprint(port))
	}
	f := newRedirectFixture(t, dualStack, first, first+1, last-1, last, last+1)
	proxyInit := withVariable(f.proxyInit(excludeOnePort, declaredAppPort), "EXCLUDED_PORTS", strings.Join(ports, ","))
	require.NoError(t, f.run(proxyInit).Err)

	f.assertOpen(first, last)
	f.assertClosed(first+1, last-1, last+1)
}

// testManyDeclaredPorts has as many as the engine takes, and no two of them touch.
func testManyDeclaredPorts(t *testing.T) {
	const first, count = 20000, 4096
	const last = first + 2*(count-1)
	var ports []corev1.ContainerPort
	for port := int32(first); port <= last; port += 2 {
		ports = append(ports, corev1.ContainerPort{ContainerPort: port})
	}
	f := newRedirectFixture(t, dualStack, first, first+1, last-1, last, last+1)
	admitted := f.admit(excludeOnePort, agentDeclaring(ports...))
	require.NoError(t, f.run(containerNamed(t, admitted, "proxy-init")).Err)
	f.startProxy(admitted)

	for _, family := range dualStack {
		f.assertNeedsToken(t, f.outside.caller(), httpURL(family.pod, first), first)
		f.assertNeedsToken(t, f.outside.caller(), httpURL(family.pod, last), last)
	}
	f.assertClosed(first+1, last-1, last+1)
}

// withVariable returns a container in which that variable has another value.
func withVariable(container corev1.Container, name, value string) corev1.Container {
	container.Env = append(slices.Clone(container.Env), corev1.EnvVar{Name: name, Value: value})
	return container
}

func testSecondRun(t *testing.T) {
	f := newRedirectFixture(t, dualStack)
	f.pod.run("nft add table inet other")
	f.protect()
	f.assertOpen(excludedPort)

	excludeAnother := fmt.Sprintf("proxy: {inboundPortsExclude: [%d]}", secondPort)
	require.NoError(t, f.run(f.proxyInit(excludeAnother, declaredAppPort)).Err)

	f.assertOpen(secondPort)
	f.assertClosed(excludedPort)
	f.outside.caller().assertUnauthorized(t, httpURL(ipv4.pod, appPort), "")
	assert.Equal(t, "table inet other\ntable inet kagenti\n", f.pod.run("nft list tables"))
}

func testCapabilities(t *testing.T) {
	f := newRedirectFixture(t, dualStack)
	proxyInit := f.proxyInit(excludeOnePort, declaredAppPort)
	require.Equal(t, []corev1.Capability{"NET_ADMIN"}, proxyInit.SecurityContext.Capabilities.Add)

	without := proxyInit.DeepCopy()
	without.SecurityContext.Capabilities.Add = []corev1.Capability{"NET_RAW"}
	output := f.run(*without)
	assert.Equal(t, 1, output.ExitCode)
	assert.Contains(t, output.Stderr, "operation not permitted")
	assert.Contains(t, output.Stderr, "the capability NET_ADMIN")
	assert.Contains(t, output.Stderr, "use capture: port")
	assert.Empty(t, output.Stdout)
	assert.Empty(t, f.rules())

	output = f.run(proxyInit)
	require.NoError(t, output.Err)
	assert.Equal(t, "the app's ports (8000) go to the proxy; TCP 15126,15008 and the excluded ports (8002) are open\n", output.Stdout)
	f.assertClosed(secondPort)
}

func testBadRedirectInput(t *testing.T) {
	f := newRedirectFixture(t, dualStack)
	proxyInit := f.proxyInit(excludeOnePort, declaredAppPort)
	require.NoError(t, f.run(proxyInit).Err)
	rules := f.rules()

	tests := []struct{ variable, value, cause string }{
		{"INBOUND_PROXY_PORT", "", `INBOUND_PROXY_PORT: "" is not a port from 1 to 65535`},
		{"KAGENTI_APP_PORT", "http", `KAGENTI_APP_PORT: "http" is neither a port`},
		{"KAGENTI_APP_PORT", "15124", "KAGENTI_APP_PORT and INBOUND_PROXY_PORT both have 15124"},
		{"OPEN_PORTS", "15126,65536", `OPEN_PORTS: "65536" is neither a port`},
		{"EXCLUDED_PORTS", "90:80", `EXCLUDED_PORTS: "90:80" is neither a port`},
	}
	for _, test := range tests {
		output := f.run(withVariable(proxyInit, test.variable, test.value))
		assert.Equal(t, 1, output.ExitCode, test.cause)
		assert.Contains(t, output.Stderr, test.cause)
		assert.Contains(t, output.Stderr, "remove whatever changes it")
		assert.Empty(t, output.Stdout, test.cause)
	}
	assert.Equal(t, rules, f.rules(), "a failed run leaves the earlier rules")
}
