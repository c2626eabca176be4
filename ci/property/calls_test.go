package property

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Under builtin, the app gets every probe and hook that it would get without the proxy, and no declared port is left out.
// That holds whether a mesh injects before the webhook, or between its two calls.
func TestProbesHooksAndPortsSurviveInjection(t *testing.T) {
	t.Parallel()
	const pods = 250 / sampleDivisor
	for _, capture := range []string{"iptables", "port"} {
		for _, mesh := range []string{"none", "before", "after"} {
			t.Run("capture "+capture+", mesh "+mesh, func(t *testing.T) {
				t.Parallel()
				injected := 0
				for seed := range uint64(pods) {
					generator := podgen.New(seed)
					injector := newInjector(t, generator.DefaultsFor("builtin"), "{}")
					original := generator.ServingPod()
					metav1.SetMetaDataAnnotation(&original.ObjectMeta, "kagenti.io/capture", capture)

					sent := original.DeepCopy()
					if mesh == "before" {
						generator.AddMesh(sent)
					}
					first, pod := admit(t, injector, sent)
					if first.Outcome == inject.Refused {
						continue
					}
					if mesh == "after" {
						generator.AddMesh(pod)
						var second inject.Result
						second, pod = admit(t, injector, pod)
						require.NotEqual(t, inject.Refused, second.Outcome, "seed %d: %v", seed, second.Reasons)
					}

					injected++
					requireAppIsServed(t, seed, original, pod)
					last, _ := admit(t, injector, pod)
					require.Equal(t, inject.Unchanged, last.Outcome, "seed %d: %s %v", seed, last.Patch, last.Reasons)
					require.Equal(t, first.Status.Revision, last.Status.Revision, "seed %d", seed)
				}
				assert.Greater(t, injected, pods/3)
			})
		}
	}
}

// servedPod is an admitted Pod with the built-in proxy.
type servedPod struct {
	*corev1.Pod
	t          *testing.T
	app        *proxyconfig.App
	healthPort int32
	// takenPort is the app's under capture: port, or 0.
	takenPort int32
	// redirect has the variables of proxy-init. It is nil under capture: port.
	redirect *patch.Env
}

// movedAppPort is where the app listens once the proxy has taken its port.
const movedAppPort = 15125

// requireAppIsServed compares a Pod that has the built-in proxy with the one that was generated.
func requireAppIsServed(t *testing.T, seed uint64, original, admitted *corev1.Pod) {
	proxy := containerNamed(admitted, "authbridge-proxy")
	env := patch.Env{Own: proxy.Env}
	require.NotContains(t, env.Value("KAGENTI_PROXY_APP"), "$", "the kubelet would expand it")
	app, err := proxyconfig.DecodeApp(env.Value("KAGENTI_PROXY_APP"))
	require.NoError(t, err, "seed %d", seed)
	config, err := proxyconfig.Decode(env.Value("KAGENTI_PROXY_CONFIG"))
	require.NoError(t, err, "seed %d", seed)
	require.NoError(t, config.CheckApp(app), "seed %d", seed)

	pod := servedPod{Pod: admitted, t: t, app: app, healthPort: config.HealthPort}
	switch {
	case !env.Has("KAGENTI_PORT_CAPTURE"):
		pod.redirect = &patch.Env{Own: containerNamed(admitted, "proxy-init").Env}
	case len(app.Ports) > 0:
		pod.takenPort = config.InboundPort
	}

	ownProbe := follow(t, admitted, proxy, proxy.ReadinessProbe)
	require.Equal(t, config.HealthPort, ownProbe.Port, "seed %d", seed)

	for _, container := range sidecar.ContainersOf(original) {
		where := fmt.Sprintf("seed %d, container %s", seed, container.Name)
		pod.requirePortsAreCovered(where, container)
		for field, call := range podgen.Calls(container) {
			pod.requireCallArrives(where+", "+field, container.Name, field, call, follow(t, original, container, call))
		}
	}
}

