package inject_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

// appWith is an app that serves on port 8000, with more fields.
func appWith(fields string) string {
	return "containers: [{name: app, ports: [{name: http, containerPort: 8000}], " + fields + "}]"
}

func appWithPorts(ports string) string {
	return "containers: [{name: app, ports: [" + ports + "]}]"
}

func TestRefusals(t *testing.T) {
	const (
		strict     = "mtls: strict"
		noSPIRE    = "kagenti.io/spire: disabled"
		sameTwice  = "{containerPort: 8000, name: a}, {containerPort: 8000, name: b}"
		ownVolume  = servingApp + ", volumes: [{name: kagenti-authbridge-config, configMap: {name: open}}]"
		otherField = servingApp + `, volumes: [{name: kagenti-authbridge-config,
			downwardAPI: {items: [{path: config.yaml, fieldRef: {fieldPath: "metadata.annotations['mine']"}}]}}]`
		ownClusterCA = `volumes: [{name: kagenti-cluster-issuer,
			projected: {sources: [{serviceAccountToken: {path: token}}, {configMap: {name: mine}}]}}]`
	)
	tests := []struct {
		want  string // empty for a near miss that must be injected
		given scenario
	}{
		{want: "windows-pod", given: scenario{spec: "nodeSelector: {kubernetes.io/os: windows}"}},
		{
			want:  "",
			given: scenario{spec: "containers: [{name: app, ports: [{containerPort: 9091, protocol: UDP}]}]"},
		},
		{want: "pod-resources-too-small", given: scenario{spec: "resources: {limits: {memory: 23Mi}}"}},
		{want: "", given: scenario{spec: "resources: {limits: {memory: 24Mi}}"}},
		{
			want:  "pod-resources-too-small",
			given: scenario{spec: "resources: {limits: {memory: 383Mi}}", config: "nativeSidecars: false"},
		},
		{want: "", given: scenario{spec: "resources: {limits: {memory: 384Mi}}", config: "nativeSidecars: false"}},
		{want: "", given: scenario{spec: "volumes: [{name: shared-data, emptyDir: {medium: Memory}}]"}},
		{
			want: "volume-conflict",
			given: scenario{
				annotations: operatorSecret,
				spec: "volumes: [{name: authproxy-routes, emptyDir: {}}], " +
					"containers: [{name: app, volumeMounts: [{name: authproxy-routes, mountPath: /x}]}]",
			},
		},
		{
			want: "shared-data-read-only",
			given: scenario{
				annotations: operatorSecret,
				spec:        "initContainers: [{name: first, volumeMounts: [{name: shared-data, mountPath: /shared, readOnly: true}]}]",
			},
		},
		{want: "invalid-annotation", given: scenario{annotations: "kagenti.io/inbound-ports-exclude: 90-80"}},
		{want: "invalid-annotation", given: scenario{annotations: "kagenti.io/inbound-ports-exclude: '70000'"}},
		{want: "invalid-annotation", given: scenario{annotations: "kagenti.io/inbound-bypass-paths: metrics"}},
		{want: "invalid-annotation", given: scenario{annotations: "kagenti.io/native-sidecars: maybe"}},
		{want: "invalid-annotation", given: scenario{annotations: "kagenti.io/authbridge-proxy-memory-limit: 512m"}},
		{want: "invalid-annotation", given: scenario{annotations: "kagenti.io/authbridge-proxy-cpu-request: '4'"}},
		{
			want:  "invalid-annotation",
			given: scenario{annotations: "kagenti.io/keycloak-client-credentials-secret-name: Not_A_Name"},
		},
		{want: "annotations-too-large", given: scenario{annotations: "large: " + strings.Repeat("x", 256<<10-10)}},
		{
			want:  "windows-pod host-network",
			given: scenario{spec: "hostNetwork: true, os: {name: windows}"},
		},
		{want: "windows-pod", given: scenario{spec: "os: {name: windows}"}},
		{want: "host-network", given: scenario{spec: "hostNetwork: true"}},
		{want: "knative-pod", given: scenario{labels: "serving.knative.dev/revision: a-1", spec: appWithPorts("{containerPort: 9091}")}},
		{want: "host-network", given: scenario{spec: "hostNetwork: true", annotations: portCapture}},
		{want: "", given: scenario{spec: "securityContext: {runAsUser: 1337}"}},
		{want: "port-conflict", given: scenario{profile: proxySidecar, spec: appWithPorts("{containerPort: 9091}")}},
		{want: "", given: scenario{profile: builtin, spec: appWithPorts("{containerPort: 9091}")}},
		{want: "port-conflict", given: scenario{profile: builtin, spec: appWithPorts("{containerPort: 15126}")}},
		{want: "", given: scenario{profile: proxySidecar, spec: appWithPorts("{containerPort: 15126}")}},
		{want: "port-conflict", given: scenario{profile: builtin, config: "proxy: {healthPort: 8000}"}},
		{want: "port-conflict", given: scenario{profile: builtin, annotations: "kagenti.io/inbound-port: '15126'"}},
		{want: "port-conflict", given: scenario{spec: appWithPorts("{containerPort: 8000, name: kagenti-health}")}},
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
		{want: "volume-conflict", given: scenario{profile: proxySidecar, spec: ownVolume}},
		{want: "volume-conflict", given: scenario{profile: proxySidecar, spec: otherField}},
		{want: "volume-conflict", given: scenario{profile: builtin, auth: noIssuer, spec: ownClusterCA}},
		{want: "volume-conflict", given: scenario{spec: "volumes: [{name: kagenti-no-token, projected: {}}]"}},
		{want: "spire-required", given: scenario{profile: proxySidecar, auth: strict, labels: noSPIRE}},
		{
			want:  "spire-required",
			given: scenario{profile: proxySidecar, auth: "identity: spiffe", labels: noSPIRE, annotations: operatorSecret},
		},
		{want: "invalid-annotation", given: scenario{profile: proxySidecar, annotations: "kagenti.io/inbound-bypass-paths: /*"}},
		{want: "invalid-annotation", given: scenario{annotations: "kagenti.io/capture: ebpf"}},
		{want: "invalid-annotation", given: scenario{annotations: "kagenti.io/inbound-port: http"}},
	}
	for _, test := range tests {
		test.given.run(t, func(t *testing.T, given scenario) {
			got := given.admit(t)
			assert.Equal(t, test.want, codesOf(got.Reasons))
			assert.Equal(t, test.want != "", got.Outcome == inject.Refused)
			assert.Equal(t, test.want != "", got.Patch == nil)
			for _, reason := range got.Reasons {
				assert.Regexp(t, `^\[[a-z-]+\] \S.*\. Fix: \S`, reason.String())
			}
		})
	}
}

