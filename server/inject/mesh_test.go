package inject_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

const moved = "proxy: {capture: port}"

// meshedPod reads a Pod of testdata/meshes, and lets each edit change it.
func meshedPod(t *testing.T, name string, edits ...func(*corev1.Pod)) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "meshes", name+".yaml"))
	require.NoError(t, err)
	return edited(t, toJSON(t, string(text)), edits...)
}

func edited(t *testing.T, encoded []byte, edits ...func(*corev1.Pod)) []byte {
	t.Helper()
	var pod corev1.Pod
	require.NoError(t, json.Unmarshal(encoded, &pod))
	for _, edit := range edits {
		edit(&pod)
	}
	encoded, err := json.Marshal(pod)
	require.NoError(t, err)
	return encoded
}

func containerIn(pod *corev1.Pod, name string) *corev1.Container {
	for _, container := range sidecar.ContainersOf(pod) {
		if container.Name == name {
			return container
		}
	}
	return nil
}

// withVariable relies on the last of two variables winning.
func withVariable(container, name, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		c := containerIn(pod, container)
		c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: value})
	}
}

// simpleApp leaves an app that upstream's proxy can stand before.
func simpleApp(pod *corev1.Pod) {
	*containerIn(pod, "app") = corev1.Container{Name: "app", Ports: []corev1.ContainerPort{{ContainerPort: 8000}}}
}

func (a admitted) probers(t *testing.T) map[string]corev1.Probe {
	t.Helper()
	var probers map[string]corev1.Probe
	require.NoError(t, json.Unmarshal([]byte(a.env(t, "istio-proxy")["ISTIO_KUBE_APP_PROBERS"]), &probers))
	return probers
}

func TestAMeshsContainersAreNotTheApp(t *testing.T) {
	istio := map[string]string{"OPEN_PORTS": "15126,15008,15090,15021,15020", "ISTIO_UID": "1337"}
	linkerd := map[string]string{"OPEN_PORTS": "15126,15008,4143,4191,4190", "LINKERD_UID": "2102"}
	for name, want := range map[string]map[string]string{
		"istio-native": istio, "istio-cni-last": istio, "istio-first": istio, "linkerd-native": linkerd, "linkerd-cni-first": linkerd,
	} {
		t.Run(name, func(t *testing.T) {
			config := "trace: {endpoint: 'http://a'}, " + addon("env: [{name: FROM_ADDON, value: a}]")
			got := scenario{config: config}.admitJSON(t, meshedPod(t, name))
			require.Equal(t, inject.Injected, got.Outcome, got.Reasons)
			assert.Empty(t, got.Warnings)
			assert.Subset(t, got.env(t, "proxy-init"), want)
			assert.Equal(t, "app", got.pod.Annotations["kubectl.kubernetes.io/default-container"])

			exposure := sidecar.ExposureOf(&got.pod)
			assert.Equal(t, []int32{8000, 9090}, exposure.ProtectedPorts)
			assert.Empty(t, exposure.OpenPorts)
			assert.Empty(t, exposure.UncheckedMesh)
			for _, container := range slices.Concat(got.pod.Spec.InitContainers, got.pod.Spec.Containers) {
				for _, variable := range []string{"FROM_ADDON", "OTEL_EXPORTER_OTLP_ENDPOINT"} {
					assert.Equal(t, container.Name == "app", got.env(t, container.Name)[variable] != "", "%s of %s", variable, container.Name)
				}
			}

			taken := scenario{config: moved}.admitJSON(t, meshedPod(t, name))
			assert.Equal(t, []int32{8000}, sidecar.ExposureOf(&taken.pod).ProtectedPorts, taken.Reasons)
			assert.Equal(t, []string{"9090"}, sidecar.ExposureOf(&taken.pod).OpenPorts)

			template := meshedPod(t, name, simpleApp, func(pod *corev1.Pod) {
				pod.Spec.InitContainers = nil
				pod.Spec.Containers = []corev1.Container{*containerIn(pod, "app")}
			})
			assert.Equal(t, scenario{config: config}.admitJSON(t, template).Status.Revision, got.Status.Revision,
				"the Pod is not outdated against its workload's template")
		})
	}
}

