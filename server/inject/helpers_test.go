package inject_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// plainAgent draws no warning. Scenarios patch it, so each shows only what it is about.
const plainAgent = `
metadata:
  name: weather
  labels: {kagenti.io/type: agent}
spec:
  serviceAccountName: weather
  containers: [{name: app, image: app, ports: [{name: http, containerPort: 8000}]}]
`

// Parts of scenarios that many tests use.
const (
	operatorSecret = "kagenti.io/keycloak-client-credentials-secret-name: weather.credentials"
	noProxy        = `kagenti.io/envoy-proxy-inject: "false"`
	asTool         = "kagenti.io/type: tool"
	portCapture    = "kagenti.io/capture: port"
	testIssuer     = "issuer: 'https://issuer.example/realms/agents'"
	noIssuer       = "issuer: ''"
	servingApp     = "containers: [{name: app, image: app, ports: [{name: http, containerPort: 8000}]}]"
	// sidecars are those of plainAgent, in start order.
	sidecars = "proxy-init authbridge-proxy"
)

// scenario is an admission. Each field is the inside of a YAML mapping,
// and the Pod's parts are merge patches on plainAgent.
type scenario struct {
	// profile is the default one if it is empty, except that run then tries both.
	profile string
	config  string
	// auth is testIssuer if it is empty.
	auth        string
	gates       string
	labels      string
	annotations string
	spec        string
	// runtimes are whole AgentRuntimes.
	runtimes []string
}

// The profiles, spelled out so that a change in the engine shows.
const (
	builtin      = "builtin"
	proxySidecar = "proxy-sidecar"
)

var profiles = []string{builtin, proxySidecar}

func (s scenario) in(profile string) scenario {
	s.profile = profile
	return s
}

// run makes a subtest for each profile that the scenario is about.
func (s scenario) run(t *testing.T, test func(t *testing.T, given scenario)) {
	for _, profile := range profiles {
		if s.profile == "" || s.profile == profile {
			given := s.in(profile)
			t.Run(given.String(), func(t *testing.T) { test(t, given) })
		}
	}
}

// String names a subtest.
func (s scenario) String() string {
	parts := append([]string{s.profile, s.config, s.auth, s.gates, s.labels, s.annotations, s.spec}, s.runtimes...)
	return fmt.Sprintf("%.120s", strings.Join(strings.Fields(strings.Join(parts, " ")), " "))
}

// admitted is the engine's answer, with the Pod after the patch.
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

func injectorFor(configFile, gatesFile string) (*inject.Injector, error) {
	configuration, err := config.Parse([]byte(configFile))
	if err != nil {
		return nil, err
	}
	gates, err := config.ParseGates([]byte(gatesFile))
	if err != nil {
		return nil, err
	}
	return inject.New(configuration, gates), nil
}

func (s scenario) injector(t *testing.T) *inject.Injector {
	t.Helper()
	configFile := fmt.Sprintf("{profile: %q, auth: {%s}, %s}", s.profile, cmp.Or(s.auth, testIssuer), s.config)
	injector, err := injectorFor(configFile, "{"+s.gates+"}")
	require.NoError(t, err)
	return injector
}

func (s scenario) podJSON(t *testing.T) []byte {
	t.Helper()
	patch := fmt.Sprintf("{metadata: {labels: {%s}, annotations: {%s}}, spec: {%s}}", s.labels, s.annotations, s.spec)
	pod, err := jsonpatch.MergePatch(toJSON(t, plainAgent), toJSON(t, patch))
	require.NoError(t, err)
	return pod
}

// request is for a Pod in team1, in a cluster that has no ReplicaSet or Job.
func (s scenario) request(t *testing.T, encodedPod []byte) inject.Request {
	t.Helper()
	pod, err := patch.DecodePod(encodedPod)
	require.NoError(t, err)
	workload, err := owner.Follow(&pod.Metadata.ObjectMeta, func(metav1.OwnerReference) (*metav1.OwnerReference, bool, error) {
		return nil, false, nil
	})
	require.NoError(t, err)

	byTarget := map[owner.Link][]*v1alpha1.AgentRuntime{}
	for _, text := range s.runtimes {
		var object unstructured.Unstructured
		require.NoError(t, yaml.Unmarshal([]byte(text), &object.Object))
		runtime, err := v1alpha1.FromUnstructured(&object)
		require.NoError(t, err)
		target := owner.Target(runtime)
		byTarget[target] = append(byTarget[target], runtime)
	}
	return inject.Request{
		Pod:       pod,
		Namespace: "team1",
		Workload:  workload,
		Runtimes:  func(target owner.Link) []*v1alpha1.AgentRuntime { return byTarget[target] },
	}
}

func (s scenario) admit(t *testing.T) admitted {
	t.Helper()
	return s.admitJSON(t, s.podJSON(t))
}

// admitJSON admits another Pod under the scenario's configuration. It also checks that a second call changes nothing.
func (s scenario) admitJSON(t *testing.T, encodedPod []byte) admitted {
	t.Helper()
	injector := s.injector(t)
	first := withPatchApplied(t, encodedPod, injector.Inject(s.request(t, encodedPod)))
	if first.Patch != nil {
		second := injector.Inject(s.request(t, first.encoded))
		require.Equal(t, inject.Unchanged, second.Outcome, "the second call: %s %v", second.Patch, second.Reasons)
	}
	return first
}

func withPatchApplied(t *testing.T, encodedPod []byte, result inject.Result) admitted {
	t.Helper()
	answer := admitted{Result: result, encoded: encodedPod}
	if result.Patch != nil {
		answer.encoded = applyPatch(t, encodedPod, result.Patch)
	}
	require.NoError(t, json.Unmarshal(answer.encoded, &answer.pod))
	return answer
}

func applyPatch(t *testing.T, document, encodedPatch []byte) []byte {
	t.Helper()
	operations, err := jsonpatch.DecodePatch(encodedPatch)
	require.NoError(t, err)
	patched, err := operations.Apply(document)
	require.NoError(t, err)
	return patched
}

func (a admitted) container(t *testing.T, name string) corev1.Container {
	t.Helper()
	for _, container := range slices.Concat(a.pod.Spec.InitContainers, a.pod.Spec.Containers) {
		if container.Name == name {
			return container
		}
	}
	require.Failf(t, "a container is missing", "no container %s; reasons: %v", name, a.Reasons)
	return corev1.Container{}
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

// codes joins the notices' codes with spaces.
func codesOf(notices []notice.Notice) string {
	var list []string
	for _, notice := range notices {
		list = append(list, string(notice.Code))
	}
	return strings.Join(list, " ")
}

// containerNames joins the containers' names with spaces.
func containerNames(containers []corev1.Container) string {
	var list []string
	for _, container := range containers {
		list = append(list, container.Name)
	}
	return strings.Join(list, " ")
}

// runtimeFor is an AgentRuntime that targets plainAgent.
func runtimeFor(metadata, spec string) string {
	return fmt.Sprintf("{metadata: {%s}, spec: {targetRef: {apiVersion: v1, kind: Pod, name: weather}, %s}}", metadata, spec)
}

// addon is a configuration with one add-on, for every agent and tool.
func addon(fields string) string {
	return "addons: [{name: a, selector: {}, " + fields + "}]"
}
