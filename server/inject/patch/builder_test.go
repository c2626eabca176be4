package patch

import (
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"
)

func toJSON(t *testing.T, text string) []byte {
	t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	return encoded
}

func decode(t *testing.T, encoded []byte) *Pod {
	t.Helper()
	pod := new(Pod)
	require.NoError(t, json.Unmarshal(encoded, pod))
	return pod
}

func TestEditsGiveAPatchThatApplies(t *testing.T) {
	ranked := func(name string, rank int) EncodedContainer {
		return EncodeContainer(corev1.Container{Name: name}, FromAuthBridge, rank)
	}
	tests := []struct {
		name string
		pod  string
		edit func(*Builder)
		want string
	}{
		{
			name: "containers go in by rank, and later edits find them",
			pod:  "{spec: {containers: [{name: app, future: 1}]}}",
			edit: func(b *Builder) {
				b.AddInitContainer(ranked("second", 2))
				b.AddInitContainer(ranked("first", 1))
				b.SetImage(b.Container("second"), "x")
			},
			want: `{spec: {containers: [{name: app, future: 1}],
				initContainers: [{name: first, resources: {}}, {name: second, image: x, resources: {}}]}}`,
		},
		{
			name: "a container moves only forwards, and later edits find it",
			pod:  "{spec: {initContainers: [{name: a}, {name: b}, {name: c, future: 1}]}}",
			edit: func(b *Builder) {
				b.MoveBefore(b.Container("c"), b.Container("b"))
				b.MoveBefore(b.Container("a"), b.Container("b"))
				b.SetImage(b.Container("b"), "x")
			},
			want: "{spec: {initContainers: [{name: a}, {name: c, future: 1}, {name: b, image: x}]}}",
		},
		{
			name: "handlers are replaced, and the rest of a probe or a hook stays",
			pod: `{spec: {containers: [{name: app, env: [{name: A, value: a}],
				startupProbe: {grpc: {port: 1}, future: 1}, lifecycle: {preStop: {httpGet: {port: 1}}}}]}}`,
			edit: func(b *Builder) {
				app := b.Container("app")
				b.SetHTTPProbe(app, app.Calls()[0], &corev1.HTTPGetAction{Port: intstr.FromInt32(2)})
				b.SetExecHook(app, app.Calls()[1], []string{"x"})
				b.SetEnv(app, Literal("A", "b"))
			},
			want: `{spec: {containers: [{name: app, env: [{name: A, value: b}],
				startupProbe: {httpGet: {port: 2}, future: 1}, lifecycle: {preStop: {exec: {command: [x]}}}}]}}`,
		},
		{
			name: "the container's own variable wins",
			pod:  "{spec: {containers: [{name: app, env: [{name: A, value: own}]}]}}",
			edit: func(b *Builder) {
				env := []EncodedVariable{EncodeVariable(Literal("A", "ours")), EncodeVariable(Literal("B", `$(A)"`))}
				b.AddMissingEnv(b.Container("app"), env...)
				b.AddMissingEnv(b.Container("app"), env...)
			},
			want: `{spec: {containers: [{name: app, env: [{name: A, value: own}, {name: B, value: '$$(A)"'}]}]}}`,
		},
		{
			name: "a key with a slash, in a map that is absent",
			pod:  "{metadata: {}, spec: {nodeSelector: {a: own}}}",
			edit: func(b *Builder) {
				b.SetAnnotation("example.com/a~b", "1")
				b.AddMissingNodeSelector(map[string]string{"a": "ours", "b": "ours"})
			},
			want: "{metadata: {annotations: {example.com/a~b: '1'}}, spec: {nodeSelector: {a: own, b: ours}}}",
		},
		{
			name: "lists that are absent",
			pod:  "{spec: {containers: [{name: app}]}}",
			edit: func(b *Builder) {
				b.AddMissingVolume(EncodeVolume(corev1.Volume{Name: "v"}))
				b.AddMount(b.Container("app"), corev1.VolumeMount{Name: "v", MountPath: "/v"})
				b.AddMissingPullSecret("pull")
				b.AddMissingPullSecret("pull")
				b.AddMissingTolerations([]corev1.Toleration{{Key: "a"}, {Key: "a", Effect: "NoSchedule"}})
				b.DefaultFSGroup(0)
			},
			want: `{spec: {containers: [{name: app, volumeMounts: [{name: v, mountPath: /v}]}], volumes: [{name: v}],
				imagePullSecrets: [{name: pull}], tolerations: [{key: a}], securityContext: {fsGroup: 0}}}`,
		},
		{
			name: "resources merge with the container's own",
			pod:  "{spec: {containers: [{name: app, resources: {limits: {cpu: '1'}}}]}}",
			edit: func(b *Builder) {
				gpu := corev1.ResourceList{"example.com/gpu": resource.MustParse("1")}
				b.SetResources(b.Container("app"), corev1.ResourceRequirements{Requests: gpu, Limits: gpu})
			},
			want: `{spec: {containers: [{name: app,
				resources: {limits: {cpu: '1', example.com/gpu: '1'}, requests: {example.com/gpu: '1'}}}]}}`,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			encoded := toJSON(t, test.pod)
			pod := decode(t, encoded)
			builder := NewBuilder(pod)
			require.Nil(t, builder.Patch())
			test.edit(builder)

			patch, err := jsonpatch.DecodePatch(builder.Patch())
			require.NoError(t, err)
			patched, err := patch.Apply(encoded)
			require.NoError(t, err)
			assert.JSONEq(t, string(toJSON(t, test.want)), string(patched))
			assert.Equal(t, decode(t, encoded), pod, "the Builder must leave the Pod alone")
		})
	}
}