func TestIstiosAgentCallsTheRelay(t *testing.T) {
	submitted := withPatchApplied(t, meshedPod(t, "istio-native"), inject.Result{})
	got := scenario{}.admitJSON(t, submitted.encoded)
	assert.Equal(t, "istio-init istio-proxy "+sidecars, containerNames(got.pod.Spec.InitContainers))
	assert.Equal(t, submitted.container(t, "app").LivenessProbe, got.container(t, "app").LivenessProbe)

	assert.Len(t, got.probers(t), 3, "the hook is gone, since the agent would call it for anyone")
	assert.NotNil(t, got.container(t, "app").Lifecycle.PreStop.Exec)
	for kind, ending := range map[string]string{"startup": "startupz", "readiness": "readyz", "liveness": "livez"} {
		assert.Equal(t, getFrom(15126, "/probes/app/"+kind), got.probers(t)["/app-health/app/"+ending].ProbeHandler)
	}
	liveness := got.app(t).Probes["/probes/app/liveness"]
	assert.Equal(t, "/health", liveness.Path)
	assert.Equal(t, int32(8000), liveness.Port)

	assert.Equal(t, []proxyconfig.Scrape{{Port: 9090, Path: "/metrics"}}, got.app(t).Scrapes)
	assert.Contains(t, sidecar.ExposureOf(&got.pod).OpenPaths, "/metrics")
}

// The redirect closes every other port to Istio's user, also on loopback.
func TestWhatIstioCallsOnLoopbackIsProvidedFor(t *testing.T) {
	pod := meshedPod(t, "istio-native", simpleApp, withVariable("istio-proxy", "PROXY_CONFIG", `{"proxyAdminPort":16000,"statusPort":16020}`))
	got := scenario{}.admitJSON(t, pod)
	assert.Equal(t, []int32{8000, 9090}, got.app(t).Ports, "the scraped port is not declared")
	assert.Equal(t, "15126,15008,15090,15021,16020,16000", got.env(t, "proxy-init")["OPEN_PORTS"])
	assert.Equal(t, "probe-port-closed", codesOf(scenario{profile: proxySidecar}.admitJSON(t, pod).Reasons))
}

// Without the redirect, Envoy stands before the health port.
func TestUnderPortCaptureEveryProbeGoesThroughIstiosAgent(t *testing.T) {
	notRewritten := func(pod *corev1.Pod) {
		containerIn(pod, "app").ReadinessProbe = &corev1.Probe{ProbeHandler: getFrom(8000, "/ready")}
		pod.Annotations["status.sidecar.istio.io/port"] = "15030"
	}
	got := scenario{config: moved}.admitJSON(t, meshedPod(t, "istio-first", simpleApp, notRewritten))
	for container, target := range map[string]string{"app": "/probes/app/readiness", "authbridge-proxy": "/readyz"} {
		agentPath := "/app-health/" + container + "/readyz"
		assert.Equal(t, getFrom(15030, agentPath), got.container(t, container).ReadinessProbe.ProbeHandler)
		assert.Equal(t, getFrom(15126, target), got.probers(t)[agentPath].ProbeHandler)
	}
}

func TestAMeshThatInjectsAfterUs(t *testing.T) {
	first := scenario{spec: appWith("readinessProbe: {httpGet: {port: http, path: /ready}}")}.admit(t)
	addMesh := func(name string) func(*corev1.Pod) {
		meshed := withPatchApplied(t, meshedPod(t, name), inject.Result{})
		return func(pod *corev1.Pod) {
			pod.Spec.InitContainers = slices.Concat(meshed.pod.Spec.InitContainers, pod.Spec.InitContainers)
		}
	}

	withLinkerd := withPatchApplied(t, edited(t, first.encoded, addMesh("linkerd-native")), inject.Result{})
	assert.Equal(t, "Linkerd", sidecar.ExposureOf(&withLinkerd.pod).UncheckedMesh, "until the second call")
	second := scenario{}.admitJSON(t, withLinkerd.encoded)
	assert.Empty(t, sidecar.ExposureOf(&second.pod).UncheckedMesh)
	assert.Equal(t, "15126,15008,4143,4191,4190", second.env(t, "proxy-init")["OPEN_PORTS"])
	assert.Equal(t, first.app(t), second.app(t))
	assert.Contains(t, second.pod.Annotations["kagenti.io/injection-status"], first.Status.Revision)

	const probers = `{"/app-health/app/readyz":{"httpGet":{"path":"/probes/app/readiness","port":15126}}}`
	second = scenario{}.admitJSON(t, edited(t, first.encoded, addMesh("istio-native"),
		withVariable("istio-proxy", "ISTIO_KUBE_APP_PROBERS", probers),
		func(pod *corev1.Pod) {
			containerIn(pod, "app").ReadinessProbe.ProbeHandler = getFrom(15020, "/app-health/app/readyz")
		}))
	assert.Equal(t, first.app(t).Probes, second.app(t).Probes)
	assert.JSONEq(t, probers, second.env(t, "istio-proxy")["ISTIO_KUBE_APP_PROBERS"])
}

