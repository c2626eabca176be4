package inject_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
			require.Equal(t, test.refusals, codes(got.Reasons))
			require.Equal(t, test.warnings, codes(got.Warnings))
			if notices := slices.Concat(got.Reasons, got.Warnings); len(notices) > 0 {
				assert.Contains(t, notices[0].String(), test.text)
			}
		})
	}
}

func TestCallsFromTheKubelet(t *testing.T) {
	var (
		drain      = appWith("lifecycle: {preStop: {httpGet: {path: /drain, port: http}}}")
		warmUp     = appWith("lifecycle: {postStart: {httpGet: {path: /warm, port: 8000}}}")
		openHook   = appWith("lifecycle: {postStart: {httpGet: {path: /readyz, port: 8000}}}")
		ownSidecar = "initContainers: [{name: db, restartPolicy: Always, lifecycle: {preStop: {httpGet: {path: /healthz, port: 8000}}}}]"
		probeOn    = func(port string) string {
			return appWith("livenessProbe: {httpGet: {path: /healthz, port: " + port + "}}")
		}
		hookOnClosed = func(hook string) string { return appWith("lifecycle: {" + hook + ": {httpGet: {port: 9000}}}") }
	)
	runNoticeCases(t, []noticeCase{
		{given: scenario{spec: drain}, warnings: "probe-needs-token", text: `the preStop hook of container "app"`},
		{given: scenario{spec: warmUp}, warnings: "probe-needs-token", text: "use an exec hook"},
		{given: scenario{spec: drain, annotations: portCapture}, warnings: "probe-needs-token"},
		{given: scenario{spec: drain, annotations: "kagenti.io/inbound-bypass-paths: /drain"}},
		{given: scenario{spec: drain, annotations: "kagenti.io/inbound-ports-exclude: '8000'"}, warnings: "port-unprotected"},
		{given: scenario{spec: appWith("lifecycle: {preStop: {exec: {command: [drain]}}}")}},
		{given: scenario{spec: openHook}},
		{given: scenario{spec: openHook, config: "nativeSidecars: false"}, warnings: "hook-without-proxy"},
		{given: scenario{spec: ownSidecar}, warnings: "hook-without-proxy", text: `container "db"`},

		{given: scenario{profile: proxySidecar, spec: probeOn("9091")}, warnings: "probe-reaches-proxy", text: "health port"},
		{given: scenario{profile: builtin, spec: probeOn("15126")}, warnings: "probe-reaches-proxy", text: "health port"},
		{given: scenario{profile: builtin, spec: probeOn("9091")}, refusals: "probe-port-closed"},
		{given: scenario{spec: probeOn("15125"), annotations: portCapture}, warnings: "probe-reaches-proxy"},

		{given: scenario{spec: hookOnClosed("postStart")}, refusals: "probe-port-closed"},
		{given: scenario{spec: hookOnClosed("preStop")}, warnings: "probe-port-closed"},
	})
}

func TestProbesAreJudgedAsEachProxyMatchesPaths(t *testing.T) {
	const (
		needsToken = "probe-needs-token"
		bypass     = "kagenti.io/inbound-bypass-paths: "
	)
	probe := func(path string) string {
		return appWith("livenessProbe: {httpGet: {port: http, path: '" + path + "'}}")
	}
	grpcProbe := appWith("livenessProbe: {grpc: {port: 8000}}")
	runNoticeCases(t, []noticeCase{
		{given: scenario{spec: probe("healthz")}},
		{given: scenario{profile: builtin, spec: probe("/healthz"), auth: "openPaths: []"}, warnings: needsToken},
		{given: scenario{profile: builtin, spec: probe("/ping"), auth: "openPaths: [/ping]"}},
		{given: scenario{profile: builtin, spec: probe("/healthz/")}, warnings: needsToken},
		{given: scenario{profile: proxySidecar, spec: probe("/healthz/")}},
		{given: scenario{profile: builtin, spec: probe("/a/b/c"), annotations: bypass + "/a/**"}},
		{given: scenario{profile: proxySidecar, spec: probe("/a/b/c"), annotations: bypass + "/a/**"}, warnings: needsToken},
		{given: scenario{profile: proxySidecar, spec: probe("/a+b"), annotations: bypass + "/a+b"}},

		{given: scenario{profile: builtin, spec: grpcProbe}, warnings: needsToken, text: "add /grpc.health.v1.Health/Check"},
		{given: scenario{profile: builtin, spec: grpcProbe, annotations: bypass + "/grpc.health.v1.Health/Check"}},
		{given: scenario{profile: proxySidecar, spec: grpcProbe}, warnings: needsToken, text: "does not pass on"},
	})
}

func TestOtherRedirectsAndSandboxes(t *testing.T) {
	const (
		istio   = "initContainers: [{name: istio-proxy, restartPolicy: Always, securityContext: {runAsUser: 1337}}], " + servingApp
		linkerd = "initContainers: [{name: linkerd-init}], " + servingApp
		gvisor  = "runtimeClassName: gvisor, " + servingApp
	)
	runNoticeCases(t, []noticeCase{
		{given: scenario{spec: istio}},
		{given: scenario{spec: linkerd}, warnings: "second-redirect", text: "capture: port"},
		{given: scenario{spec: linkerd, annotations: portCapture}},

		{given: scenario{spec: gvisor}, warnings: "sandbox-lacks-iptables", text: "capture: port"},
		{given: scenario{spec: gvisor, annotations: portCapture}},
		{given: scenario{spec: "runtimeClassName: kata"}},
	})
}
