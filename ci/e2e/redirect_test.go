//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// TestRedirectScript runs proxy-init's script as the engine renders it, where a cluster cannot show
// what it does: with IPv6, with Istio's ways of delivering traffic, and with each backend of iptables.
func TestRedirectScript(t *testing.T) {
	for _, b := range availableBackends(t) {
		runInParallel(t, string(b)+" without Istio's rules", func(t *testing.T) {
			testRedirect(newRedirectFixture(t, b, dualStack), false)
		})
		runInParallel(t, string(b)+" after Istio's rules", func(t *testing.T) {
			testRedirect(newRedirectFixture(t, b, dualStack), true)
		})
		runInParallel(t, string(b)+" without NET_ADMIN", func(t *testing.T) {
			testWithoutNetAdmin(newRedirectFixture(t, b, dualStack))
		})
	}

	// With no backend named, the script chooses one.
	runInParallel(t, "any backend without NET_ADMIN", func(t *testing.T) {
		testWithoutNetAdmin(newRedirectFixture(t, "", dualStack))
	})
	runInParallel(t, "no app port", testNoAppPort)
	runInParallel(t, "IPv6 with only a link-local address", testLinkLocal)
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

func testRedirect(f *redirectFixture, withIstio bool) {
	t := f.t
	f.pod.run("ip address add " + ipv6.sidecarSource + " dev lo")
	if withIstio {
		f.addIstioRules(ipv4)
		f.addIstioRules(ipv6)
	}
	t.Run("before the script the app is open", f.testUnprotected)

	admitted := f.admit(declaredAppPort)
	proxyInit := containerNamed(t, admitted, "proxy-init")
	if withIstio {
		// The script must leave this rule ahead of its own.
		f.redirectToZtunnel("-A")
	}
	require.NoError(t, f.runScript(proxyInit).Err)
	rules := f.rules()
	require.NoError(t, f.runScript(proxyInit).Err)
	assert.Equal(t, rules, f.rules(), "a second run changes nothing")
	proxy := f.startProxy(admitted)

	if withIstio {
		t.Run("ztunnel sees plain traffic first", f.testZtunnelComesFirst)
		// No ztunnel runs, so the other cases need that rule gone.
		f.redirectToZtunnel("-D")
	}
	t.Run("proxy running", func(t *testing.T) {
		for _, family := range dualStack {
			f.runFamilyCases(t, family, withIstio)
		}
	})

	proxy.Kill()
	t.Run("proxy stopped", func(t *testing.T) {
		for _, family := range dualStack {
			f.outside.caller().assertNoAnswer(t, httpURL(family.pod, appPort))
			f.pod.caller().withFlags("-mark="+ztunnelMark).assertNoAnswer(t, httpURL(family.pod, appPort))
		}
	})
}

// redirectToZtunnel appends (-A) or deletes (-D) Istio's rule for traffic from outside the mesh.
func (f *redirectFixture) redirectToZtunnel(operation string) {
	rule := fmt.Sprintf("-t nat %s PREROUTING -p tcp -j REDIRECT --to-ports %d", operation, ztunnelPlaintextPort)
	for _, family := range dualStack {
		f.iptables(family, rule)
	}
}

// testUnprotected shows that it is the script that closes the ports in the other cases.
func (f *redirectFixture) testUnprotected(t *testing.T) {
	outside := f.outside.caller()
	for _, family := range dualStack {
		outside.reachAgent(t, httpURL(family.pod, appPort), "")
		outside.reachAgent(t, httpURL(family.pod, secondPort), "")
		assert.Equal(t, "ping", outside.request(t, udpURL(family.pod, secondPort), "").Body)
	}
}

func (f *redirectFixture) testZtunnelComesFirst(t *testing.T) {
	for _, family := range dualStack {
		report := f.outside.caller().reachAgent(t, httpURL(family.pod, appPort), "")
		assert.Equal(t, hostPort(family.pod, ztunnelPlaintextPort), report.Address)
	}
}

func udpURL(host string, port int) string {
	return "udp://" + hostPort(host, port)
}

// runFamilyCases starts the cases for one IP family, against a Pod with the rules and the proxy.
func (f *redirectFixture) runFamilyCases(t *testing.T, family ipFamily, withIstio bool) {
	outside := f.outside.caller()
	inside := f.pod.caller()
	ztunnel := inside.withFlags("-mark=" + ztunnelMark)

	callers := map[string]caller{
		"outside":               outside,
		"ztunnel":               ztunnel,
		"Istio's sidecar":       inside.withFlags("-source=" + family.sidecarSource),
		"the kubelet in a mesh": outside.withFlags("-source=" + family.probeSource),
	}
	if withIstio {
		callers["ztunnel with the caller's address"] = inside.withFlags("-mark="+ztunnelMark, "-source="+family.outside)
	}
	for name, c := range callers {
		runInParallel(t, family.name+" from "+name, func(t *testing.T) {
			f.assertProtectedFrom(t, c, family.pod)
		})
	}

	runInParallel(t, family.name+" UDP", func(t *testing.T) {
		outside.assertNoAnswer(t, udpURL(family.pod, secondPort))
		assert.Equal(t, "ping", outside.request(t, udpURL(family.pod, excludedPort), "").Body)
	})
	runInParallel(t, family.name+" ports of the proxy and of ztunnel", func(t *testing.T) {
		health := outside.request(t, httpURL(family.pod, proxyHealthPort)+"/healthz", "")
		assert.Equal(t, http.StatusOK, health.Status)
		outside.assertUnauthorized(t, httpURL(family.pod, inboundProxyPort), "")
		outside.assertNoAnswer(t, httpURL(family.pod, forwardProxyPort))
		outside.assertNoAnswer(t, httpURL(family.pod, ztunnelPlaintextPort))
	})
	runInParallel(t, family.name+" outbound", func(t *testing.T) {
		// The other host has the same port as the app, and its traffic must not be redirected.
		for _, c := range []caller{inside, ztunnel} {
			report := c.reachAgent(t, httpURL(family.outside, appPort), "")
			assert.Equal(t, hostPort(family.outside, appPort), report.Address)
		}
	})
	runInParallel(t, family.name+" within the Pod", func(t *testing.T) {
		for _, host := range []string{family.loopback, family.pod} {
			inside.reachAgent(t, httpURL(host, appPort), "")
			inside.reachAgent(t, httpURL(host, secondPort), "")
			assert.Equal(t, "ping", inside.request(t, udpURL(host, secondPort), "").Body)
		}
	})
}

// assertProtectedFrom checks that a caller gets to the app only through the proxy or on the excluded port.
func (f *redirectFixture) assertProtectedFrom(t *testing.T, c caller, podAddress string) {
	appURL := httpURL(podAddress, appPort)
	c.assertUnauthorized(t, appURL, "")
	c.reachAgent(t, appURL, f.issuer.tokenFor(t, redirectAudience))
	c.assertUnauthorized(t, appURL, f.issuer.tokenFor(t, "another-audience"))
	c.reachAgent(t, appURL+"/healthz", "")

	c.assertNoAnswer(t, httpURL(podAddress, secondPort))
	c.reachAgent(t, httpURL(podAddress, excludedPort), "")
}

func testWithoutNetAdmin(f *redirectFixture) {
	proxyInit := containerNamed(f.t, f.admit(declaredAppPort), "proxy-init")
	proxyInit.SecurityContext.Capabilities.Add = []corev1.Capability{"NET_RAW"}

	output := f.runScript(proxyInit)
	assert.NotZero(f.t, output.ExitCode)
	assert.Contains(f.t, output.Stderr, "Permission denied")
	assert.Empty(f.t, output.Stdout)
}

func testNoAppPort(t *testing.T) {
	f := newRedirectFixture(t, "", dualStack)
	require.NoError(t, f.runScript(containerNamed(t, f.admit(), "proxy-init")).Err)

	for _, family := range dualStack {
		f.outside.caller().assertNoAnswer(t, httpURL(family.pod, appPort))
		f.outside.caller().reachAgent(t, httpURL(family.pod, excludedPort), "")
		f.pod.caller().reachAgent(t, httpURL(family.outside, appPort), "")
	}
}

// testLinkLocal is for a Pod in an IPv4 cluster, which its node can still reach over IPv6.
func testLinkLocal(t *testing.T) {
	f := newRedirectFixture(t, "", []ipFamily{ipv4})
	f.pod.run("ip address add fe80::2/64 dev eth0")
	f.outside.run("ip address add fe80::1/64 dev eth0")
	require.NoError(t, f.runScript(containerNamed(t, f.admit(declaredAppPort), "proxy-init")).Err)

	const podAddress = "fe80::2%eth0"
	f.outside.caller().assertNoAnswer(t, httpURL(podAddress, appPort))
	f.outside.caller().reachAgent(t, httpURL(podAddress, excludedPort), "")
}
