package inject_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

// appWith is an app that serves on port 8000, with more fields.
func appWith(fields string) string {
	return "containers: [{name: app, ports: [{name: http, containerPort: 8000}], " + fields + "}]"
}

func appWithPorts(ports string) string {
	return "containers: [{name: app, ports: [" + ports + "]}]"
}

func TestProxySidecarRefusals(t *testing.T) {
	const (
		strict     = "mtls: strict"
		noSPIRE    = "kagenti.io/spire: disabled"
		sameTwice  = "{containerPort: 8000, name: a}, {containerPort: 8000, name: b}"
		ownVolume  = servingApp + ", volumes: [{name: kagenti-authbridge-config, configMap: {name: open}}]"
		otherField = servingApp + `, volumes: [{name: kagenti-authbridge-config,
			downwardAPI: {items: [{path: config.yaml, fieldRef: {fieldPath: "metadata.annotations['mine']"}}]}}]`
	)
	tests := []struct {
		// want is empty for a near miss that must be injected.
		want  string
		auth  string
		given scenario
	}{
		{want: "windows-pod", given: scenario{spec: "os: {name: windows}"}},
		{want: "host-network", given: scenario{spec: "hostNetwork: true"}},
		{want: "host-network", given: scenario{spec: "hostNetwork: true", annotations: portCapture}},
		{want: "", given: scenario{spec: "securityContext: {runAsUser: 1337}"}},
		{want: "port-conflict", given: scenario{spec: appWithPorts("{containerPort: 9091}")}},
		{want: "port-conflict", given: scenario{spec: appWithPorts("{containerPort: 15124}")}},
		{want: "port-conflict", given: scenario{annotations: "kagenti.io/inbound-port: '15123'"}},
		{
			want:  "port-conflict",
			given: scenario{spec: appWithPorts("{containerPort: 15125}"), annotations: portCapture},
		},
		{want: "port-conflict", given: scenario{spec: appWithPorts(sameTwice), annotations: portCapture}},
		{want: "", given: scenario{spec: appWithPorts(sameTwice)}},
		{want: "", given: scenario{spec: appWithPorts("{containerPort: 9090}")}},
		{want: "container-name-conflict", given: scenario{spec: "containers: [{name: authbridge-proxy}]"}},
		{want: "container-name-conflict", given: scenario{spec: "initContainers: [{name: proxy-init}]"}},
		{want: "", given: scenario{spec: "containers: [{name: envoy-proxy}]"}},
		{want: "volume-conflict", given: scenario{spec: ownVolume}},
		{want: "volume-conflict", given: scenario{spec: otherField}},
		{want: "probe-port-closed", given: scenario{spec: appWith("livenessProbe: {tcpSocket: {port: 8081}}")}},
		{
			want: "",
			given: scenario{
				spec:        appWith("livenessProbe: {tcpSocket: {port: 8081}}"),
				annotations: "kagenti.io/inbound-ports-exclude: '8081'",
			},
		},
		{
			want:  "",
			given: scenario{spec: appWith("livenessProbe: {tcpSocket: {port: 8081}}"), annotations: portCapture},
		},
		{
			want:  "probe-needs-certificate",
			auth:  strict,
			given: scenario{spec: appWith("livenessProbe: {httpGet: {path: /healthz, port: http}}")},
		},
		{want: "", auth: strict, given: scenario{spec: appWith("livenessProbe: {exec: {command: [a]}}")}},
		{want: "app-serves-tls", given: scenario{spec: appWith("livenessProbe: {httpGet: {port: http, scheme: HTTPS}}")}},
		{want: "spire-required", auth: strict, given: scenario{labels: noSPIRE}},
		{
			want:  "spire-required",
			auth:  "identity: spiffe",
			given: scenario{labels: noSPIRE, annotations: operatorSecret},
		},
		{want: "invalid-annotation", given: scenario{annotations: "kagenti.io/inbound-bypass-paths: /*"}},
		{want: "invalid-annotation", given: scenario{annotations: "kagenti.io/capture: ebpf"}},
		{want: "invalid-annotation", given: scenario{annotations: "kagenti.io/inbound-port: http"}},
	}
	for _, test := range tests {
		given := proxyScenario{scenario: test.given, auth: test.auth}
		t.Run(given.String(), func(t *testing.T) {
			got := given.admit(t)
			assert.Equal(t, test.want, codes(got.Reasons))
			assert.Equal(t, test.want == "", got.Outcome == inject.Injected)
		})
	}
}

