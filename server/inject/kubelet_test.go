package inject_test

import (
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// noticeCase expects the codes of a Pod's refusals, or else of its warnings, and some text in the first.
type noticeCase struct {
	given    scenario
	refusals string
	warnings string
	text     string
}

func runNoticeCases(t *testing.T, tests []noticeCase) {
	for _, test := range tests {
		test.given.run(t, func(t *testing.T, given scenario) {
			got := given.admit(t)
			require.Equal(t, test.refusals, codesOf(got.Reasons))
			require.Equal(t, test.warnings, codesOf(got.Warnings))
			if notices := slices.Concat(got.Reasons, got.Warnings); len(notices) > 0 {
				assert.Contains(t, notices[0].String(), test.text)
			}
		})
	}
}

// app reads the variable as the proxy does.
func (a admitted) app(t *testing.T) *proxyconfig.App {
	t.Helper()
	decoded, err := proxyconfig.DecodeApp(a.env(t, "authbridge-proxy")[appVariable])
	require.NoError(t, err)
	return decoded
}

func getFrom(port int32, path string) corev1.ProbeHandler {
	return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(port)}}
}

func TestProbesOfEveryTypeAreRelayed(t *testing.T) {
	const relayPath = "/probes/app/liveness"
	type call = proxyconfig.Call
	tests := []struct {
		handler     string
		annotations string
		want        call
	}{
		{handler: "httpGet: {port: http}", want: call{Protocol: "http", Port: 8000, Path: "/"}},
		{handler: "httpGet: {port: 8000, path: /healthz, scheme: HTTP}", want: call{Protocol: "http", Port: 8000, Path: "/healthz"}},
		{
			handler: "httpGet: {port: 8443, path: 'a?b=$(C)', scheme: HTTPS, httpHeaders: [{name: A, value: $$1}, {name: A, value: b}]}",
			want:    call{Protocol: "https", Port: 8443, Path: "a?b=$(C)", Headers: []proxyconfig.Header{{Name: "A", Value: "$$1"}, {Name: "A", Value: "b"}}},
		},
		{handler: "httpGet: {port: 8000, protocol: HTTP2}", want: call{Protocol: "h2c", Port: 8000, Path: "/"}},
		{handler: "tcpSocket: {port: http}", want: call{Protocol: "tcp", Port: 8000}},
		{handler: "tcpSocket: {port: 15008}", want: call{Protocol: "tcp", Port: 15008}},
		{handler: "grpc: {port: 9000, service: agent}", want: call{Protocol: "grpc", Port: 9000, Service: "agent"}},
		{handler: "grpc: {port: 9000, mode: TLS}", want: call{Protocol: "grpc-tls", Port: 9000}},

		{handler: "tcpSocket: {port: http}", annotations: portCapture, want: call{Protocol: "tcp", Port: 15125}},
		{handler: "grpc: {port: 15125}", annotations: portCapture, want: call{Protocol: "grpc", Port: 15125}},
		{
			handler:     "httpGet: {port: http}",
			annotations: portCapture,
			want:        call{Protocol: "http", Port: 15125, Path: "/", Headers: []proxyconfig.Header{{Name: "Host", Value: "127.0.0.1:15125"}}},
		},
		{
			handler:     "httpGet: {port: 8000, httpHeaders: [{name: host, value: a}]}",
			annotations: portCapture,
			want:        call{Protocol: "http", Port: 15125, Path: "/", Headers: []proxyconfig.Header{{Name: "host", Value: "a"}}},
		},
	}
	for _, test := range tests {
		given := scenario{annotations: test.annotations, spec: appWith("livenessProbe: {timeoutSeconds: 7, periodSeconds: 3, " + test.handler + "}")}
		t.Run(test.annotations+test.handler, func(t *testing.T) {
			got := given.admit(t)
			test.want.TimeoutSeconds = 7
			test.want.PeriodSeconds = 3
			assert.Equal(t, map[string]call{relayPath: test.want}, got.app(t).Probes)
			assert.Equal(t, &corev1.Probe{ProbeHandler: getFrom(15126, relayPath), TimeoutSeconds: 7, PeriodSeconds: 3},
				got.container(t, "app").LivenessProbe)
			assert.NotContains(t, got.env(t, "authbridge-proxy")[appVariable], "$", "the kubelet would expand it")
			assert.Empty(t, got.Warnings)
			assert.Equal(t, scenario{annotations: test.annotations}.admit(t).proxyConfig(t), got.proxyConfig(t), "no path is opened")
		})
	}
}

