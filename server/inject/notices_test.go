package inject_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		want string // empty for a near miss that must be injected
		scenario
	}{
		{"host-network", scenario{spec: "hostNetwork: true"}},
		{"", scenario{spec: "hostNetwork: true", labels: `kagenti.io/envoy-proxy-inject: "false"`}},
		{"windows-pod", scenario{spec: "os: {name: windows}"}},
		{"windows-pod", scenario{spec: "nodeSelector: {kubernetes.io/os: windows}"}},
		{"proxy-uid", scenario{spec: "securityContext: {runAsUser: 1337}"}},
		{"proxy-uid", scenario{spec: "containers: [{name: app, securityContext: {runAsUser: 1337}}]"}},
		{"", scenario{spec: "securityContext: {runAsUser: 1337}, containers: [{name: app, securityContext: {runAsUser: 5}}]"}},
		{"port-conflict", scenario{spec: "containers: [{name: app, ports: [{containerPort: 9090}]}]"}},
		{"", scenario{spec: "containers: [{name: app, ports: [{containerPort: 9090, protocol: UDP}]}]"}},
		{"pod-resources-too-small", scenario{spec: "resources: {limits: {memory: 200Mi}}"}},
		{"", scenario{spec: "resources: {limits: {memory: 256Mi}}"}},
		{"container-name-conflict", scenario{spec: "containers: [{name: envoy-proxy}]"}},
		{"container-name-conflict", scenario{spec: "initContainers: [{name: proxy-init}]"}},
		{"shared-data-not-emptydir", scenario{spec: "volumes: [{name: shared-data, hostPath: {path: /x}}]"}},
		{"", scenario{spec: "volumes: [{name: shared-data, emptyDir: {medium: Memory}}]"}},
		{"volume-conflict", scenario{spec: "volumes: [{name: envoy-config, emptyDir: {}}], containers: [{name: app, volumeMounts: [{name: envoy-config, mountPath: /x}]}]"}},
		{"shared-data-read-only", scenario{annotations: operatorSecret, spec: "initContainers: [{name: first, volumeMounts: [{name: shared-data, mountPath: /shared, readOnly: true}]}]"}},
		{"invalid-annotation", scenario{annotations: "kagenti.io/outbound-ports-exclude: https"}},
		{"invalid-annotation", scenario{annotations: "kagenti.io/inbound-ports-exclude: 90-80"}},
		{"invalid-annotation", scenario{annotations: "kagenti.io/inbound-ports-exclude: '70000'"}},
		{"invalid-annotation", scenario{annotations: "kagenti.io/inbound-bypass-paths: metrics"}},
		{"invalid-annotation", scenario{annotations: "kagenti.io/native-sidecars: maybe"}},
		{"invalid-annotation", scenario{annotations: "kagenti.io/envoy-proxy-memory-limit: 512m"}},
		{"invalid-annotation", scenario{annotations: "kagenti.io/envoy-proxy-cpu-request: '4'"}},
		{"invalid-annotation", scenario{annotations: "kagenti.io/keycloak-client-credentials-secret-name: Not_A_Name"}},
		{"annotations-too-large", scenario{annotations: "large: " + strings.Repeat("x", 256<<10-10)}},
		{"host-network proxy-uid", scenario{spec: "hostNetwork: true, securityContext: {runAsUser: 1337}"}},
	} {
		a := c.admit(t)
		assert.Equal(t, c.want, strings.Join(codes(a.Reasons), " "), "%.200v", c.scenario)
		assert.Equal(t, c.want != "", a.Outcome == inject.Refused && a.Patch == nil)
		for _, reason := range a.Reasons {
			assert.Regexp(t, `^\[[a-z-]+\] \S.*\. Fix: \S`, reason.String())
		}
	}
}

func TestWarnings(t *testing.T) {
	probe := func(handler string) string {
		return "containers: [{name: app, ports: [{name: http, containerPort: 8000}], livenessProbe: {" + handler + "}}]"
	}
	for _, c := range []struct {
		want string
		scenario
	}{
		{"", scenario{}},
		{"default-service-account", scenario{spec: "serviceAccountName: default"}},
		{"", scenario{spec: "serviceAccountName: default", labels: "kagenti.io/spire: disabled"}},
		{"misplaced-key", scenario{annotations: "kagenti.io/inject: disabled"}},
		{"misplaced-key", scenario{labels: `kagenti.io/native-sidecars: "false"`}},
		{"unknown-key", scenario{annotations: "kagenti.io/outbound-port-exclude: '1'"}},
		{"", scenario{labels: "kagenti.io/framework: LangGraph, kagenti.io/protocol: a2a", annotations: "kagenti.io/description: x"}},
		{"unknown-label-value", scenario{labels: `kagenti.io/inject: "false"`}},
		{"probe-needs-token", scenario{spec: probe("httpGet: {path: /health, port: http}")}},
		{"", scenario{spec: probe("httpGet: {path: '/healthz?verbose', port: http}")}},
		{"", scenario{spec: probe("httpGet: {path: /health, port: http}"), annotations: "kagenti.io/inbound-bypass-paths: /health"}},
		{"tcp-probe", scenario{spec: probe("tcpSocket: {port: 8000}")}},
		{"", scenario{spec: probe("tcpSocket: {port: http}"), annotations: "kagenti.io/inbound-ports-exclude: '8000'"}},
		{"no-credentials", scenario{labels: "kagenti.io/client-registration-inject: null"}},
		{"registration-superseded", scenario{annotations: operatorSecret}},
		{"volume-override", scenario{spec: "volumes: [{name: envoy-config, configMap: {name: mine}}]"}},
		{"never-completes", scenario{spec: "restartPolicy: Never", config: "nativeSidecars: false"}},
		{"invalid-agent-runtime", scenario{runtimes: []string{runtimeFor("name: a", "trace: {protocol: smoke}")}}},
	} {
		a := c.admit(t)
		assert.Equal(t, inject.Injected, a.Outcome, "%+v", c.scenario)
		assert.Equal(t, c.want, strings.Join(codes(a.Warnings), " "), "%+v", c.scenario)
		assert.Contains(t, a.pod.Annotations[inject.StatusAnnotation], c.want)
	}
}
