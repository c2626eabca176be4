package inject_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

func TestAddonContainersTakeTheirPlace(t *testing.T) {
	config := addon("initContainers: [{name: fetch, image: x}], sidecars: [{name: log, image: x}]")
	const spec = "initContainers: [{name: own}]"

	native := scenario{config: config, spec: spec}.admit(t)
	assert.Equal(t, "own fetch "+sidecars+" log", containerNames(native.pod.Spec.InitContainers))
	assert.Equal(t, []string{"a"}, native.Status.Addons)

	ordinary := scenario{config: config + ", nativeSidecars: false", spec: spec}.admit(t)
	assert.Equal(t, "own fetch proxy-init", containerNames(ordinary.pod.Spec.InitContainers))
	assert.Equal(t, "app authbridge-proxy log", containerNames(ordinary.pod.Spec.Containers))
}

func TestWhoGetsAddons(t *testing.T) {
	config := addon("sidecars: [{name: log, image: x}]")
	withoutProxy := scenario{config: config, labels: noProxy}.admit(t)
	assert.Equal(t, "log", containerNames(withoutProxy.pod.Spec.InitContainers))

	for _, given := range []scenario{
		{config: config, labels: "kagenti.io/inject: disabled"},
		{config: config, labels: "kagenti.io/type: null"},
		{config: config, gates: "globalEnabled: false"},
		{config: addon("namespaces: [other], env: [{name: A}]"), labels: noProxy},
		{config: config, labels: asTool, gates: "injectTools: false"},
	} {
		assert.Equal(t, inject.Skipped, given.admit(t).Outcome, given)
	}
}

func TestAnAddonCanMakeAPodUnfit(t *testing.T) {
	for want, given := range map[string]scenario{
		"port-conflict": {config: addon("sidecars: [{name: log, image: x, ports: [{containerPort: 15126}]}]")},
		// A limit alone is also a request.
		"pod-resources-too-small": {
			config: addon("sidecars: [{name: log, image: x, resources: {limits: {memory: 1Gi}}}]"),
			spec:   "resources: {requests: {memory: 500Mi}}",
		},
	} {
		assert.Equal(t, want, codesOf(given.admit(t).Reasons))
	}
}

func TestWhatThePodSetsWinsOverAnAddon(t *testing.T) {
	got := scenario{
		config: addon(`
			sidecars: [{name: log, image: ours}],
			volumes: [{name: v, emptyDir: {}}],
			volumeMounts: [{name: v, mountPath: /v}],
			env: [{name: A, value: ours}],
			annotations: {a: ours, kagenti.io/inbound-ports-exclude: "7"},
			nodeSelector: {a: ours, b: ours},
			tolerations: [{key: a, value: ours}, {key: b, operator: Gt, value: '5'}]`),
		annotations: "a: own",
		spec: `
			containers: [
				{name: app, env: [{name: A, value: own}], volumeMounts: [{name: w, mountPath: /v/}]},
				{name: log, image: own}],
			volumes: [{name: v, secret: {secretName: own}}],
			nodeSelector: {a: own},
			tolerations: [{key: a, value: own}]`,
	}.admit(t)
	assert.Equal(t, "own", got.pod.Annotations["a"])
	assert.Equal(t, "own", got.env(t, "app")["A"])
	assert.Equal(t, "own", got.container(t, "log").Image)
	assert.Len(t, got.container(t, "app").VolumeMounts, 1)
	assert.NotNil(t, got.pod.Spec.Volumes[0].Secret)
	assert.Equal(t, map[string]string{"a": "own", "b": "ours"}, got.pod.Spec.NodeSelector)
	assert.Len(t, got.pod.Spec.Tolerations, 2)
	assert.Equal(t, "7", got.env(t, "proxy-init")["EXCLUDED_PORTS"], "AuthBridge reads an add-on's annotations")
}

func TestADefaultNeverPutsARequestAboveALimit(t *testing.T) {
	config := addon("defaultResources: {requests: {memory: 32Mi}, limits: {memory: 64Mi, a.io/gpu: 1}}")
	tests := []struct {
		own  string
		want string
	}{
		{
			own:  "{}",
			want: "{requests: {memory: 32Mi, a.io/gpu: '1'}, limits: {memory: 64Mi, a.io/gpu: '1'}}",
		},
		{
			own:  "{requests: {memory: 1Gi}}",
			want: "{requests: {memory: 1Gi, a.io/gpu: '1'}, limits: {memory: 1Gi, a.io/gpu: '1'}}",
		},
		{
			own:  "{limits: {memory: 8Mi}}",
			want: "{requests: {memory: 8Mi, a.io/gpu: '1'}, limits: {memory: 8Mi, a.io/gpu: '1'}}",
		},
		{
			own:  "{limits: {a.io/gpu: 2}}",
			want: "{requests: {memory: 32Mi, a.io/gpu: '2'}, limits: {memory: 64Mi, a.io/gpu: '2'}}",
		},
	}
	for _, test := range tests {
		t.Run(test.own, func(t *testing.T) {
			got := scenario{config: config, spec: "containers: [{name: app, resources: " + test.own + "}]"}.admit(t)
			resources, err := json.Marshal(got.container(t, "app").Resources)
			require.NoError(t, err)
			assert.JSONEq(t, string(toJSON(t, test.want)), string(resources))
		})
	}

	withPodLevelLimit := scenario{config: config, spec: "resources: {limits: {memory: 1Gi}}"}.admit(t)
	assert.NotContains(t, withPodLevelLimit.container(t, "app").Resources.Limits, corev1.ResourceMemory)
}