func TestTheRelayFollowsALaterEditOfAProbesTimes(t *testing.T) {
	got := scenario{spec: appWith("livenessProbe: {tcpSocket: {port: http}}")}.resubmit(t, func(pod *corev1.Pod) {
		pod.Spec.Containers[0].LivenessProbe.TimeoutSeconds = 9
	})
	want := proxyconfig.Call{Protocol: "tcp", Port: 8000, TimeoutSeconds: 9, PeriodSeconds: 10}
	assert.Equal(t, want, got.app(t).Probes["/probes/app/liveness"])
}

func TestCallsThatWorkByThemselvesStay(t *testing.T) {
	for _, given := range []scenario{
		{spec: appWith("livenessProbe: {exec: {command: [a]}}, lifecycle: {preStop: {sleep: {seconds: 5}}}")},
		{spec: appWith("livenessProbe: {httpGet: {host: other, port: 8000}}, readinessProbe: {tcpSocket: {host: other, port: 8000}}")},
		{spec: appWith("livenessProbe: {httpGet: {port: unknown}}, lifecycle: {preStop: {tcpSocket: {port: 8000}}}")},
		{spec: appWith("livenessProbe: {httpGet: {port: 70000}}, readinessProbe: {httpGet: {port: 8000, scheme: FTP}}")},
		{spec: appWith("livenessProbe: {grpc: {port: 9000}}"), annotations: "kagenti.io/inbound-ports-exclude: '9000'"},
		{spec: appWith("livenessProbe: {grpc: {port: 9000}}, lifecycle: {preStop: {httpGet: {port: 9000}}}"), annotations: portCapture},
	} {
		given.run(t, func(t *testing.T, given scenario) {
			submitted := withPatchApplied(t, given.podJSON(t), inject.Result{}).container(t, "app")
			got := given.admit(t)
			require.Equal(t, inject.Injected, got.Outcome, got.Reasons)
			assert.Equal(t, submitted.LivenessProbe, got.container(t, "app").LivenessProbe)
			assert.Equal(t, submitted.ReadinessProbe, got.container(t, "app").ReadinessProbe)
			assert.Equal(t, submitted.Lifecycle, got.container(t, "app").Lifecycle)
		})
	}
}

func TestHTTPHooksBecomeCommands(t *testing.T) {
	const hooks = "lifecycle: {postStart: {httpGet: {port: 8000, path: /warm}}, preStop: {httpGet: {port: http, path: /drain}}}"
	for annotations, port := range map[string]int32{"": 8000, portCapture: 15125} {
		got := scenario{annotations: annotations, spec: appWith(hooks)}.admit(t)
		app := got.container(t, "app")
		for path, hook := range map[string]*corev1.LifecycleHandler{"/warm": app.Lifecycle.PostStart, "/drain": app.Lifecycle.PreStop} {
			assert.Nil(t, hook.HTTPGet)
			assert.Equal(t, []string{"/kagenti-hooks/kagenti-proxy", "hook"}, hook.Exec.Command[:2])
			call, err := proxyconfig.DecodeCall(hook.Exec.Command[2])
			require.NoError(t, err)
			assert.Equal(t, port, call.Port)
			assert.Equal(t, path, call.Path)
		}
		assert.Empty(t, got.app(t).Probes, "no port leads to a hook")

		installer := got.container(t, "proxy-init")
		assert.Equal(t, sidecars, containerNames(got.pod.Spec.InitContainers))
		assert.Equal(t, "/kagenti-hooks/kagenti-proxy", got.env(t, "proxy-init")["KAGENTI_HOOK_PROGRAM"])
		assert.Contains(t, installer.VolumeMounts, corev1.VolumeMount{Name: "kagenti-hooks", MountPath: "/kagenti-hooks"})
		assert.Equal(t, []corev1.VolumeMount{{Name: "kagenti-hooks", MountPath: "/kagenti-hooks", ReadOnly: true}}, app.VolumeMounts)
		assert.NotContains(t, fmt.Sprint(got.container(t, "authbridge-proxy").VolumeMounts), "kagenti-hooks",
			"the container that faces strangers cannot change what the app runs")

		isRedirected := annotations == ""
		assert.Equal(t, isRedirected, sidecar.ExposureOf(&got.pod).HasRedirect)
		assert.Equal(t, isRedirected, len(installer.SecurityContext.Capabilities.Add) > 0)
	}
}