func TestWarnings(t *testing.T) {
	const (
		noPort = "containers: [{name: app}]"
		job    = noPort + ", restartPolicy: Never"
	)
	tests := []struct {
		want  string
		given scenario
	}{
		{want: "", given: scenario{}},
		{want: "misplaced-key", given: scenario{annotations: "kagenti.io/inject: disabled"}},
		{want: "misplaced-key", given: scenario{labels: `kagenti.io/native-sidecars: "false"`}},
		{want: "unknown-key", given: scenario{annotations: "kagenti.io/inbound-port-exclude: '1'"}},
		{
			want: "",
			given: scenario{
				labels:      "kagenti.io/framework: LangGraph, kagenti.io/protocol: a2a",
				annotations: "kagenti.io/description: x",
			},
		},
		{want: "unknown-label-value", given: scenario{labels: `kagenti.io/inject: "false"`}},
		{want: "volume-override", given: scenario{
			annotations: operatorSecret,
			spec:        "volumes: [{name: authproxy-routes, configMap: {name: mine}}]",
		}},
		{
			want:  "invalid-agent-runtime",
			given: scenario{runtimes: []string{runtimeFor("name: a", "trace: {protocol: smoke}")}},
		},
		{want: "", given: scenario{spec: servingApp + ", serviceAccountName: default"}},
		{
			want:  "default-service-account",
			given: scenario{profile: proxySidecar, auth: "mtls: permissive", spec: servingApp + ", serviceAccountName: ''"},
		},
		{want: "port-unprotected", given: scenario{annotations: "kagenti.io/inbound-ports-exclude: '8000'"}},
		{want: "no-app-port", given: scenario{spec: noPort}},
		{want: "", given: scenario{spec: job}},
		{want: "no-app-port", given: scenario{spec: job, annotations: portCapture}},
		{want: "never-completes", given: scenario{spec: job, config: "nativeSidecars: false"}},
		{want: "sandbox-lacks-iptables", given: scenario{spec: "runtimeClassName: gvisor"}},
		{want: "", given: scenario{spec: "runtimeClassName: gvisor", annotations: portCapture}},
		{want: "", given: scenario{spec: "runtimeClassName: kata"}},
		{want: "no-credentials", given: scenario{profile: proxySidecar, auth: "routes: [{host: a, targetAudience: a}]"}},
		{want: "setting-ignored", given: scenario{labels: `kagenti.io/client-registration-inject: "true"`}},
		{
			want:  "setting-ignored",
			given: scenario{labels: `kagenti.io/spiffe-helper-inject: "true"`},
		},
		{want: "setting-ignored", given: scenario{annotations: "kagenti.io/outbound-ports-exclude: not even ports"}},
		{want: "unknown-key", given: scenario{annotations: "kagenti.io/envoy-proxy-cpu-limit: '1'"}},
		{want: "unknown-key", given: scenario{annotations: "kagenti.io/captrue: port"}},
	}
	for _, test := range tests {
		test.given.run(t, func(t *testing.T, given scenario) {
			got := given.admit(t)
			assert.Equal(t, inject.Injected, got.Outcome)
			assert.Equal(t, test.want, codesOf(got.Warnings))
			assert.Contains(t, got.pod.Annotations[names.StatusAnnotation], test.want)
		})
	}
}

func TestWhatOnlyTheWorkloadShows(t *testing.T) {
	for want, top := range map[string]owner.Link{
		"knative-pod":     {Group: "serving.knative.dev", Kind: "Service", Name: "a"},
		"never-completes": {Group: "batch", Kind: "CronJob", Name: "a"},
		"":                {Group: "argoproj.io", Kind: "Workflow", Name: "a"},
	} {
		given := scenario{config: "nativeSidecars: false", spec: "restartPolicy: Never"}
		request := given.request(t, given.podJSON(t))
		request.Workload = owner.Workload{Chain: []owner.Link{top}}
		assert.Equal(t, want, codesOf(given.injector(t).Inject(request).Reasons), top)
	}
}

func TestAMisspeltOptOutDrawsAWarning(t *testing.T) {
	const dotted = "kagenti.io.inject: disabled"
	tests := map[string]scenario{
		"with the proxy":  {labels: dotted},
		"only an add-on":  {labels: dotted + ", " + noProxy, config: addon("env: [{name: A, value: a}]")},
		"only the mirror": {labels: dotted + ", " + noProxy, config: mirrorConfig + ", scope: pod}"},
	}
	for name, given := range tests {
		t.Run(name, func(t *testing.T) {
			assert.Contains(t, codesOf(given.admit(t).Warnings), "unknown-key")
		})
	}
}
