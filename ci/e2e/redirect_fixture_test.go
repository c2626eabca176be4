//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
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
)

const (
	redirectAudience = "agent"
	// ztunnelMark is on the connections that Istio's ztunnel makes from inside a Pod.
	ztunnelMark = "0x539"
	// ztunnelPlaintextPort is where Istio redirects traffic from outside the mesh.
	ztunnelPlaintextPort = 15006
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

// backend is nft or legacy.
type backend string

func (b backend) command(family ipFamily) string {
	return family.tablesCommand + "-" + string(b)
}

// redirectFixture is the network of a Pod, joined by a veth pair to one that stands for everything outside it.
// Neither has a route to anywhere else.
type redirectFixture struct {
	t       *testing.T
	backend backend
	pod     networkNamespace
	outside networkNamespace
	issuer  testIssuer
}

// newRedirectFixture gives the Pod an app that listens on all addresses, and no rules.
func newRedirectFixture(t *testing.T, b backend, families []ipFamily) *redirectFixture {
	t.Helper()
	f := &redirectFixture{t: t, backend: b, pod: newNetworkNamespace(t), outside: newNetworkNamespace(t)}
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
	f.outside.start(appURL, "double", "agent", "-ignore-env")
	f.pod.start(appURL, "double", "agent", "-ignore-env",
		fmt.Sprint("-other-port=", secondPort),
		fmt.Sprint("-other-port=", excludedPort),
		fmt.Sprint("-other-port=", ztunnelPlaintextPort),
	)
	return f
}

// admit returns the Pod that the engine makes of an agent with those declared ports.
func (f *redirectFixture) admit(ports ...corev1.ContainerPort) *corev1.Pod {
	t := f.t
	t.Helper()
	iptablesCmd := ""
	if f.backend != "" {
		iptablesCmd = f.backend.command(ipv4)
	}
	configuration, err := config.Parse(fmt.Appendf(nil, `
auth: {issuer: %q, audience: %q}
proxy: {iptablesCmd: %q, inboundPortsExclude: [%d]}
`, f.issuer.url(), redirectAudience, iptablesCmd, excludedPort))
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

// runScript runs the command of proxy-init in the Pod's network, with its variables and only those capabilities.
func (f *redirectFixture) runScript(proxyInit corev1.Container) testenv.Output {
	f.t.Helper()
	capabilities := "-all"
	for _, capability := range proxyInit.SecurityContext.Capabilities.Add {
		capabilities += ",+" + strings.ToLower(string(capability))
	}
	for _, argument := range proxyInit.Command {
		require.NotRegexp(f.t, `\$[($]`, argument, "the kubelet would change the script")
	}

	setpriv := []string{"setpriv", "--inh-caps=-all", "--bounding-set=" + capabilities}
	cmd := f.pod.command(append(setpriv, proxyInit.Command...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	for _, variable := range proxyInit.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	return testenv.Run(cmd)
}

// startProxy starts the issuer, and then the proxy with the configuration that the engine gave the Pod.
func (f *redirectFixture) startProxy(admitted *corev1.Pod) *testenv.Process {
	f.t.Helper()
	f.outside.start(f.issuer.url()+"/mint", "double", "issuer")

	configFile := filepath.Join(f.t.TempDir(), "config.yaml")
	config := admitted.Annotations[proxyConfigAnnotation]
	require.NoError(f.t, os.WriteFile(configFile, []byte(config), 0o600))
	readyURL := httpURL(ipv4.loopback, proxyHealthPort) + "/readyz"
	return f.pod.start(readyURL, "authbridge-proxy", "--config", configFile)
}

// iptables runs the family's command of the backend in the Pod's network.
func (f *redirectFixture) iptables(family ipFamily, rule string) {
	f.t.Helper()
	f.pod.run(f.backend.command(family) + " -w " + rule)
}

// rules lists the rules of the tables that the script changes.
func (f *redirectFixture) rules() string {
	f.t.Helper()
	rules := ""
	for _, family := range dualStack {
		rules += f.pod.run(f.backend.command(family) + " -w -t nat -S")
		rules += f.pod.run(f.backend.command(family) + " -w -t filter -S")
	}
	return rules
}

// addIstioRules imitates what Istio does before any init container runs. Each ACCEPT would skip a redirect after it.
func (f *redirectFixture) addIstioRules(family ipFamily) {
	f.t.Helper()
	const fromZtunnel = "-m mark --mark " + ztunnelMark + "/0xfff"
	f.iptables(family, "-t nat -A OUTPUT -p tcp "+fromZtunnel+" -j ACCEPT")
	f.iptables(family, "-t nat -A OUTPUT -o lo -s "+family.sidecarSource+" -j ACCEPT")
	f.iptables(family, "-t nat -A PREROUTING -p tcp -s "+family.probeSource+" -j ACCEPT")

	// Since ztunnel connects from the caller's address, the answers must be kept inside the Pod.
	f.iptables(family, "-t mangle -A PREROUTING "+fromZtunnel+" -j CONNMARK --set-xmark 0x111/0xfff")
	f.iptables(family, "-t mangle -A OUTPUT -m connmark --mark 0x111/0xfff -j CONNMARK --restore-mark")
	f.pod.run(family.ipCommand + " rule add fwmark 0x111/0xfff table 100")
	f.pod.run(family.ipCommand + " route add local default dev lo table 100")
}