func TestTheInstallerIsNeverTakenForTheRedirect(t *testing.T) {
	moved := scenario{config: "proxy: {capture: port}", spec: appWith("lifecycle: {preStop: {httpGet: {port: http}}}")}.admit(t)
	withoutProxy := applyPatch(t, moved.encoded, []byte(`[{"op": "remove", "path": "/spec/initContainers/1"}]`))
	assert.Equal(t, "container-name-conflict", codesOf(scenario{}.admitJSON(t, withoutProxy).Reasons))
}

func TestTheProxyStartsBeforeTheContainersThatNeedIt(t *testing.T) {
	const db = "{name: db, restartPolicy: Always, ports: [{containerPort: 5000}], startupProbe: {tcpSocket: {port: 5000}}}"
	got := scenario{spec: "initContainers: [{name: first}, " + db + ", {name: last}]"}.admit(t)
	assert.Equal(t, "first proxy-init authbridge-proxy db last", containerNames(got.pod.Spec.InitContainers))
	assert.Contains(t, got.app(t).Probes, "/probes/db/startup")
	assert.Empty(t, got.app(t).SidecarPorts)

	late := scenario{}.resubmit(t, func(pod *corev1.Pod) {
		pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, 0, got.container(t, "db"))
		pod.Spec.InitContainers[0].StartupProbe = &corev1.Probe{ProbeHandler: getFrom(5000, "/")}
	})
	assert.Equal(t, "proxy-init authbridge-proxy db", containerNames(late.pod.Spec.InitContainers))
	assert.Equal(t, "8000,5000", late.env(t, "proxy-init")["KAGENTI_APP_PORT"])
	assert.Contains(t, late.app(t).Probes, "/probes/db/startup")

	ordinary := scenario{config: "nativeSidecars: false", spec: "initContainers: [{name: db, restartPolicy: Always, ports: [{containerPort: 5000}]}]"}.admit(t)
	assert.Equal(t, "proxy-init db", containerNames(ordinary.pod.Spec.InitContainers))
	assert.Equal(t, []int32{5000}, ordinary.app(t).SidecarPorts)
}

