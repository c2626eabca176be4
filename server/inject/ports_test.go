package inject_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

const (
	metricsFirst = "{name: http-metrics, containerPort: 9100}, {name: prompts, containerPort: 8000}"
	twoPorts     = "{containerPort: 8000}, {containerPort: 9100}"
	exclude9100  = "kagenti.io/inbound-ports-exclude: '9100'"
)

func TestEveryDeclaredTCPPortNeedsAToken(t *testing.T) {
	const others = `containers: [
		{name: app, ports: [{containerPort: 53, protocol: UDP}, {containerPort: 9100}]},
		{name: other, ports: [{containerPort: 8000}, {containerPort: 9100}]}]`
	tests := []struct {
		given scenario
		want  []int32
	}{
		{given: scenario{spec: appWithPorts(metricsFirst)}, want: []int32{8000, 9100}},
		{given: scenario{spec: others}, want: []int32{9100, 8000}},
		{given: scenario{spec: others, annotations: exclude9100}, want: []int32{8000}},
		{given: scenario{annotations: "kagenti.io/inbound-port: ' 81 '"}, want: []int32{81, 8000}},
		{given: scenario{config: addon("sidecars: [{name: a, image: a, ports: [{containerPort: 4318}]}]")}, want: []int32{8000, 4318}},
		{given: scenario{spec: "containers: [{name: app}], initContainers: [{name: a, ports: [{containerPort: 1}]}]"}},
	}
	for _, test := range tests {
		t.Run(test.given.String(), func(t *testing.T) {
			got := test.given.admit(t)
			assert.Equal(t, test.want, got.app(t).Ports)
			assert.Equal(t, test.want, sidecar.ExposureOf(&got.pod).ProtectedPorts, "the redirect has the same ones")
		})
	}
}

func TestLatePortsAreApplied(t *testing.T) {
	given := scenario{spec: appWithPorts(twoPorts)}
	assert.Equal(t, []int32{81, 8000, 9100}, given.withLate(t, scenario{annotations: "kagenti.io/inbound-port: '81'"}).app(t).Ports)

	excluded := given.withLate(t, scenario{annotations: exclude9100})
	assert.Equal(t, []int32{8000}, excluded.app(t).Ports)
	assert.Subset(t, excluded.env(t, "proxy-init"), map[string]string{"KAGENTI_APP_PORT": "8000", "EXCLUDED_PORTS": "9100"})

	restored := scenario{config: "proxy: {inboundPortsExclude: [9100]}"}.admitJSON(t, given.admit(t).encoded)
	assert.Equal(t, []int32{8000, 9100}, restored.app(t).Ports, "its redirect would close that port")
}

func TestAProxyForOnePortKeepsToTheApps(t *testing.T) {
	const later = `[{"op": "add", "path": "/spec/containers/0", "value": {"name": "later", "ports": [{"containerPort": 9100}]}}]`
	for _, given := range []scenario{{profile: proxySidecar}, {annotations: portCapture}} {
		given.config = "proxy: {inboundPortsExclude: [9100]}"
		first := given.admit(t)
		second := given.admitJSON(t, applyPatch(t, first.encoded, []byte(later)))
		assert.Equal(t, []int32{8000}, sidecar.ExposureOf(&second.pod).ProtectedPorts)
		assert.Equal(t, first.Status.Revision, second.Status.Revision)
	}

	got := scenario{spec: appWithPorts(metricsFirst), annotations: portCapture}.admit(t)
	assert.Equal(t, []int32{8000}, sidecar.ExposureOf(&got.pod).ProtectedPorts)
	assert.Equal(t, int32(8000), got.builtinConfig(t).InboundPort)
	assert.Equal(t, []int32{15125}, got.app(t).Ports)
}