func TestVariablesAreReadInAnyForm(t *testing.T) {
	pod := decode(t, []byte(`{"spec":{"containers":[{"env":[
		{"name":"USUAL","value":"a}"}, {"name":"EMPTY"}, {"value":"b","name":"LAST"}, {"name": "SPACED", "value": "c"},
		{"name":"ESC\u0041PED","value":"d"}, {"name":"QUOTED","value":"\"}"}, {"name":"NEWER","value":"e","future":1},
		{"name":"SOURCE","valueFrom":{"resourceFieldRef":{"divisor":"1e-999999999"}}}]}, {"env":null}]}}`))
	assert.Equal(t, []corev1.EnvVar{
		{Name: "USUAL", Value: "a}"},
		{Name: "EMPTY"},
		{Name: "LAST", Value: "b"},
		{Name: "SPACED", Value: "c"},
		{Name: "ESCAPED", Value: "d"},
		{Name: "QUOTED", Value: `"}`},
		{Name: "NEWER", Value: "e"},
		{Name: "SOURCE", ValueFrom: &corev1.EnvVarSource{}},
	}, pod.Spec.Containers[0].Env.Own)
	assert.Empty(t, pod.Spec.Containers[1].Env.Own)
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"spec":{"containers":[{"env":{}}]}}`), new(Pod)), "not a list")
}

func TestPortNumber(t *testing.T) {
	container := Container{Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8000}}}
	for port, want := range map[string]int32{"http": 8000, "other": 0, "81": 81} {
		assert.Equal(t, want, container.PortNumber(intstr.Parse(port)), port)
	}
}

// FuzzVariables compares the shortcut for plain variables with the standard decoder.
func FuzzVariables(f *testing.F) {
	f.Add(`[{"name":"A","value":"a"},{"name":"B","value":"\\"},{"name":"C"} , {"name":"D","value":"]"}]`)
	f.Add(`[null,{"value":"\",\"name\":\"","name":"A"}]`)
	f.Add(`[ ]`)
	f.Fuzz(func(t *testing.T, list string) {
		var want []struct {
			Name  string `json:"name"`
			Value string `json:"value"`
		}
		wantErr := json.Unmarshal([]byte(list), &want)
		var got Env
		err := json.Unmarshal([]byte(list), &got)
		if wantErr != nil || strings.Contains(list, "valueFrom") {
			return
		}
		require.NoError(t, err)
		require.Len(t, got.Own, len(want))
		for i, variable := range want {
			assert.Equal(t, variable.Name, got.Own[i].Name)
			assert.Equal(t, variable.Value, got.Own[i].Value)
		}
	})
}