func containerNamed(pod *corev1.Pod, name string) *corev1.Container {
	all := sidecar.ContainersOf(pod)
	return all[slices.IndexFunc(all, func(container *corev1.Container) bool { return container.Name == name })]
}

// ports reads one of the redirect's lists.
func (p servedPod) ports(variable string) parse.Ports {
	ports, err := parse.PortList(p.redirect.Value(variable))
	require.NoError(p.t, err)
	return ports
}

func (p servedPod) isOpen(port int32) bool {
	if p.redirect == nil {
		return port != p.takenPort
	}
	return !p.ports("KAGENTI_APP_PORT").Contains(port) && (p.ports("EXCLUDED_PORTS").Contains(port) || p.ports("OPEN_PORTS").Contains(port))
}

func (p servedPod) requirePortsAreCovered(where string, container *corev1.Container) {
	if p.redirect == nil {
		return
	}
	for _, port := range container.Ports {
		number := port.ContainerPort
		switch {
		case port.Protocol == corev1.ProtocolUDP:
		case podgen.IsMeshProxy(container) || p.ports("EXCLUDED_PORTS").Contains(number):
			require.True(p.t, p.isOpen(number), "%s: port %d", where, number)
		default:
			require.True(p.t, p.ports("KAGENTI_APP_PORT").Contains(number), "%s: port %d", where, number)
			require.False(p.t, p.ports("OPEN_PORTS").Contains(number), "%s: port %d", where, number)
			require.Contains(p.t, p.app.Ports, number, where)
		}
	}
}

// requireCallArrives takes a probe or hook as it was generated, and what the app would have got from it.
func (p servedPod) requireCallArrives(where, containerName, field string, original *corev1.Probe, want arrival) {
	t := p.t
	container := containerNamed(p.Pod, containerName)
	call := podgen.Calls(container)[field]
	require.NotNil(t, call, where)
	require.Equal(t, withoutHandler(*original), withoutHandler(*call), where)

	got := follow(t, p.Pod, container, call)
	switch {
	case podgen.IsHook(field) && want.Protocol == proxyconfig.TCP:
		// The kubelet runs no such hook.
		return
	case want.command != nil || want.host != "":
		require.Equal(t, want, got, where)
		return
	case got.command != nil:
		require.True(t, podgen.IsHook(field), where)
		got.Call = p.hookOf(where, container, got.command)
		want.TimeoutSeconds = 0
	case got.Port == p.healthPort:
		require.False(t, podgen.IsHook(field), "%s: anyone could trigger it", where)
		require.Contains(t, p.app.Probes, got.Path, where)
		require.Equal(t, want.TimeoutSeconds, got.TimeoutSeconds, where)
		got.Call = p.app.Probes[got.Path]
		want.PeriodSeconds = cmp.Or(original.PeriodSeconds, 10)
	default:
		require.Equal(t, want, got, where)
		require.True(t, p.isOpen(got.Port), "%s: port %d is not open", where, got.Port)
		return
	}
	require.False(t, p.isOpen(want.Port), "%s: it needs no relay", where)
	require.Equal(t, p.behindProxy(want.Call), got.Call, where)
}

func withoutHandler(probe corev1.Probe) corev1.Probe {
	probe.ProbeHandler = corev1.ProbeHandler{}
	return probe
}