func TestCallsThatWouldFailAreRefused(t *testing.T) {
	const (
		ordinary = "nativeSidecars: false"
		bypass   = "kagenti.io/inbound-bypass-paths: "
		strict   = "mtls: strict"
		early    = "initContainers: [{name: db, restartPolicy: Always, %s}]"
	)
	probe := func(handler string) string { return appWith("livenessProbe: {" + handler + "}") }
	get := func(path string) string { return probe("httpGet: {port: http, path: '" + path + "'}") }
	hook := func(kind, action string) string {
		return appWith("lifecycle: {" + kind + ": {httpGet: {" + action + "}}}")
	}
	upstream := func(s scenario) scenario { return s.in(proxySidecar) }

	runNoticeCases(t, []noticeCase{
		{given: scenario{profile: builtin, spec: probe("httpGet: {port: 15126, path: /probes/app/liveness}")}, refusals: "port-conflict"},
		{given: scenario{spec: probe("tcpSocket: {port: 15124}")}, refusals: "port-conflict", text: "never reach the app"},
		{given: upstream(scenario{spec: probe("httpGet: {port: 9091}")}), refusals: "port-conflict"},
		{given: scenario{profile: builtin, config: ordinary, spec: fmt.Sprintf(early, "startupProbe: {grpc: {port: 1}}")}, refusals: "probe-unsupported"},
		{given: scenario{profile: builtin, config: ordinary, spec: fmt.Sprintf(early, "livenessProbe: {grpc: {port: 1}}")}, refusals: "probe-unsupported"},
		{given: scenario{profile: builtin, config: ordinary, spec: fmt.Sprintf(early, "readinessProbe: {grpc: {port: 1}}")}},
		{given: scenario{profile: builtin, spec: get(strings.Repeat("x", 64<<10))}, refusals: "over-limit"},
		{given: scenario{profile: builtin, spec: hook("preStop", "port: 1") + ", volumes: [{name: kagenti-hooks, hostPath: {path: /}}]"}, refusals: "volume-conflict"},
		{
			given:    scenario{profile: builtin, spec: appWith("volumeMounts: [{name: a, mountPath: /kagenti-hooks/}], lifecycle: {preStop: {httpGet: {port: 1}}}")},
			refusals: "volume-conflict",
		},

		{given: scenario{spec: probe("exec: {command: [curl, 'http://localhost:8000/health']}")}},
		{given: scenario{annotations: portCapture, spec: probe("exec: {command: [curl, 'http://localhost:8000/health']}")}, refusals: "port-in-command"},
		{given: scenario{annotations: portCapture, spec: probe("exec: {command: [grpc_health_probe, '-addr=:8000']}")}, refusals: "port-in-command"},
		{given: scenario{annotations: portCapture, spec: probe("exec: {command: [sh, -c, 'curl localhost:8000/healthz; curl localhost:80001']}")}},

		{given: scenario{spec: probe("httpGet: {port: http, scheme: HTTPS}")}, refusals: "app-serves-tls"},
		{given: scenario{spec: probe("httpGet: {port: http, scheme: HTTPS}"), annotations: portCapture}, refusals: "app-serves-tls"},
		{given: scenario{profile: builtin, spec: probe("httpGet: {port: 8000, scheme: HTTPS}"), annotations: "kagenti.io/inbound-port: '81'"}, warnings: "app-serves-tls"},
		{given: scenario{profile: builtin, spec: "containers: [{name: app, ports: [{name: health, containerPort: 1}], livenessProbe: {grpc: {port: 1, mode: TLS}}}]"}},

		{given: upstream(scenario{spec: get("healthz?verbose")})},
		{given: upstream(scenario{spec: get("/healthz/")})},
		{given: upstream(scenario{spec: get("/health?a")}), refusals: "probe-needs-token", text: `"/health". Fix: use the builtin profile`},
		{given: upstream(scenario{spec: get("/a+b"), annotations: bypass + "/a+b"})},
		{given: upstream(scenario{spec: get("/a/b/c"), annotations: bypass + "/a/**"}), refusals: "probe-needs-token"},
		{given: upstream(scenario{spec: probe("tcpSocket: {port: http}")}), refusals: "probe-unsupported", text: "even when the app is dead"},
		{given: upstream(scenario{spec: probe("grpc: {port: 8000}")}), refusals: "probe-unsupported", text: "use the builtin profile"},
		{given: upstream(scenario{spec: probe("tcpSocket: {port: 8081}")}), refusals: "probe-port-closed", text: "use the builtin profile"},
		{given: upstream(scenario{spec: probe("httpGet: {port: 15125}"), annotations: portCapture}), refusals: "probe-port-closed"},
		{given: upstream(scenario{spec: get("/healthz"), auth: strict}), refusals: "probe-needs-certificate"},
		{given: upstream(scenario{spec: probe("exec: {command: [a]}"), auth: strict})},
		{given: upstream(scenario{spec: hook("preStop", "port: http, path: /drain")}), refusals: "probe-needs-token", text: "with exec instead"},
		{given: upstream(scenario{spec: hook("preStop", "port: 9000")}), refusals: "probe-port-closed"},
		{given: upstream(scenario{spec: hook("postStart", "port: http, path: /readyz")})},
		{given: upstream(scenario{spec: hook("postStart", "port: http, path: /readyz"), config: ordinary}), refusals: "probe-unsupported"},
		{given: upstream(scenario{spec: fmt.Sprintf(early, "lifecycle: {postStart: {httpGet: {port: 1}}}")})},
	})
}

// An ordinary container gets its signal at once, while the app may still be in its own preStop hook.
func TestAnOrdinaryAuthBridgeWaitsForTheApp(t *testing.T) {
	assert.Nil(t, scenario{profile: proxySidecar}.admit(t).container(t, "authbridge-proxy").Lifecycle)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	port := fmt.Sprintf("{containerPort: %d}", listener.Addr().(*net.TCPAddr).Port)
	got := scenario{profile: proxySidecar, config: "nativeSidecars: false", spec: appWithPorts(port)}.admit(t)
	command := got.container(t, "authbridge-proxy").Lifecycle.PreStop.Exec.Command
	hook := exec.CommandContext(t.Context(), command[0], command[1:]...)
	require.NoError(t, hook.Start())

	// The second connection shows that the hook went on waiting.
	for range 2 {
		conn, err := listener.Accept()
		require.NoError(t, err)
		conn.Close()
	}
	listener.Close()
	assert.NoError(t, hook.Wait())
}
