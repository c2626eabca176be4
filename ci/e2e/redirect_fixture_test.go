//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

const (
	redirectAudience = "agent"
	// ztunnelMark is on the connections that Istio's ztunnel makes from inside a Pod.
	ztunnelMark = "0x539"
	// ztunnelLaterMark replaces it after the first packet, so a resent SYN has this one.
	ztunnelLaterMark = "0x111"
	// ztunnelMeshPort is where ztunnel takes traffic from the mesh.
	ztunnelMeshPort = 15008
	// ztunnelPlaintextPort is where Istio redirects traffic from outside the mesh.
	ztunnelPlaintextPort = 15006

	// upstreamHealthPort is that of the profile proxy-sidecar.
	upstreamHealthPort = 9091
)

// ipFamily is the addresses of the two network namespaces in IPv4 or in IPv6.
type ipFamily struct {
	name string
	// ipCommand is ip with the family's flag.
	ipCommand string
	// tablesCommand is how the names of the family's iptables commands begin.
	tablesCommand string
	prefixLength  int
	loopback      string
	pod           string
	outside       string
	// probeSource is where the kubelet's probes come from in an ambient mesh.
	probeSource string
	// sidecarSource is where Istio's sidecar connects to the app from.
	sidecarSource string
}

var (
	ipv4 = ipFamily{
		name:          "IPv4",
		ipCommand:     "ip -4",
		tablesCommand: "iptables",
		prefixLength:  24,
		loopback:      "127.0.0.1",
		pod:           "10.201.0.2",
		outside:       "10.201.0.1",
		probeSource:   "169.254.7.127",
		sidecarSource: "127.0.0.6",
	}
	ipv6 = ipFamily{
		name:          "IPv6",
		ipCommand:     "ip -6",
		tablesCommand: "ip6tables",
		prefixLength:  64,
		loopback:      "::1",
		pod:           "fd00:201::2",
		outside:       "fd00:201::1",
		probeSource:   "fd16:9254:7127:1337:ffff:ffff:ffff:ffff",
		sidecarSource: "::6",
	}
	dualStack = []ipFamily{ipv4, ipv6}
)

// backend is that of the iptables with which Istio writes its rules: nft or legacy.
type backend string

func (b backend) command(family ipFamily) string {
	return family.tablesCommand + "-" + string(b)
}

// redirectFixture is the network of a Pod, joined by a veth pair to one that stands for everything outside it.
// Neither has a route to anywhere else.
type redirectFixture struct {
	t       *testing.T
	pod     networkNamespace
	outside networkNamespace
	issuer  testIssuer
}

// newRedirectFixture gives the Pod no rules, and an app that listens on all addresses, also on those further ports.
// A port that nothing listens on would refuse callers without any rule.
func newRedirectFixture(t *testing.T, families []ipFamily, furtherPorts ...int) *redirectFixture {
	t.Helper()
	f := &redirectFixture{t: t, pod: newNetworkNamespace(t), outside: newNetworkNamespace(t)}
	f.issuer = testIssuer{caller: f.outside.caller(), host: ipv4.outside}

	f.pod.run("ip link add eth0 type veth peer name eth0 netns " + f.outside.name)
	for _, side := range []networkNamespace{f.pod, f.outside} {
		// An IPv6 address cannot be used while it is checked for duplicates.
		side.run("sysctl net.ipv6.conf.eth0.accept_dad=0")
		side.run("ip link set eth0 up")
	}
	for _, family := range families {
		f.pod.run(fmt.Sprintf("ip address add %s/%d dev eth0", family.pod, family.prefixLength))
		f.outside.run(fmt.Sprintf("ip address add %s/%d dev eth0", family.outside, family.prefixLength))
		f.outside.run("ip address add " + family.probeSource + " dev lo")
		f.pod.run("ip route add " + family.probeSource + " via " + family.outside)
	}

	appURL := httpURL(ipv4.loopback, appPort)
	app := []string{doublePath("double"), "agent", "-ignore-env"}
	f.outside.start("other-host", appURL, app...)
	for _, port := range append(furtherPorts, secondPort, excludedPort) {
		app = append(app, fmt.Sprint("-other-port=", port))
	}
	f.pod.start("app", appURL, app...)
	return f
}

// excludeOnePort is the configuration of most cases.
var excludeOnePort = fmt.Sprintf("proxy: {inboundPortsExclude: [%d]}", excludedPort)