// hookOf returns the call that a command makes, once it has checked that the container can run that command.
func (p servedPod) hookOf(where string, container *corev1.Container, command []string) proxyconfig.Call {
	t := p.t
	require.Len(t, command, 3, where)
	require.Equal(t, proxyconfig.HookCommand, command[1], where)
	program := command[0]

	installer := containerNamed(p.Pod, "proxy-init")
	require.Equal(t, program, patch.Env{Own: installer.Env}.Value("KAGENTI_HOOK_PROGRAM"), where)
	all := sidecar.ContainersOf(p.Pod)
	require.Less(t, slices.Index(all, installer), slices.Index(all, container), "%s: the program is installed too late", where)

	written, read := mountAt(installer, path.Dir(program)), mountAt(container, path.Dir(program))
	require.NotNil(t, written, where)
	require.NotNil(t, read, where)
	require.Equal(t, written.Name, read.Name, where)
	require.False(t, written.ReadOnly, where)
	require.True(t, slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == read.Name && v.EmptyDir != nil }), where)

	for agentPath, prober := range istioProbers(t, p.Pod) {
		if strings.HasPrefix(agentPath, "/app-lifecycle/"+container.Name+"/") && prober.HTTPGet != nil {
			isHarmless := prober.HTTPGet.Host != "" || p.isOpen(prober.HTTPGet.Port.IntVal)
			require.True(t, isHarmless, "%s: anyone could trigger %s", where, agentPath)
		}
	}

	hook, err := proxyconfig.DecodeCall(command[2])
	require.NoError(t, err, where)
	return hook
}

// behindProxy follows an app that has moved to loopback, and that gets that address as its host unless the call names one.
func (p servedPod) behindProxy(call proxyconfig.Call) proxyconfig.Call {
	if call.Port != p.takenPort {
		return call
	}
	call.Port = movedAppPort
	namesHost := slices.ContainsFunc(call.Headers, func(header proxyconfig.Header) bool { return strings.EqualFold(header.Name, "Host") })
	if call.Path != "" && !namesHost {
		call.Headers = append(call.Headers, proxyconfig.Header{Name: "Host", Value: fmt.Sprint("127.0.0.1:", movedAppPort)})
	}
	return call
}

// arrival is what a probe or a hook comes to, with the API server's defaults.
type arrival struct {
	proxyconfig.Call
	host    string
	command []string
}

// follow traces a probe or a hook from the kubelet through Istio's agent, if it goes there.
func follow(t *testing.T, pod *corev1.Pod, container *corev1.Container, call *corev1.Probe) arrival {
	if request := call.HTTPGet; request != nil && request.Port.IntVal == podgen.IstioAgentPort {
		prober, found := istioProbers(t, pod)[request.Path]
		require.True(t, found, "Istio's agent does not know %s", request.Path)
		call = &prober
	}

	var to arrival
	switch handler := podgen.WithPortNumber(container, call.ProbeHandler); {
	case handler.Exec != nil:
		to.command = handler.Exec.Command
	case handler.GRPC != nil:
		to.Call = proxyconfig.Call{Protocol: proxyconfig.GRPC, Port: handler.GRPC.Port, Service: ptr.Deref(handler.GRPC.Service, "")}
	case handler.TCPSocket != nil:
		to.Call = proxyconfig.Call{Protocol: proxyconfig.TCP, Port: handler.TCPSocket.Port.IntVal}
		to.host = handler.TCPSocket.Host
	default:
		request := handler.HTTPGet
		scheme := strings.ToLower(string(cmp.Or(request.Scheme, corev1.URISchemeHTTP)))
		to.Call = proxyconfig.Call{Protocol: proxyconfig.Protocol(scheme), Port: request.Port.IntVal, Path: cmp.Or(request.Path, "/")}
		to.host = request.Host
		for _, header := range request.HTTPHeaders {
			to.Headers = append(to.Headers, proxyconfig.Header(header))
		}
	}
	to.TimeoutSeconds = max(call.TimeoutSeconds, 1)
	return to
}

func istioProbers(t *testing.T, pod *corev1.Pod) map[string]corev1.Probe {
	var probers map[string]corev1.Probe
	for _, container := range sidecar.ContainersOf(pod) {
		if encoded := (patch.Env{Own: container.Env}).Value(podgen.IstioProbersVariable); encoded != "" {
			require.NoError(t, json.Unmarshal([]byte(encoded), &probers))
		}
	}
	return probers
}
