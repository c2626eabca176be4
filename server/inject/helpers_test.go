package inject_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// plainAgent draws no warning. Scenarios patch it, so each shows only what it is about.
const plainAgent = `
metadata:
  name: weather
  labels: {kagenti.io/type: agent, kagenti.io/client-registration-inject: "true"}
spec:
  serviceAccountName: weather
  containers: [{name: app, image: app}]
`

// scenario is written in YAML. The Pod's parts are merge patches on plainAgent.
type scenario struct {
	config, gates             string
	labels, annotations, spec string
	runtimes                  []string
}

type admitted struct {
	inject.Result
	pod     corev1.Pod
	encoded []byte
}

func toJSON(t *testing.T, text string) []byte {
	t.Helper()
	encoded, err := yaml.YAMLToJSONStrict([]byte(text))
	require.NoError(t, err)
	return encoded
}

func (s scenario) podJSON(t *testing.T) []byte {
	t.Helper()
	patch := "{metadata: {labels: {" + s.labels + "}, annotations: {" + s.annotations + "}}, spec: {" + s.spec + "}}"
	pod, err := jsonpatch.MergePatch(toJSON(t, plainAgent), toJSON(t, patch))
	require.NoError(t, err)
	return pod
}

func (s scenario) admit(t *testing.T) admitted {
	t.Helper()
	return s.admitJSON(t, s.podJSON(t))
}

func (s scenario) admitJSON(t *testing.T, encoded []byte) admitted {
	t.Helper()
	config, err := inject.ParseConfig([]byte("{" + s.config + "}"))
	require.NoError(t, err)
	gates, err := inject.ParseGates([]byte("{" + s.gates + "}"))
	require.NoError(t, err)
	pod, err := inject.DecodePod(encoded)
	require.NoError(t, err)
	workload, err := pod.Workload(func(metav1.OwnerReference) (*metav1.OwnerReference, bool, error) { return nil, false, nil })
	require.NoError(t, err)

	a := admitted{encoded: encoded, Result: inject.New(config, gates).Inject(inject.Request{
		Pod: pod, Namespace: "team1", Workload: workload,
		Runtimes: func(target inject.Link) (found []*v1alpha1.AgentRuntime) {
			for _, text := range s.runtimes {
				runtime := new(v1alpha1.AgentRuntime)
				require.NoError(t, yaml.Unmarshal([]byte(text), runtime))
				if inject.Target(runtime) == target {
					found = append(found, runtime)
				}
			}
			return found
		},
	})}
	if a.Patch != nil {
		a.encoded = applyPatch(t, encoded, a.Patch)
	}
	require.NoError(t, json.Unmarshal(a.encoded, &a.pod))
	return a
}

func applyPatch(t *testing.T, document, patch []byte) []byte {
	t.Helper()
	operations, err := jsonpatch.DecodePatch(patch)
	require.NoError(t, err)
	patched, err := operations.Apply(document)
	require.NoError(t, err)
	return patched
}

func (a admitted) container(t *testing.T, name string) corev1.Container {
	t.Helper()
	all := slices.Concat(a.pod.Spec.InitContainers, a.pod.Spec.Containers)
	at := slices.IndexFunc(all, func(c corev1.Container) bool { return c.Name == name })
	require.GreaterOrEqual(t, at, 0, "no container %s; reasons: %v", name, a.Reasons)
	return all[at]
}

// env maps each variable to its value, or to "ref" when it has none of its own.
func (a admitted) env(t *testing.T, container string) map[string]string {
	t.Helper()
	values := map[string]string{}
	for _, variable := range a.container(t, container).Env {
		values[variable.Name] = cmp.Or(variable.Value, "ref")
	}
	return values
}

func codes(notices []inject.Notice) (list []string) {
	for _, notice := range notices {
		list = append(list, string(notice.Code))
	}
	return list
}

func names(containers []corev1.Container) (list []string) {
	for _, c := range containers {
		list = append(list, c.Name)
	}
	return list
}