func TestProxySidecarWarnings(t *testing.T) {
	const (
		twoPorts      = "{containerPort: 8000}, {containerPort: 9100}"
		excludeSecond = "kagenti.io/inbound-ports-exclude: '9100'"
		noPort        = "containers: [{name: app}]"
		job           = noPort + ", restartPolicy: Never"
	)
	tests := []struct {
		want  string
		auth  string
		given scenario
	}{
		{want: "", given: scenario{spec: servingApp + ", serviceAccountName: default"}},
		{
			want:  "default-service-account",
			auth:  "mtls: permissive",
			given: scenario{spec: servingApp + ", serviceAccountName: ''"},
		},
		{want: "port-closed", given: scenario{spec: appWithPorts(twoPorts)}},
		{
			want:  "port-closed",
			given: scenario{spec: appWithPorts("{containerPort: 8000}, {containerPort: 8000, protocol: UDP}")},
		},
		{want: "port-unprotected", given: scenario{spec: appWithPorts(twoPorts), annotations: portCapture}},
		{
			want:  "port-unprotected",
			given: scenario{spec: appWithPorts("{containerPort: 8000}, {containerPort: 15008}")},
		},
		{want: "port-unprotected", given: scenario{spec: appWithPorts(twoPorts), annotations: excludeSecond}},
		{
			want:  "",
			given: scenario{spec: appWithPorts(twoPorts), annotations: excludeSecond + ", kagenti.io/inbound-port: '8000'"},
		},
		{
			want: "",
			given: scenario{
				spec:        appWithPorts("{containerPort: 8000}, {containerPort: 9100, name: metrics}"),
				annotations: excludeSecond,
			},
		},
		{want: "port-in-command", given: scenario{spec: appWith("args: [--bind=0.0.0.0:8000]"), annotations: portCapture}},
		{want: "", given: scenario{spec: appWith("args: [--limit=80000, --port=$(PORT)]"), annotations: portCapture}},
		{want: "", given: scenario{spec: appWith("args: [--port=8000]")}},
		{want: "probe-needs-token", given: scenario{spec: appWith("livenessProbe: {grpc: {port: 8000}}")}},
		{want: "port-unprotected", given: scenario{annotations: "kagenti.io/inbound-ports-exclude: '8000'"}},
		{want: "no-app-port", given: scenario{spec: noPort}},
		{want: "", given: scenario{spec: job}},
		{want: "no-app-port", given: scenario{spec: job, annotations: portCapture}},
		{want: "never-completes", given: scenario{spec: job, config: "nativeSidecars: false"}},
		{want: "probe-needs-token", given: scenario{spec: appWith("livenessProbe: {httpGet: {path: /, port: http}}")}},
		{want: "tcp-probe", given: scenario{spec: appWith("livenessProbe: {tcpSocket: {port: 8000}}")}},
		{want: "no-credentials", auth: "routes: [{host: a, targetAudience: a}]"},
		{want: "setting-ignored", given: scenario{labels: `kagenti.io/client-registration-inject: "true"`}},
		{
			want:  "setting-ignored",
			given: scenario{labels: noRegistration + `, kagenti.io/spiffe-helper-inject: "true"`},
		},
		{want: "setting-ignored", given: scenario{annotations: "kagenti.io/outbound-ports-exclude: not even ports"}},
		{want: "setting-ignored", given: scenario{annotations: "kagenti.io/envoy-proxy-cpu-limit: '1'"}},
		{want: "unknown-key", given: scenario{annotations: "kagenti.io/captrue: port"}},
	}
	for _, test := range tests {
		given := proxyScenario{scenario: test.given, auth: test.auth}
		t.Run(given.String(), func(t *testing.T) {
			got := given.admit(t)
			assert.Equal(t, inject.Injected, got.Outcome)
			assert.Equal(t, test.want, codes(got.Warnings))
		})
	}
}

func TestClassicWarnsAboutTheOtherProfilesAnnotations(t *testing.T) {
	got := scenario{annotations: portCapture}.admit(t)
	assert.Equal(t, "setting-ignored", codes(got.Warnings))
	assert.Equal(t, scenario{}.admit(t).pod.Spec, got.pod.Spec)
}

func TestBadAuthNamesItsKey(t *testing.T) {
	for config, want := range map[string]string{
		"profile: envoy":                           `profile: "envoy" is not one of ["classic" "proxy-sidecar"]`,
		"proxy: {capture: ebpf}":                   "proxy.capture: ",
		"auth: {issuer: keycloak.example}":         "auth.issuer: ",
		"auth: {issuer: 'https://a/realms/b '}":    "auth.issuer: ",
		"auth: {jwksURL: 'https://user:secret@a'}": "auth.jwksURL: ",
		"auth: {audience: ' a'}":                   "auth.audience: ",
		"auth: {identity: federated-jwt}":          "auth.identity: ",
		"auth: {mtls: 'on'}":                       "auth.mtls: ",
		"auth: {noTokenPolicy: maybe}":             "auth.noTokenPolicy: ",
		"auth: {routes: [{host: a}]}":              "auth.routes[0].targetAudience: is missing",

		"auth: {routes: [{host: 'a:80', targetAudience: a}]}": "auth.routes[0].host: ",
		"auth: {routes: [{host: a, target_audience: a}]}":     "auth.routes[0].target_audience: unknown key",
		"{profile: proxy-sidecar, proxy: {port: 9091}}":       "also used by the proxy's health listener",
	} {
		_, err := inject.ParseConfig([]byte(config))
		assert.ErrorContains(t, err, want)
	}
}
