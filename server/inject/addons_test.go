package inject_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

func addon(fields string) string { return "addons: [{name: a, selector: {}, " + fields + "}]" }

func TestAddonContainersTakeTheirPlace(t *testing.T) {
	config := addon("initContainers: [{name: fetch, image: x}], sidecars: [{name: log, image: x}]")
	own := "initContainers: [{name: own}]"
	native := scenario{config: config, spec: own}.admit(t)
	assert.Equal(t, []string{"own", "fetch", "spiffe-helper", "kagenti-client-registration", "proxy-init", "envoy-proxy", "log"}, names(native.pod.Spec.InitContainers))
	assert.Equal(t, []string{"a"}, native.Status.Addons)

	ordinary := scenario{config: config + ", nativeSidecars: false", spec: own}.admit(t)
	assert.Equal(t, []string{"own", "fetch", "proxy-init"}, names(ordinary.pod.Spec.InitContainers))
	assert.Equal(t, []string{"app", "spiffe-helper", "kagenti-client-registration", "envoy-proxy", "log"}, names(ordinary.pod.Spec.Containers))
}

func TestWhoGetsAddons(t *testing.T) {
	config := addon("sidecars: [{name: log, image: x}]")
	assert.Equal(t, []string{"log"}, names(scenario{config: config, labels: "kagenti.io/type: tool"}.admit(t).pod.Spec.InitContainers), "a tool with no AuthBridge")
	for _, s := range []scenario{
		{config: config, labels: "kagenti.io/inject: disabled"}, {config: config, labels: "kagenti.io/type: null"}, {config: config, gates: "globalEnabled: false"},
		{config: addon("namespaces: [other], env: [{name: A}]"), labels: "kagenti.io/type: tool"},
	} {
		assert.Equal(t, inject.Skipped, s.admit(t).Outcome, s)
	}
	assert.Equal(t, []string{"pod-resources-too-small"}, codes(scenario{
		config: addon("sidecars: [{name: log, image: x, resources: {limits: {memory: 1Gi}}}]"), spec: "resources: {requests: {memory: 500Mi}}",
	}.admit(t).Reasons), "a limit alone is also a request")
	assert.Equal(t, []string{"port-conflict"}, codes(scenario{config: addon("sidecars: [{name: log, image: x, ports: [{containerPort: 9090}]}]")}.admit(t).Reasons))
}

func TestWhatThePodSetsWins(t *testing.T) {
	a := scenario{
		config: addon(`sidecars: [{name: log, image: ours}], volumes: [{name: v, emptyDir: {}}], volumeMounts: [{name: v, mountPath: /v}], env: [{name: A, value: ours}],
			annotations: {a: ours, kagenti.io/inbound-ports-exclude: "7"}, nodeSelector: {a: ours, b: ours}, tolerations: [{key: a, value: ours}, {key: b}]`),
		annotations: "a: own",
		spec: `containers: [{name: app, env: [{name: A, value: own}], volumeMounts: [{name: w, mountPath: /v/}]}, {name: log, image: own}],
			volumes: [{name: v, secret: {secretName: own}}], nodeSelector: {a: own}, tolerations: [{key: a, value: own}]`,
	}.admit(t)
	assert.Equal(t, "own", a.pod.Annotations["a"])
	assert.Equal(t, "own", a.env(t, "app")["A"])
	assert.Equal(t, "own", a.container(t, "log").Image)
	assert.Len(t, a.container(t, "app").VolumeMounts, 1)
	assert.NotNil(t, a.pod.Spec.Volumes[0].Secret)
	assert.Equal(t, map[string]string{"a": "own", "b": "ours"}, a.pod.Spec.NodeSelector)
	assert.Len(t, a.pod.Spec.Tolerations, 2)
	assert.Equal(t, "7", a.env(t, "proxy-init")["INBOUND_PORTS_EXCLUDE"], "AuthBridge reads an add-on's annotations")
}

