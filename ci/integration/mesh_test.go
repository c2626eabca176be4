package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// meshValues keep the release out of the default namespace, as previewPods needs.
const meshValues = "webhook: {namespaceSelector: {matchExpressions: [{key: release, operator: Exists}]}}"

// meshCase is what a mesh's fixture must become.
type meshCase struct {
	// userVariable of proxy-init must be user.
	userVariable, user string
	openPorts          []string
	// calls are the protocols of the app's probes.
	calls []proxyconfig.Protocol
	// scrapes are for capture: iptables.
	scrapes []proxyconfig.Scrape
}

func istioCase(scrapes []proxyconfig.Scrape, calls ...proxyconfig.Protocol) meshCase {
	return meshCase{proxyconfig.IstioUserVariable, "1337", []string{"15020", "15021", "15090"}, calls, scrapes}
}

func linkerdCase(calls ...proxyconfig.Protocol) meshCase {
	return meshCase{proxyconfig.LinkerdUserVariable, "2102", []string{"4143", "4190", "4191"}, calls, nil}
}

// meshCases are by the fixture's name.
var meshCases = map[string]meshCase{
	"istio-native":      istioCase([]proxyconfig.Scrape{{Port: 9090, Path: "/metrics"}}, proxyconfig.HTTP, proxyconfig.TCP, proxyconfig.GRPC),
	"istio-cni-last":    istioCase(nil, proxyconfig.HTTP),
	"istio-first":       istioCase(nil, proxyconfig.HTTP),
	"linkerd-native":    linkerdCase(proxyconfig.HTTP, proxyconfig.TCP),
	"linkerd-cni-first": linkerdCase(proxyconfig.HTTP),
}

func TestMeshedPods(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t)).up(meshValues)
	fixtures := map[string]meshFixture{}
	for name := range meshCases {
		fixtures[name] = readMeshFixture(t, name)
	}
	r.addMeshInjector(fixtures)

	for name, want := range meshCases {
		for _, capture := range []proxyForm{formIptables, formPort} {
			fixture := fixtures[name]
			r.subtest(name+" with capture "+string(capture), func(t *testing.T) {
				meshed := fixture.DeepCopy()
				meshed.Annotations["kagenti.io/capture"] = string(capture)
				meshFirst := r.admit(meshed)
				t.Run("the mesh before us", func(t *testing.T) { want.check(t, meshFirst, capture) })

				previewed := r.previewPods("---\n"+string(toJSON(t, meshed)), meshValues)
				require.Contains(t, previewed, name)
				assert.JSONEq(t, comparablePod(t, meshFirst), comparablePod(t, previewed[name]))

				plain := fixture.withoutMesh(t)
				plain.Annotations["kagenti.io/capture"] = string(capture)
				meshLast := r.admit(plain)
				t.Run("the mesh after us", func(t *testing.T) { want.check(t, meshLast, capture) })

				assert.Equal(t, proxyAppOf(t, meshFirst), proxyAppOf(t, meshLast))
			})
		}
	}
}

// addMeshInjector adds a webhook that runs after ours. It gives a Pod without a mesh that of the fixture of its name.
func (r *release) addMeshInjector(fixtures map[string]meshFixture) {
	t := r.t
	t.Helper()
	clientConfig := trustedWebhook(t, func(pod *corev1.Pod) string {
		if findContainer(pod, istioSidecar) != nil || findContainer(pod, "linkerd-proxy") != nil {
			return ""
		}
		return fixtures[pod.Name].inject(t, pod)
	})
	r.apply(thirdPartyWebhook{name: "zz-mesh", clientConfig: clientConfig, onlyNamespace: r.name, rules: rulesForPods}.mutating())

	// The API server takes a moment to load the configurations.
	r.eventually(fixtures["istio-native"].withoutMesh(t), func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Subset(t, initNames(pod), []string{istioSidecar, names.ProxyContainer})
	})
}

// proxyAppOf decodes what the Pod's built-in proxy knows of the app.
func proxyAppOf(t require.TestingT, pod *corev1.Pod) *proxyconfig.App {
	app, err := proxyconfig.DecodeApp(envOf(pod, names.ProxyContainer, proxyconfig.AppVariable))
	require.NoError(t, err)
	return app
}

func (want meshCase) check(t *testing.T, pod *corev1.Pod, capture proxyForm) {
	require.Equal(t, capture, proxyFormOf(pod))
	appPort := int32(8000)
	if capture == formIptables {
		want.checkRedirect(t, pod)
	} else {
		appPort = 15125
		assert.Equal(t, []int32{appPort}, proxyAppOf(t, pod).Ports)
		assert.EqualValues(t, 8000, proxyConfigOf(t, pod).InboundPort)
	}
	want.checkProbes(t, pod, appPort)
	checkPreStop(t, pod, appPort)

	for _, meshProxy := range []string{istioSidecar, "linkerd-proxy"} {
		assert.Empty(t, envOf(pod, meshProxy, "PORT"), "the mesh's proxy is not the app")
	}
}

func (want meshCase) checkRedirect(t *testing.T, pod *corev1.Pod) {
	list := func(variable string) []string {
		return strings.Split(envOf(pod, "proxy-init", variable), ",")
	}
	assert.ElementsMatch(t, []string{"8000", "9090"}, list(proxyconfig.AppPortVariable))
	assert.Subset(t, list(proxyconfig.OpenPortsVariable), want.openPorts)
	assert.Equal(t, []string{"15126"}, list(proxyconfig.HealthPortVariable))
	assert.Equal(t, []string{want.user}, list(want.userVariable))

	app := proxyAppOf(t, pod)
	assert.ElementsMatch(t, []int32{8000, 9090}, app.Ports)
	assert.Equal(t, want.scrapes, app.Scrapes)
}

// checkProbes follows each probe of the app from the kubelet, through Istio's agent if there is one, and the relay.
func (want meshCase) checkProbes(t *testing.T, pod *corev1.Pod, appPort int32) {
	var calls []proxyconfig.Protocol
	for istioPath, probe := range probesByIstioPath(findContainer(pod, "app")) {
		target := probe.HTTPGet
		require.NotNil(t, target, istioPath)
		if findContainer(pod, istioSidecar) != nil {
			require.Equal(t, istioAgentPort, target.Port.IntValue(), istioPath)
			target = istioProbersOf(t, pod)[target.Path].HTTPGet
			require.NotNil(t, target, istioPath)
		}
		assert.Equal(t, 15126, target.Port.IntValue(), istioPath)

		call := proxyAppOf(t, pod).Probes[target.Path]
		assert.Equal(t, appPort, call.Port, istioPath)
		calls = append(calls, call.Protocol)
	}
	assert.ElementsMatch(t, want.calls, calls)
}

// checkPreStop checks that the app's hook, if it has one, is a command that no port can trigger.
func checkPreStop(t *testing.T, pod *corev1.Pod, appPort int32) {
	assert.NotContains(t, envOf(pod, istioSidecar, istioProbersVariable), "/app-lifecycle/")
	lifecycle := findContainer(pod, "app").Lifecycle
	if lifecycle == nil {
		return
	}
	require.NotNil(t, lifecycle.PreStop.Exec)
	command := lifecycle.PreStop.Exec.Command
	call, err := proxyconfig.DecodeCall(command[len(command)-1])
	require.NoError(t, err)
	assert.Equal(t, appPort, call.Port)
	assert.Equal(t, "/drain", call.Path)
}
