package inject_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const operatorSecret = "kagenti.io/keycloak-client-credentials-secret-name: weather.credentials"

func TestGoldenPods(t *testing.T) {
	for name, s := range map[string]scenario{
		"separate":             {},
		"combined":             {gates: "combinedSidecar: true"},
		"operator-credentials": {labels: "kagenti.io/client-registration-inject: null, kagenti.io/spire: disabled", annotations: operatorSecret},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := yaml.JSONToYAML(s.admit(t).encoded)
			require.NoError(t, err)
			path := "testdata/" + name + ".yaml"
			if *update {
				require.NoError(t, os.WriteFile(path, got, 0o600))
			}
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, string(want), string(got), "run make generate if the change is meant")
		})
	}
}

func TestSwitches(t *testing.T) {
	const all = "spiffe-helper kagenti-client-registration proxy-init envoy-proxy"
	for _, c := range []struct {
		scenario
		want string // the sidecars, or why there are none
	}{
		{scenario{}, all},
		{scenario{labels: "kagenti.io/type: null"}, "not-an-agent"},
		{scenario{labels: "kagenti.io/inject: disabled"}, "opted-out"},
		{scenario{labels: "kagenti.io/type: tool"}, "tools-disabled"},
		{scenario{labels: "kagenti.io/type: tool", gates: "injectTools: true"}, all},
		{scenario{annotations: "kubernetes.io/config.mirror: abc"}, "static-pod"},
		{scenario{gates: "globalEnabled: false"}, "injection-disabled"},
		{scenario{gates: "envoyProxy: false, spiffeHelper: false, clientRegistration: false"}, "no-sidecars"},
		{scenario{labels: "kagenti.io/client-registration-inject: null"}, "spiffe-helper proxy-init envoy-proxy"},
		{scenario{annotations: operatorSecret}, "spiffe-helper proxy-init envoy-proxy"},
		{scenario{labels: `kagenti.io/envoy-proxy-inject: "false"`}, "spiffe-helper kagenti-client-registration"},
		{scenario{labels: `kagenti.io/envoy-proxy-inject: "true"`, gates: "envoyProxy: false"}, "spiffe-helper kagenti-client-registration"},
		{scenario{labels: "kagenti.io/spire: disabled"}, "kagenti-client-registration proxy-init envoy-proxy"},
		{scenario{config: "sidecars: {spiffeHelper: {enabled: false}}"}, "kagenti-client-registration proxy-init envoy-proxy"},
		{scenario{config: "sidecars: {spiffeHelper: {enabled: false}}", labels: `kagenti.io/spiffe-helper-inject: "true"`}, all},
		{scenario{gates: "combinedSidecar: true"}, "proxy-init authbridge"},
		{scenario{gates: "combinedSidecar: true, envoyProxy: false"}, "spiffe-helper kagenti-client-registration"},
	} {
		a := c.admit(t)
		assert.Equal(t, c.want, strings.Join(append(names(a.pod.Spec.InitContainers), codes(a.Reasons)...), " "), "%+v", c.scenario)
		assert.Equal(t, len(a.Reasons) > 0, a.Patch == nil)
	}
}

func TestOrder(t *testing.T) {
	const spec = "initContainers: [{name: migrate}]"
	native := scenario{spec: spec}.admit(t).pod.Spec
	assert.Equal(t, []string{"migrate", "spiffe-helper", "kagenti-client-registration", "proxy-init", "envoy-proxy"}, names(native.InitContainers))

	for _, s := range []scenario{{spec: spec, config: "nativeSidecars: false"}, {spec: spec, annotations: `kagenti.io/native-sidecars: "false"`}} {
		ordinary := s.admit(t).pod.Spec
		assert.Equal(t, []string{"migrate", "proxy-init"}, names(ordinary.InitContainers))
		assert.Equal(t, []string{"app", "spiffe-helper", "kagenti-client-registration", "envoy-proxy"}, names(ordinary.Containers))
		assert.Nil(t, ordinary.Containers[3].RestartPolicy)
	}
}

func TestUnknownFieldsSurvive(t *testing.T) {
	a := scenario{spec: `future: pod, containers: [{name: app, future: container}], volumes: [{name: data, future: volume}]`, config: "trace: {endpoint: x}"}.admit(t)
	require.Equal(t, inject.Injected, a.Outcome)
	for _, level := range []string{"pod", "container", "volume"} {
		assert.Contains(t, string(a.encoded), `"future":"`+level+`"`)
	}
}

func TestLateContainerIsCompleted(t *testing.T) {
	s := scenario{annotations: operatorSecret, config: "trace: {endpoint: collector}"}
	first := s.admit(t)
	second := s.admitJSON(t, applyPatch(t, first.encoded,
		[]byte(`[{"op":"add","path":"/spec/containers/-","value":{"name":"late","volumeMounts":[{"name":"shared-data","mountPath":"/shared"}]}}]`)))

	assert.Equal(t, inject.Completed, second.Outcome)
	assert.Equal(t, first.pod.Spec.InitContainers, second.pod.Spec.InitContainers)
	assert.Equal(t, "collector", second.env(t, "late")["OTEL_EXPORTER_OTLP_ENDPOINT"])
	assert.Len(t, second.container(t, "late").VolumeMounts, 3)
	assert.Equal(t, first.pod.Annotations, second.pod.Annotations)
}

func TestBakedSidecarsAreNotDoubled(t *testing.T) {
	a := scenario{gates: "combinedSidecar: true", spec: `
		initContainers: [{name: proxy-init}],
		containers: [{name: app}, {name: envoy-proxy, securityContext: {runAsUser: 1337}, ports: [{containerPort: 15123}],
			volumeMounts: [{name: envoy-config, mountPath: /etc/envoy}, {name: shared-data, mountPath: /shared}]}]`}.admit(t)
	assert.Equal(t, []string{"proxy-init"}, names(a.pod.Spec.InitContainers))
	assert.Equal(t, []string{"app", "spiffe-helper", "kagenti-client-registration", "envoy-proxy"}, names(a.pod.Spec.Containers))

	status, err := inject.ParseStatus(a.pod.Annotations[inject.StatusAnnotation])
	require.NoError(t, err)
	assert.Empty(t, status.Revision, "we did not make that proxy")
}

func TestStatusAnnotationAloneProvesNothing(t *testing.T) {
	assert.Equal(t, inject.Injected, scenario{annotations: `kagenti.io/injection-status: '{"version":1}'`}.admit(t).Outcome)
}

func TestStatusVersion1Opens(t *testing.T) {
	status, err := inject.ParseStatus(`{"version":1,"sidecars":["proxy-init"],"workload":"Deployment/a","agentRuntime":"b","revision":"c","warnings":["tcp-probe"],"later":1}`)
	require.NoError(t, err)
	assert.Equal(t, inject.Status{
		Version: 1, Sidecars: []string{"proxy-init"}, Workload: "Deployment/a", AgentRuntime: "b", Revision: "c", Warnings: []inject.Code{"tcp-probe"},
	}, status)
}

func TestRevisionFollowsWhatReachesThePod(t *testing.T) {
	base := scenario{}.admit(t).Status.Revision
	assert.Equal(t, base, scenario{config: "images: {authbridge: unused}", gates: "injectTools: true"}.admit(t).Status.Revision)
	for _, config := range []string{"images: {envoyProxy: newer}", "trace: {endpoint: x}", "fsGroup: 0", "nativeSidecars: false"} {
		assert.NotEqual(t, base, scenario{config: config}.admit(t).Status.Revision, config)
	}
}