func TestADefaultNeverPutsARequestAboveALimit(t *testing.T) {
	config := addon("defaultResources: {requests: {memory: 32Mi}, limits: {memory: 64Mi, example.com/gpu: 1}}")
	for own, want := range map[string]string{
		"{}":                             "{requests: {memory: 32Mi, example.com/gpu: '1'}, limits: {memory: 64Mi, example.com/gpu: '1'}}",
		"{requests: {memory: 1Gi}}":      "{requests: {memory: 1Gi, example.com/gpu: '1'}, limits: {memory: 1Gi, example.com/gpu: '1'}}",
		"{limits: {memory: 8Mi}}":        "{requests: {memory: 8Mi, example.com/gpu: '1'}, limits: {memory: 8Mi, example.com/gpu: '1'}}",
		"{limits: {example.com/gpu: 2}}": "{requests: {memory: 32Mi, example.com/gpu: '2'}, limits: {memory: 64Mi, example.com/gpu: '2'}}",
	} {
		got, err := json.Marshal(scenario{config: config, spec: "containers: [{name: app, resources: " + own + "}]"}.admit(t).container(t, "app").Resources)
		require.NoError(t, err)
		assert.JSONEq(t, string(toJSON(t, want)), string(got), own)
	}
	assert.NotContains(t, scenario{config: config, spec: "resources: {limits: {memory: 1Gi}}"}.admit(t).container(t, "app").Resources.Limits, "memory")
}

func TestAddonsThatCannotWork(t *testing.T) {
	two := func(first, second string) string {
		return "addons: [{name: a, " + first + "}, {name: b, " + second + "}]"
	}
	const one, other = "env: [{name: A, value: '1'}]", "env: [{name: A, value: '2'}]"
	for config, want := range map[string]string{
		"addons: [{name: a}]":                                                                                       "addons[0].selector: is missing",
		addon("sidecars: [{name: envoy-proxy, image: x}]"):                                                          "addons[0].sidecars[0].name: envoy-proxy is taken",
		addon("sidecars: [{name: s, image: x, comand: [a]}]"):                                                       "addons[0].sidecars[0].comand: unknown key",
		addon("volumeMounts: [{name: v, mountPath: /v}]"):                                                           `has no volume "v"`,
		addon("volumes: [{name: envoy-config, emptyDir: {}}]"):                                                      "belongs to AuthBridge",
		addon("defaultResources: {requests: {a.io/gpu: 1}}"):                                                        "needs a whole number as its limit",
		addon("defaultResources: {limits: {memory: 512m}}"):                                                         "m means thousandths",
		addon("defaultResources: {limits: {gpu: 1}}"):                                                               `"gpu" is not cpu`,
		addon(`annotations: {'a"b': c}`):                                                                            "is not valid",
		addon("tolerations: [{key: a, effect: Never}]"):                                                             "is not NoSchedule",
		two("selector: {}, "+one, "selector: {}, "+other):                                                           "differ on variable A",
		two("selector: {}, sidecars: [{name: s, image: x}]", "selector: {}, initContainers: [{name: s, image: x}]"): "differ on container s",
	} {
		_, err := inject.ParseConfig([]byte(config))
		require.ErrorContains(t, err, want)
	}
	for _, config := range []string{
		two("selector: {}, "+one, "selector: {}, "+one),
		two("selector: {}, namespaces: [a], "+one, "selector: {}, namespaces: [b], "+other),
		two("selector: {}, containers: [a], "+one, "selector: {}, containers: [b], "+other),
		two("selector: {matchLabels: {k: a}}, "+one, "selector: {matchLabels: {k: b}}, "+other),
		two("selector: {matchExpressions: [{key: k, operator: Exists}]}, "+one, "selector: {matchExpressions: [{key: k, operator: DoesNotExist}]}, "+other),
	} {
		_, err := inject.ParseConfig([]byte(config))
		assert.NoError(t, err, config)
	}
}
