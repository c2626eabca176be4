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
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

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
	// istioTunnelPort is where Istio takes traffic from an ambient mesh.
	istioTunnelPort = 15008
	// istioInboundPort is where Istio redirects any other traffic.
	istioInboundPort = 15006
	// istioAgentPort is where Istio's sidecar takes the kubelet's probes, and publishes the merged metrics.
	istioAgentPort     = 15020
	envoyAdminPort     = 15000
	linkerdInboundPort = 4143

	// appMetricsPort is the port that an app declares first, before appPort.
	appMetricsPort = 9090
	// imageUser runs a container of our image that names no user.
	imageUser = 65532
	// hookVolume is where the app's containers find our program.
	hookVolume = "/kagenti-hooks"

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

// redirectFixture is the network of a Pod, joined by a veth pair to one that stands for everything outside it.
// Neither has a route to anywhere else.
type redirectFixture struct {
	t       *testing.T
	pod     networkNamespace
	outside networkNamespace
	issuer  testIssuer
	// token is valid once the proxy has been started.
	token    string
	families []ipFamily
	// otherPorts are where the app listens besides appPort.
	otherPorts []int
	app        *testenv.Process
	// hookDir stands for hookVolume.
	hookDir string
}

// newRedirectFixture gives the Pod no rules, and an app that listens on all addresses, also on those further ports.
// A port that nothing listens on would refuse callers without any rule.
func newRedirectFixture(t *testing.T, families []ipFamily, furtherPorts ...int) *redirectFixture {
	t.Helper()
	f := &redirectFixture{t: t, pod: newNetworkNamespace(t), outside: newNetworkNamespace(t), families: families, hookDir: t.TempDir()}
	f.otherPorts = slices.Concat(furtherPorts, []int{secondPort, excludedPort})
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

	f.outside.start("other-host", httpURL(ipv4.loopback, appPort), doublePath("double"), "agent", "-ignore-env")
	f.startApp()
	return f
}

func (f *redirectFixture) startApp() {
	f.t.Helper()
	line := []string{doublePath("double"), "agent", "-ignore-env"}
	for _, port := range f.otherPorts {
		line = append(line, fmt.Sprint("-other-port=", port))
	}
	f.app = f.pod.start("app", httpURL(ipv4.loopback, appPort), line...)
}

// excludeOnePort is the configuration of most cases.
var excludeOnePort = fmt.Sprintf("proxy: {inboundPortsExclude: [%d]}", excludedPort)

// agentDeclaring returns an agent with those ports.
func agentDeclaring(ports ...corev1.ContainerPort) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "agent", Labels: agentLabels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app", Ports: ports}}},
	}
}

// probedAgent has the same ports and liveness probe as the app in each mesh's fixture.
func probedAgent() *corev1.Pod {
	pod := agentDeclaring(corev1.ContainerPort{Name: "metrics", ContainerPort: appMetricsPort}, declaredAppPort)
	health := &corev1.HTTPGetAction{Path: "/health", Port: intstr.FromInt32(appPort)}
	pod.Spec.Containers[0].LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: health}}
	return pod
}

// admit returns what the engine makes of a Pod, given those lines of config.yaml.
func (f *redirectFixture) admit(settings string, pod *corev1.Pod) *corev1.Pod {
	t := f.t
	t.Helper()
	issuer := f.issuer.url()
	auth := fmt.Sprintf("auth: {issuer: %q, jwksURL: %q, audience: %q}\n", issuer, issuer+proxyconfig.KeycloakKeysPath, redirectAudience)
	configuration, err := config.Parse([]byte(auth + settings))
	require.NoError(t, err)
	gates, err := config.ParseGates([]byte("{}"))
	require.NoError(t, err)

	original, err := json.Marshal(pod)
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

// proxyInit returns that container of an agent with those declared ports.
func (f *redirectFixture) proxyInit(settings string, ports ...corev1.ContainerPort) corev1.Container {
	f.t.Helper()
	return containerNamed(f.t, f.admit(settings, agentDeclaring(ports...)), "proxy-init")
}

// commandLine runs a container's command as its user, with only its capabilities, its literal variables and the Pod's addresses.
func (f *redirectFixture) commandLine(container corev1.Container) []string {
	f.t.Helper()
	capabilities := "-all"
	for _, capability := range container.SecurityContext.Capabilities.Add {
		capabilities += ",+" + strings.ToLower(string(capability))
	}
	line := asUser(ptr.Deref(container.SecurityContext.RunAsUser, imageUser))
	line = append(line, "--no-new-privs", "--inh-caps=-all", "--bounding-set="+capabilities, "env", "--ignore-environment")
	for _, variable := range container.Env {
		if variable.Name == proxyconfig.PodIPsVariable {
			line = append(line, variable.Name+"="+f.podIPs())
		}
		if variable.ValueFrom == nil {
			line = append(line, variable.Name+"="+variable.Value)
		}
	}
	// The programs that the image has in its root are in bin.
	line = slices.Concat(line, []string{"." + container.Command[0]}, container.Command[1:])
	require.NotRegexp(f.t, `\$[($]`, strings.Join(line, " "), "the kubelet would expand this")
	return f.inHookVolume(line...)
}

func (f *redirectFixture) podIPs() string {
	var addresses []string
	for _, family := range f.families {
		addresses = append(addresses, family.pod)
	}
	return strings.Join(addresses, ",")
}

// inHookVolume returns a command line that has hookDir in place of hookVolume.
func (f *redirectFixture) inHookVolume(line ...string) []string {
	var replaced []string
	for _, word := range line {
		replaced = append(replaced, strings.ReplaceAll(word, hookVolume, f.hookDir))
	}
	return replaced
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
	f.token = f.issuer.tokenFor(f.t, redirectAudience)

	container := containerNamed(f.t, admitted, "authbridge-proxy")
	require.NotZero(f.t, ptr.Deref(container.SecurityContext.RunAsUser, imageUser), "the proxy must not need root")
	readyURL := httpURL(ipv4.loopback, proxyHealthPort) + proxyconfig.ReadyPath
	return f.pod.start("proxy", readyURL, f.commandLine(container)...)
}

// rules lists all of nftables in the Pod's network.
func (f *redirectFixture) rules() string {
	f.t.Helper()
	return f.pod.run("nft --stateless list ruleset")
}
