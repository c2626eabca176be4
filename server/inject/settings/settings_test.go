package settings

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/addon"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

// testLayers holds each layer as the inside of a YAML mapping.
type testLayers struct {
	config      string
	runtime     string
	labels      string
	annotations string
}

func (l testLayers) resolve(t *testing.T) (*Settings, notice.List) {
	t.Helper()
	configured, err := config.Parse([]byte("{" + l.config + "}"))
	require.NoError(t, err)

	var keys Keys
	require.NoError(t, yaml.Unmarshal([]byte("{"+l.labels+"}"), &keys.Labels))
	require.NoError(t, yaml.Unmarshal([]byte("{"+l.annotations+"}"), &keys.Annotations))
	var runtime v1alpha1.AgentRuntime
	require.NoError(t, yaml.Unmarshal([]byte("{metadata: {name: mine}, spec: {"+l.runtime+"}}"), &runtime))

	layers := Layers{
		Config:   configured,
		Keys:     keys,
		Addons:   addon.Select(configured.Addons, "team1", keys.Labels),
		Workload: owner.Workload{Chain: []owner.Link{{Kind: "Pod", Name: "weather"}}},
		Runtimes: func(owner.Link) []*v1alpha1.AgentRuntime { return []*v1alpha1.AgentRuntime{&runtime} },
	}
	var notices notice.List
	resolved := Resolve(layers, &notices)
	return resolved, notices
}

func TestEachValueComesWithItsSource(t *testing.T) {
	const (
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
		{
			layers:  testLayers{labels: proxyLabel},
			setting: "proxy",
			want:    "true from label kagenti.io/envoy-proxy-inject",
		},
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
		{layers: testLayers{config: "images: {proxy: mine}"}, setting: "authbridge-proxy image", want: "mine from config.yaml"},
		{
			layers:  testLayers{config: "resources: {authbridgeProxy: {limits: {cpu: null}}}"},
			setting: "authbridge-proxy cpu limit",
			want:    "none from config.yaml",
		},
		{
			layers:  testLayers{annotations: "kagenti.io/authbridge-proxy-memory-limit: 1Gi"},
			setting: "authbridge-proxy memory limit",
			want:    "1Gi from annotation kagenti.io/authbridge-proxy-memory-limit",
		},
	}
	for _, test := range tests {
		t.Run(test.setting+" is "+test.want, func(t *testing.T) {
			resolved, notices := test.layers.resolve(t)
			require.Empty(t, notices.Refusals)

			image, resources := resolved.SidecarEntries(names.ProxyContainer)
			byName := map[string]string{}
			for _, entry := range slices.Concat(resolved.Entries(), resolved.AppEnv, resources, []Entry{image}) {
				byName[entry.Name] = entry.Value + " from " + entry.Source.String()
			}
			assert.Equal(t, test.want, byName[test.setting])
		})
	}
}

func TestEveryAnnotationRefusesWhatItCannotRead(t *testing.T) {
	for _, key := range []string{
		names.NativeAnnotation, names.KeepGuaranteedAnnotation, names.CredentialsAnnotation, names.ExcludedPortsAnnotation,
		names.BypassPathsAnnotation, names.CaptureAnnotation, names.InboundPortAnnotation, "kagenti.io/proxy-init-cpu-limit",
	} {
		assert.True(t, IsKey(key), key)
		_, notices := testLayers{annotations: key + ": '!'"}.resolve(t)
		if assert.Len(t, notices.Refusals, 1, key) {
			assert.Contains(t, notices.Refusals[0].Cause, key)
			assert.NotEmpty(t, notices.Refusals[0].Fix, key)
		}
	}
}

func TestAPodWithoutSidecarsIsNotRefusedOverTheirSettings(t *testing.T) {
	layers := testLayers{labels: `kagenti.io/envoy-proxy-inject: "false"`, annotations: "kagenti.io/inbound-ports-exclude: https"}
	resolved, notices := layers.resolve(t)
	assert.False(t, resolved.Proxy.Value)
	assert.Empty(t, notices.Refusals)
	assert.Empty(t, resolved.Runtime)
}
