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

func render(t *testing.T, helm testenv.Tool, values string, flags ...string) testenv.Output {
	t.Helper()
	args := []string{"template", "kagenti-webhook", testenv.Path("chart"), "-n", "kagenti-webhook-system", "--kube-version=1.34.0", "-f", tempFile(t, values)}
	return testenv.Offline(t.TempDir()).Run(t.Context(), helm, append(args, flags...)...)
}

func TestSameValuesGiveTheSameBytes(t *testing.T) {
	t.Parallel()
	for _, helm := range []testenv.Tool{testenv.Helm3, testenv.Helm4} {
		first := render(t, helm, "")
		require.NoError(t, first.Err)
		assert.Equal(t, first.Stdout, render(t, helm, "").Stdout)
		assert.NotContains(t, first.Stdout, "caBundle:")
	}
}

func TestBadValuesFailTheInstallWithTheirPath(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	for _, r.helm = range []testenv.Tool{testenv.Helm3, testenv.Helm4} {
		for values, want := range map[string]string{
			"featureGates: {injectTool: true}":                            "/featureGates.*injectTool",
			"webhook: {failurePolicy: fail}":                              "/webhook/failurePolicy",
			"webhook: {timeoutSeconds: 31}":                               "/webhook/timeoutSeconds",
			"defaults: {resources: {proxyInit: {limits: {memory: 1GB}}}}": "/defaults/resources/proxyInit/limits/memory",
			"{certManager: {enabled: true}, tls: {existingSecret: mine}}": "two certificate sources",
			"metrics: {port: 9443}":                                       "share a port",
		} {
			assert.Regexp(t, want, r.upgrade(values).Stderr)
		}
	}
	assert.NoError(t, render(t, testenv.Helm4, "{enabled: true, global: {anything: 1}}").Err)
}

func TestChartDefaultsAreTheServersDefaults(t *testing.T) {
	t.Parallel()
	objects, err := testenv.Objects(render(t, testenv.Helm4, "").Stdout)
	require.NoError(t, err)
	var config, gates string
	for _, object := range objects {
		data, _, _ := unstructured.NestedStringMap(object.Object, "data")
		config, gates = config+data["config.yaml"], gates+data["feature-gates.yaml"]
	}
	patch := func(configFile, gatesFile string) string {
		parsedConfig, err := inject.ParseConfig([]byte(configFile))
		require.NoError(t, err)
		parsedGates, err := inject.ParseGates([]byte(gatesFile))
		require.NoError(t, err)
		pod, err := inject.DecodePod(toJSON(t, podWith(agentLabel+`, kagenti.io/client-registration-inject: "true"`, "")))
		require.NoError(t, err)
		return string(inject.New(parsedConfig, parsedGates).Inject(inject.Request{Pod: pod, Workload: inject.Workload{Chain: []inject.Link{{}}}}).Patch)
	}
	assert.Equal(t, patch("{}", "{}"), patch(config, gates))
	assert.Equal(t, patch("{}", "combinedSidecar: true"), patch(config, "combinedSidecar: true"))
}

func TestNullRemovesASidecarsLimit(t *testing.T) {
	r := install(t, "defaults: {resources: {envoyProxy: {limits: {cpu: null}}}}")
	limits := r.admit(agentPod()).Spec.InitContainers[2].Resources.Limits
	assert.NotContains(t, limits, corev1.ResourceCPU)
	assert.Contains(t, limits, corev1.ResourceMemory)
}

func TestServerHasNoWideAccess(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	require.NoError(t, r.upgrade("").Err)
	for _, request := range []string{
		"list secrets", "create secrets", "get secrets/other", "list configmaps", "get pods", "list replicasets",
		"create serviceaccounts", "update agentruntimes", "patch mutatingwebhookconfigurations/other",
	} {
		args := append([]string{"auth", "can-i", "-n", r.namespace, "--as=system:serviceaccount:" + r.namespace + ":" + r.name}, strings.Fields(request)...)
		assert.Equal(t, "no\n", r.Run(t.Context(), testenv.Kubectl, args...).Stdout, request)
	}
}
