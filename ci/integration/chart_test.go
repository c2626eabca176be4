package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

func TestSameValuesGiveTheSameBytes(t *testing.T) {
	t.Parallel()
	for _, helm := range supportedHelmVersions {
		t.Run(helm.Bundle, func(t *testing.T) {
			first := render(t, helm, "")
			second := render(t, helm, "")

			require.NoError(t, first.Err)
			assert.Equal(t, first.Stdout, second.Stdout)
			assert.NotContains(t, first.Stdout, "caBundle:")
		})
	}
}

func TestBadValuesFailTheInstallWithTheirPath(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name        string
		values      string
		wantPattern string
	}{
		{
			name:        "misspelt key",
			values:      "featureGates: {injectTool: true}",
			wantPattern: "/featureGates.*injectTool",
		},
		{
			name:        "value outside an enum",
			values:      "webhook: {failurePolicy: fail}",
			wantPattern: "/webhook/failurePolicy",
		},
		{
			name:        "number out of range",
			values:      "webhook: {timeoutSeconds: 31}",
			wantPattern: "/webhook/timeoutSeconds",
		},
		{
			name:        "invalid quantity",
			values:      "defaults: {resources: {proxyInit: {limits: {memory: 1GB}}}}",
			wantPattern: "/defaults/resources/proxyInit/limits/memory",
		},
		{
			name:        "two certificate sources",
			values:      "{certManager: {enabled: true}, tls: {existingSecret: mine}}",
			wantPattern: "two certificate sources",
		},
		{
			name:        "port used twice",
			values:      "metrics: {port: 9443}",
			wantPattern: "share a port",
		},
	}
	r := newRelease(t, shared)
	for _, helm := range supportedHelmVersions {
		r.helm = helm
		for _, test := range tests {
			r.subtest(helm.Bundle+"/"+test.name, func(t *testing.T) {
				output := r.upgrade(test.values)
				assert.Regexp(t, test.wantPattern, output.Stderr)
			})
		}
	}
}

func TestTheSchemaAcceptsTheKeysOfAParentChart(t *testing.T) {
	t.Parallel()
	output := render(t, testenv.Helm4, `
enabled: true
global:
  anything: 1
`)
	assert.NoError(t, output.Err)
}

// The defaults are written twice, in values.yaml and in the engine. Both must give the same patch.
func TestChartDefaultsAreTheServersDefaults(t *testing.T) {
	t.Parallel()
	objects, err := testenv.ParseManifest(render(t, testenv.Helm4, "").Stdout)
	require.NoError(t, err)
	chartConfig := renderedConfigMapValue(t, objects, "config.yaml")
	chartGates := renderedConfigMapValue(t, objects, "feature-gates.yaml")

	t.Run("separate sidecars", func(t *testing.T) {
		want := enginePatchForAgent(t, "{}", "{}")
		assert.Equal(t, want, enginePatchForAgent(t, chartConfig, chartGates))
	})
	t.Run("combined sidecar", func(t *testing.T) {
		const gates = "combinedSidecar: true"
		want := enginePatchForAgent(t, "{}", gates)
		assert.Equal(t, want, enginePatchForAgent(t, chartConfig, gates))
	})
}

// renderedConfigMapValue returns the value of a key that exactly one of the objects has in its data.
func renderedConfigMapValue(t *testing.T, objects []*unstructured.Unstructured, key string) string {
	t.Helper()
	var values []string
	for _, object := range objects {
		value, found, err := unstructured.NestedString(object.Object, "data", key)
		if err == nil && found {
			values = append(values, value)
		}
	}
	require.Len(t, values, 1, key)
	return values[0]
}

// enginePatchForAgent returns the engine's patch for an agent that asks for every sidecar.
func enginePatchForAgent(t *testing.T, configFile, gatesFile string) string {
	t.Helper()
	agent := podWith(agentLabel+", "+clientRegistrationLabel, "")
	return enginePatchFor(t, agent, configFile, gatesFile)
}

// enginePatchFor returns the engine's patch for a Pod.
func enginePatchFor(t *testing.T, agent *corev1.Pod, configFile, gatesFile string) string {
	t.Helper()
	config, err := inject.ParseConfig([]byte(configFile))
	require.NoError(t, err)
	gates, err := inject.ParseGates([]byte(gatesFile))
	require.NoError(t, err)
	pod, err := inject.DecodePod(toJSON(t, agent))
	require.NoError(t, err)

	request := inject.Request{Pod: pod, Workload: inject.Workload{Chain: []inject.Link{{}}}}
	result := inject.New(config, gates).Inject(request)
	return string(result.Patch)
}

func TestNullRemovesASidecarsLimit(t *testing.T) {
	r := install(t, `
defaults:
  resources:
    envoyProxy:
      limits:
        cpu: null
`)

	envoyProxy := r.admit(agentPod()).Spec.InitContainers[2]

	assert.NotContains(t, envoyProxy.Resources.Limits, corev1.ResourceCPU)
	assert.Contains(t, envoyProxy.Resources.Limits, corev1.ResourceMemory)
}

func TestServerHasNoWideAccess(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	r.mustUpgrade("")
	asServer := "--as=system:serviceaccount:" + r.namespace + ":" + r.name

	forbidden := []string{
		"list secrets",
		"create secrets",
		"get secrets/other",
		"list configmaps",
		"get pods",
		"list replicasets",
		"create serviceaccounts",
		"update agentruntimes",
		"patch mutatingwebhookconfigurations/other",
	}
	for _, request := range forbidden {
		t.Run(request, func(t *testing.T) {
			verb, resource, _ := strings.Cut(request, " ")
			output := r.Run(t.Context(), testenv.Kubectl, "auth", "can-i", verb, resource, "-n", r.namespace, asServer)
			assert.Equal(t, "no\n", output.Stdout)
		})
	}
}
