package settings

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/addon"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/config"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/podpatch"
)

var testSidecar = config.SidecarDefaults{
	Name:          "proxy",
	Key:           "proxy",
	Image:         "proxy:1",
	CPURequest:    "50m",
	CPULimit:      "200m",
	MemoryRequest: "64Mi",
	MemoryLimit:   "256Mi",
}

// testLayers holds each layer as the inside of a YAML mapping.
type testLayers struct {
	config      string
	runtime     string
	labels      string
	annotations string
	gates       string
	// profile is classic if it is empty.
	profile string
}

func (l testLayers) resolve(t *testing.T) (*Resolved, notice.List) {
	t.Helper()
	contracts := []config.Contract{{Profile: cmp.Or(l.profile, Classic), Sidecars: []config.SidecarDefaults{testSidecar}}}
	builtIn, problems := config.Parse([]byte("{}"), contracts)
	require.Empty(t, problems)
	configured, problems := config.Parse([]byte("{"+l.config+"}"), contracts)
	require.Empty(t, problems)
	gates, problems := config.ParseGates([]byte("{" + l.gates + "}"))
	require.Empty(t, problems)

	var metadata podpatch.Metadata
	require.NoError(t, yaml.Unmarshal([]byte("{"+l.labels+"}"), &metadata.Labels))
	require.NoError(t, yaml.Unmarshal([]byte("{"+l.annotations+"}"), &metadata.Annotations))
	var runtime v1alpha1.AgentRuntime
	require.NoError(t, yaml.Unmarshal([]byte("{metadata: {name: mine}, spec: {"+l.runtime+"}}"), &runtime))

	pod := Pod{
		Metadata: &metadata,
		Addons:   addon.Select(configured.Addons, "team1", metadata.Labels),
		Workload: owner.Workload{Chain: []owner.Link{{Kind: "Pod", Name: "weather"}}},
		Runtimes: func(owner.Link) []*v1alpha1.AgentRuntime { return []*v1alpha1.AgentRuntime{&runtime} },
	}
	var notices notice.List
	cluster := Cluster{BuiltIn: builtIn, Config: configured, Gates: gates, Contracts: contracts}
	return NewResolver(cluster, contracts[0].Profile).Resolve(pod, &notices), notices
}

func TestEachValueComesWithItsSource(t *testing.T) {
	const (
		proxyOff     = "sidecars: {envoyProxy: {enabled: false}}"
		proxyLabel   = `kagenti.io/envoy-proxy-inject: "true"`
		endpoint     = "OTEL_EXPORTER_OTLP_ENDPOINT"
		inboundPorts = "kagenti.io/inbound-ports-exclude"
	)
	tests := []struct {
		layers  testLayers
		setting string
		want    string
	}{
		{layers: testLayers{}, setting: "proxy", want: "true from built-in default"},
		{
			layers:  testLayers{config: "nativeSidecars: true"},
			setting: "native sidecars",
			want:    "true from built-in default",
		},
		{layers: testLayers{config: proxyOff}, setting: "proxy", want: "false from config.yaml"},
		{
			layers:  testLayers{config: proxyOff, labels: proxyLabel},
			setting: "proxy",
			want:    "true from label kagenti.io/envoy-proxy-inject",
		},
		{
			layers:  testLayers{labels: proxyLabel, gates: "envoyProxy: false"},
			setting: "proxy",
			want:    "false from feature gate",
		},
		{layers: testLayers{labels: "kagenti.io/type: tool"}, setting: "proxy", want: "false from feature gate"},
		{layers: testLayers{config: "trace: {endpoint: a}"}, setting: endpoint, want: "a from config.yaml"},
		{
			layers:  testLayers{config: "trace: {endpoint: a}", runtime: "trace: {endpoint: b}"},
			setting: endpoint,
			want:    "b from AgentRuntime mine",
		},
		{
			layers:  testLayers{runtime: "trace: {protocol: http}"},
			setting: "OTEL_SERVICE_NAME",
			want:    "weather from AgentRuntime mine",
		},
		{
			layers:  testLayers{config: "proxy: {inboundPortsExclude: [1]}", annotations: inboundPorts + `: "2"`},
			setting: "inbound ports excluded",
			want:    "1,2 from annotation " + inboundPorts,
		},
		{
			layers: testLayers{
				config:      "addons: [{name: metrics, selector: {}, annotations: {" + inboundPorts + `: "2"}}]`,
				annotations: inboundPorts + `: "2"`,
			},
			setting: "inbound ports excluded",
			want:    "2 from add-on metrics",
		},
		{layers: testLayers{config: "images: {proxy: mine}"}, setting: "proxy image", want: "mine from config.yaml"},
		{
			layers:  testLayers{config: "resources: {proxy: {limits: {cpu: null}}}"},
			setting: "proxy cpu limit",
			want:    "none from config.yaml",
		},
		{
			layers:  testLayers{annotations: "kagenti.io/proxy-memory-limit: 1Gi"},
			setting: "proxy memory limit",
			want:    "1Gi from annotation kagenti.io/proxy-memory-limit",
		},
	}
	for _, test := range tests {
		t.Run(test.setting+" is "+test.want, func(t *testing.T) {
			resolved, notices := test.layers.resolve(t)
			require.Empty(t, notices.Refusals)

			image, resources := resolved.SidecarEntries(testSidecar)
			byName := map[string]string{}
			for _, entry := range slices.Concat(resolved.Entries(), resolved.AppEnv(), resources, []Entry{image}) {
				byName[entry.Name] = entry.Value + " from " + entry.Source.String()
			}
			assert.Equal(t, test.want, byName[test.setting])
		})
	}
}

func TestEveryAnnotationRefusesWhatItCannotRead(t *testing.T) {
	for _, setting := range all {
		key := setting.describe().annotation
		if key == "" {
			continue
		}
		_, notices := testLayers{annotations: key + ": '!'", profile: setting.describe().profile}.resolve(t)
		if assert.Len(t, notices.Refusals, 1, key) {
			assert.Contains(t, notices.Refusals[0].Cause, key)
			assert.NotEmpty(t, notices.Refusals[0].Fix, key)
		}
	}
}

func TestTheCacheKeyFollowsWhatReachesTheSidecars(t *testing.T) {
	keyOf := func(layers testLayers) string {
		resolved, _ := layers.resolve(t)
		return resolved.CacheKey()
	}
	usual := keyOf(testLayers{})
	assert.Equal(t, usual, keyOf(testLayers{runtime: "trace: {endpoint: a}"}))
	assert.Equal(t, usual, keyOf(testLayers{annotations: credentialsAnnotation + ": a"}))
	assert.NotEqual(t, usual, keyOf(testLayers{annotations: "kagenti.io/inbound-bypass-paths: /a"}))
	assert.NotEqual(t, usual, keyOf(testLayers{annotations: "kagenti.io/proxy-cpu-limit: '1'"}))
}

func TestAPodWithoutSidecarsIsNotRefusedOverTheirSettings(t *testing.T) {
	layers := testLayers{labels: "kagenti.io/type: tool", annotations: "kagenti.io/inbound-ports-exclude: https"}
	resolved, notices := layers.resolve(t)
	assert.False(t, resolved.WantsSidecars())
	assert.Empty(t, notices.Refusals)
	assert.Empty(t, resolved.Runtime)
}