// admit returns the Pod that the engine makes of an agent with those declared ports, given those lines of config.yaml.
func (f *redirectFixture) admit(settings string, ports ...corev1.ContainerPort) *corev1.Pod {
	t := f.t
	t.Helper()
	issuer := f.issuer.url()
	auth := fmt.Sprintf("auth: {issuer: %q, jwksURL: %q, audience: %q}\n", issuer, issuer+proxyconfig.KeycloakKeysPath, redirectAudience)
	configuration, err := config.Parse([]byte(auth + settings))
	require.NoError(t, err)
	gates, err := config.ParseGates([]byte("{}"))
	require.NoError(t, err)

	original, err := json.Marshal(corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "agent", Labels: agentLabels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app", Ports: ports}}},
	})
	require.NoError(t, err)
	decoded, err := patch.DecodePod(original)
	require.NoError(t, err)
	result := inject.New(configuration, gates).Inject(inject.Request{Pod: decoded, Namespace: "team"})
	require.Equal(t, inject.Injected, result.Outcome, result.Reasons)

	patch, err := jsonpatch.DecodePatch(result.Patch)
	require.NoError(t, err)
	patched, err := patch.Apply(original)
	require.NoError(t, err)
	var admitted corev1.Pod
	require.NoError(t, json.Unmarshal(patched, &admitted))
	return &admitted
}

// proxyInit returns that container of such a Pod.
func (f *redirectFixture) proxyInit(settings string, ports ...corev1.ContainerPort) corev1.Container {
	f.t.Helper()
	return containerNamed(f.t, f.admit(settings, ports...), "proxy-init")
}

// commandLine runs a container's command with only its capabilities and its literal variables.
func (f *redirectFixture) commandLine(container corev1.Container) []string {
	f.t.Helper()
	capabilities := "-all"
	for _, capability := range container.SecurityContext.Capabilities.Add {
		capabilities += ",+" + strings.ToLower(string(capability))
	}
	line := []string{"setpriv", "--no-new-privs", "--inh-caps=-all", "--bounding-set=" + capabilities, "env", "--ignore-environment"}
	for _, variable := range container.Env {
		if variable.ValueFrom == nil {
			line = append(line, variable.Name+"="+variable.Value)
		}
	}
	// The programs that the image has in its root are in bin.
	line = slices.Concat(line, []string{testenv.Path("bin", container.Command[0])}, container.Command[1:])
	require.NotRegexp(f.t, `\$[($]`, strings.Join(line, " "), "the kubelet would expand this")
	return line
}

// run runs an init container in the Pod's network.
func (f *redirectFixture) run(container corev1.Container) testenv.Output {
	f.t.Helper()
	return testenv.Run(f.pod.command(f.commandLine(container)...))
}

// startProxy starts the issuer, and then the Pod's proxy.
func (f *redirectFixture) startProxy(admitted *corev1.Pod) *testenv.Process {
	f.t.Helper()
	f.outside.start("issuer", f.issuer.url()+proxyconfig.KeycloakKeysPath, doublePath("double"), "issuer")
	readyURL := httpURL(ipv4.loopback, proxyHealthPort) + proxyconfig.ReadyPath
	return f.pod.start("proxy", readyURL, f.commandLine(containerNamed(f.t, admitted, "authbridge-proxy"))...)
}

// rules lists all of nftables in the Pod's network.
func (f *redirectFixture) rules() string {
	f.t.Helper()
	return f.pod.run("nft --stateless list ruleset")
}

// istio writes rules like Istio's into a Pod's network.
type istio struct {
	pod     networkNamespace
	backend backend
}

func (i istio) iptables(family ipFamily, rule string) {
	i.pod.t.Helper()
	i.pod.run(i.backend.command(family) + " -w " + rule)
}

// addRules adds those for the traffic that Istio delivers. Each ACCEPT skips the rest of its own table.
func (i istio) addRules() {
	const fromZtunnel = "-m mark --mark " + ztunnelMark + "/0xfff"
	const laterMark = ztunnelLaterMark + "/0xfff"
	for _, family := range dualStack {
		i.iptables(family, "-t nat -A OUTPUT -p tcp "+fromZtunnel+" -j ACCEPT")
		i.iptables(family, "-t nat -A OUTPUT -o lo -s "+family.sidecarSource+" -j ACCEPT")
		i.iptables(family, "-t nat -A PREROUTING -p tcp -s "+family.probeSource+" -j ACCEPT")

		// Since ztunnel connects from the caller's address, the answers must be kept inside the Pod.
		i.iptables(family, "-t mangle -A PREROUTING "+fromZtunnel+" -j CONNMARK --set-xmark "+laterMark)
		i.iptables(family, "-t mangle -A OUTPUT -m connmark --mark "+laterMark+" -j CONNMARK --restore-mark")
		i.pod.run(family.ipCommand + " rule add fwmark " + laterMark + " table 100")
		i.pod.run(family.ipCommand + " route add local default dev lo table 100")
	}
	i.redirectToZtunnel("-A")
}

// redirectToZtunnel appends (-A) or deletes (-D) the rule for traffic from outside the mesh.
func (i istio) redirectToZtunnel(operation string) {
	rule := fmt.Sprintf("-t nat %s PREROUTING -p tcp -j REDIRECT --to-ports %d", operation, ztunnelPlaintextPort)
	for _, family := range dualStack {
		i.iptables(family, rule)
	}
}