func TestAnExcludedPortThatOnlyTheAnnotationNamesShows(t *testing.T) {
	got := scenario{config: "proxy: {inboundPortsExclude: [81]}", annotations: "kagenti.io/inbound-port: '81'"}.admit(t)
	assert.Equal(t, "port-unprotected", codesOf(got.Warnings))
	assert.Equal(t, []string{"81"}, sidecar.ExposureOf(&got.pod).ExcludedPorts)

	taken := scenario{annotations: portCapture + ", kagenti.io/inbound-port: '8000'"}.admit(t)
	assert.Empty(t, sidecar.ExposureOf(&taken.pod).OpenPorts)
}

func TestPortsThatWouldBeOpenOrClosed(t *testing.T) {
	const (
		onlyHealth = "{name: health, containerPort: 8000}"
		hostPort   = "{containerPort: 8000, hostPort: 80}"
	)
	collector := addon("sidecars: [{name: a, image: a, ports: [{containerPort: 4318}]}]")
	runNoticeCases(t, []noticeCase{
		{given: scenario{profile: builtin, spec: appWithPorts(twoPorts)}},
		{given: scenario{profile: builtin, spec: appWithPorts(twoPorts), annotations: exclude9100}},
		{given: scenario{profile: proxySidecar, spec: appWithPorts(metricsFirst)}, refusals: "port-closed", text: "use the builtin profile"},
		{given: scenario{profile: proxySidecar, spec: appWithPorts(metricsFirst), annotations: exclude9100}},
		{given: scenario{profile: proxySidecar, spec: appWithPorts(twoPorts), annotations: exclude9100}, warnings: "port-unprotected"},
		{given: scenario{profile: proxySidecar, spec: appWithPorts(twoPorts), annotations: exclude9100 + ", kagenti.io/inbound-port: '8000'"}},
		{given: scenario{profile: proxySidecar, config: collector}, warnings: "port-closed", text: "add-on"},
		{given: scenario{spec: appWithPorts("{containerPort: 8000}, {containerPort: 8000, protocol: UDP}")}, warnings: "port-closed"},
		{given: scenario{spec: appWithPorts("{containerPort: 8000}, {containerPort: 15008}")}, refusals: "port-conflict", text: "ambient"},

		{given: scenario{annotations: portCapture, spec: appWithPorts(twoPorts)}, refusals: "port-unprotected", text: "name it in annotation kagenti.io/inbound-port"},
		{given: scenario{annotations: portCapture, spec: appWithPorts(metricsFirst)}, warnings: "port-unprotected"},
		{given: scenario{annotations: portCapture, spec: appWithPorts(onlyHealth)}, refusals: "port-unprotected", text: "kagenti.io/inbound-port"},
		{given: scenario{annotations: portCapture + ", kagenti.io/inbound-port: '8000'", spec: appWithPorts(onlyHealth)}},

		{given: scenario{spec: appWithPorts(hostPort)}},
		{given: scenario{annotations: portCapture, spec: appWithPorts(hostPort)}, refusals: "port-conflict", text: "hostPort 80"},
		{given: scenario{annotations: portCapture, spec: appWithPorts(hostPort), config: "nativeSidecars: false"}},

		{given: scenario{spec: appWith("args: [--port=8000]")}},
		{given: scenario{annotations: portCapture, spec: appWith("args: [--bind=0.0.0.0:8000]")}, refusals: "port-in-command"},
		{given: scenario{annotations: portCapture, spec: appWith("args: [--port, '8000']")}, refusals: "port-in-command"},
		{given: scenario{annotations: portCapture, spec: appWith("args: [--host, 0.0.0.0, --port, $(PORT)]")}, refusals: "port-unprotected"},
		{given: scenario{annotations: portCapture, spec: appWith("args: ['gunicorn -b 0.0.0.0:${PORT}']")}, refusals: "port-unprotected"},
		{given: scenario{annotations: portCapture, spec: appWith("args: ['--host=::1', --metrics=0.0.0.0:9100]")}},
		{given: scenario{annotations: portCapture, spec: appWith("args: [--max-tokens=8000]")}, warnings: "port-in-command"},
		{given: scenario{annotations: portCapture, spec: appWith("args: [--limit=80000, --port=$(PORT)]")}},
	})
}