func TestMeshesThatCannotBeMadeSafeAreRefused(t *testing.T) {
	type edits = []func(*corev1.Pod)
	named := func(name string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name}) }
	}
	noMesh := func(pod *corev1.Pod) { pod.Spec.InitContainers = nil }
	asUser := func(user int64) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: &user} }
	}
	noUser := func(pod *corev1.Pod) { containerIn(pod, "linkerd-proxy").SecurityContext = nil }
	helperAsIstio := func(pod *corev1.Pod) {
		named("helper")(pod)
		containerIn(pod, "helper").SecurityContext = containerIn(pod, "istio-proxy").SecurityContext
	}
	tproxy := withVariable("istio-proxy", "ISTIO_META_INTERCEPTION_MODE", "TPROXY")
	upstream := scenario{profile: proxySidecar}
	upstreamMoved := scenario{profile: proxySidecar, config: moved}

	tests := []struct {
		given scenario
		pod   string
		edits edits
		want  string // empty for a near miss that must be injected
	}{
		{pod: "istio-native", edits: edits{noMesh, named("kuma-sidecar")}, want: "kuma.io/sidecar-injection"},
		{given: scenario{config: moved}, pod: "istio-native", edits: edits{noMesh, named("consul-dataplane-web")}, want: "Consul"},
		{pod: "istio-native", edits: edits{named("kuma-sidecar")}, want: "both Istio and Kuma"},
		{pod: "istio-native", edits: edits{tproxy}, want: "interceptionMode: REDIRECT"},
		{given: scenario{config: moved}, pod: "istio-native", edits: edits{tproxy}},
		{pod: "linkerd-native", edits: edits{noUser}, want: "has no runAsUser"},
		{pod: "linkerd-native", edits: edits{asUser(2102)}, want: "would come back to it"},
		{pod: "linkerd-native", edits: edits{asUser(1000)}},
		{pod: "istio-native", edits: edits{helperAsIstio}, want: `container "helper" runs as user 1337`},
		{given: upstream, pod: "istio-first"},
		{given: upstream, pod: "linkerd-cni-first"},
		{given: upstreamMoved, pod: "istio-native"},
		{given: upstreamMoved, pod: "linkerd-cni-first", want: "use the builtin profile"},
	}
	for _, test := range tests {
		got := test.given.admitJSON(t, meshedPod(t, test.pod, append(test.edits, simpleApp)...))
		if test.want == "" {
			assert.Equal(t, inject.Injected, got.Outcome, got.Reasons)
			continue
		}
		require.Equal(t, "mesh-unsupported", codesOf(got.Reasons), test.want)
		assert.Contains(t, got.Reasons[0].String(), test.want)
	}
}

func TestUpstreamsProxyIsJudgedByIstiosOriginals(t *testing.T) {
	given := scenario{profile: proxySidecar, config: "proxy: {inboundPortsExclude: [9090]}"}
	got := given.admitJSON(t, meshedPod(t, "istio-native"))
	assert.Contains(t, codesOf(got.Reasons), "probe-needs-token")
	assert.Contains(t, codesOf(got.Reasons), "probe-unsupported")

	scraped := withVariable("istio-proxy", "ISTIO_PROMETHEUS_ANNOTATIONS", `{"targets":[{"port":"9090"},{"port":"8000","path":"/stats"}]}`)
	got = given.admitJSON(t, meshedPod(t, "istio-native", simpleApp, scraped))
	require.Equal(t, "probe-needs-token", codesOf(got.Reasons))
	assert.Contains(t, got.Reasons[0].Cause, `"/stats"`)
}

func TestAnAppCannotPassForAMesh(t *testing.T) {
	for _, name := range []string{"istio-proxy", "linkerd-proxy"} {
		got := scenario{spec: "containers: [{name: " + name + ", ports: [{containerPort: 8000}]}]"}.admit(t)
		assert.Equal(t, []int32{8000}, got.app(t).Ports)
	}
	onMeshPort := func(pod *corev1.Pod) { containerIn(pod, "app").Ports[0].ContainerPort = 4191 }
	assert.Equal(t, "port-conflict", codesOf(scenario{}.admitJSON(t, meshedPod(t, "linkerd-native", onMeshPort)).Reasons))
}
