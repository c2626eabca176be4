package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

func TestSameValuesGiveTheSameBytes(t *testing.T) {
	t.Parallel()
	for _, helm := range supportedHelmVersions {
		t.Run(helm.Bundle, func(t *testing.T) {
			first := render(t, helm, "")
			second := render(t, helm, "")

			require.NoError(t, first.Err)
			assert.Equal(t, first.Stdout, second.Stdout)
			assert.NotRegexp(t, `caBundle: "?\w`, first.Stdout)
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
			values:      "defaults: {resources: {redirectInit: {limits: {memory: 1GB}}}}",
			wantPattern: "/defaults/resources/redirectInit/limits/memory",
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
		{
			name:        "unknown profile",
			values:      "defaults: {profile: envoy}",
			wantPattern: "/defaults/profile.*builtin.*proxy-sidecar",
		},
		{
			name:        "null for no rules",
			values:      "defaults: {auth: {allow: null}}",
			wantPattern: `defaults.auth.allow has no value.*write \[\]`,
		},
		{
			name:        "null for all of auth",
			values:      "defaults: {auth: null}",
			wantPattern: `defaults.auth has no value`,
		},
		{
			name:        "an open path without its slash",
			values:      "defaults: {auth: {openPaths: [healthz]}}",
			wantPattern: "/defaults/auth/openPaths/0",
		},
		{
			name:        "null for no open paths",
			values:      "defaults: {auth: {openPaths: null}}",
			wantPattern: `defaults.auth.openPaths has no value.*write \[\]`,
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

// A user who deletes the last key of a mapping leaves a null, for which Helm drops the chart's own values too.
func TestAnEmptyMappingRendersOrIsNamed(t *testing.T) {
	t.Parallel()
	var defaults map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, "chart", "values.yaml")), &defaults))

	for key, value := range defaults {
		if _, isMapping := value.(map[string]any); !isMapping {
			continue
		}
		t.Run(key, func(t *testing.T) {
			output := render(t, testenv.Helm4, key+":")
			assert.Regexp(t, "^$|missing property '"+key+"'|"+key+`\S* has no value`, output.Stderr)
		})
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
	tests := []struct {
		name     string
		defaults string
	}{
		{name: "no values", defaults: "{}"},
		{name: "capture port", defaults: "{proxy: {capture: port}}"},
		{name: "proxy-sidecar", defaults: "{profile: proxy-sidecar}"},
		{
			name:     "an issuer and token exchange",
			defaults: `{profile: proxy-sidecar, auth: {issuer: "https://issuer.example", routes: [{host: a, targetAudience: a}]}}`,
		},
	}
	// A Guaranteed tool with a port and credentials brings out every default.
	tool := podWith(toolTypeLabel, `
containers:
  - name: app
    ports: [{containerPort: 8000}]
    resources:
      requests: {cpu: 1, memory: 1Gi}
      limits: {cpu: 1, memory: 1Gi}
`)
	tool.Annotations = map[string]string{credentialsSecretAnnotation: "credentials"}

	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			objects, err := testenv.ParseManifest(render(t, testenv.Helm4, "defaults: "+test.defaults).Stdout)
			require.NoError(t, err)
			chartConfig := renderedConfigMapValue(t, objects, "config.yaml")
			chartGates := renderedConfigMapValue(t, objects, "feature-gates.yaml")

			want := enginePatchFor(t, tool, test.defaults, "{}")
			require.Contains(t, want, "authbridge-proxy")
			assert.Equal(t, want, enginePatchFor(t, tool, chartConfig, chartGates))
		})
	}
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

// enginePatchFor returns the engine's patch for a Pod.
func enginePatchFor(t *testing.T, agent *corev1.Pod, configFile, gatesFile string) string {
	t.Helper()
	configuration, err := config.Parse([]byte(configFile))
	require.NoError(t, err)
	gates, err := config.ParseGates([]byte(gatesFile))
	require.NoError(t, err)
	pod, err := patch.DecodePod(toJSON(t, agent))
	require.NoError(t, err)

	request := inject.Request{Pod: pod, Workload: owner.Workload{Chain: []owner.Link{{}}}}
	result := inject.New(configuration, gates).Inject(request)
	return string(result.Patch)
}

func TestSidecarsRunTheChartsImageUnlessAnotherIsNamed(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("a", 64)
	tests := []struct {
		values    string
		wantImage string
	}{
		{values: "image: {repository: registry.example/own, tag: 20260101}", wantImage: "registry.example/own:20260101"},
		{values: "image: {repository: registry.example/own, digest: '" + digest + "'}", wantImage: "registry.example/own@" + digest},
		{values: "defaults: {images: {proxy: 'registry.example/next:1'}}", wantImage: "registry.example/next:1"},
	}
	for _, test := range tests {
		configMap := renderObject[corev1.ConfigMap](t, test.values, "configmap-defaults.yaml")
		configuration, err := config.Parse([]byte(configMap.Data["config.yaml"]))
		require.NoError(t, err)
		for _, sidecar := range defaultSidecars {
			assert.Equal(t, test.wantImage, configuration.Sidecar(sidecar).Image, sidecar)
		}
	}
}

func TestNullRemovesASidecarsLimit(t *testing.T) {
	r := install(t, `
defaults:
  resources:
    authbridgeProxy:
      limits:
        cpu: null
`)

	proxy := r.admit(agentPod()).Spec.InitContainers[1]

	assert.NotContains(t, proxy.Resources.Limits, corev1.ResourceCPU)
	assert.Contains(t, proxy.Resources.Limits, corev1.ResourceMemory)
}

func TestTheNotesNameTheIssuerAndTheirDryRunDrawsNoWarning(t *testing.T) {
	tests := []struct {
		name     string
		values   string
		wantText string
	}{
		{name: "no values", wantText: "Agents accept the tokens of the ServiceAccounts in their own namespace"},
		{
			name:     "a private image",
			values:   "imagePullSecrets: [{name: registry}]",
			wantText: "name it in\ndefaults.images.pullSecrets",
		},
		{
			name:     "an issuer",
			values:   "defaults: {auth: {issuer: https://issuer.example/realms/agents}}",
			wantText: "tokens from the issuer https://issuer.example/realms/agents",
		},
		{
			name:     "rules",
			values:   "defaults: {auth: {allow: [{serviceAccounts: [team1/*]}]}}",
			wantText: "must also match a rule of defaults.auth.allow",
		},
		{
			name:     "routes with the cluster as issuer",
			values:   "defaults: {auth: {routes: [{host: tool, targetAudience: tool}]}}",
			wantText: "give its AgentRuntime rules",
		},
		{
			name: "proxy-sidecar with no issuer, routes and capture port",
			values: `
defaults:
  profile: proxy-sidecar
  proxy: {capture: port}
  auth: {issuer: "", routes: [{host: tool, targetAudience: tool}]}
`,
			wantText: "takes the issuer from ConfigMap authbridge-config",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := install(t, test.values)
			notes := r.Run(t.Context(), r.helm, "get", "notes", r.name, "--namespace", r.namespace)
			require.NoError(t, notes.Err)
			assert.Contains(t, notes.Stdout, test.wantText)

			_, afterKubectl, _ := strings.Cut(notes.Stdout, "  kubectl run ")
			args, _, _ := strings.Cut(afterKubectl, "\n")
			dryRun := r.tryKubectl("run " + args + " -n " + r.name)
			require.NoError(t, dryRun.Err)
			assert.Contains(t, dryRun.Stdout, "name: authbridge-proxy")
			assert.Empty(t, dryRun.Stderr)
		})
	}
}

func TestWithInjectToolsOffNothingSelectsATool(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	// No server runs, so the API server refuses every Pod that the webhook selects.
	const values = "rossoctl: {enabled: true}\nguard: {enabled: true}\n"
	const selected = "failed calling webhook"
	tools := []string{
		"kagenti.io/type: tool",
		"rossoctl.io/type: tool",
		"kagenti.io/type: tool, rossoctl.io/type: tool",
	}
	agents := []string{
		"kagenti.io/type: agent",
		"rossoctl.io/type: agent",
		"kagenti.io/type: tool, rossoctl.io/type: agent",
		"kagenti.io/type: agent, rossoctl.io/type: tool",
	}

	r.mustUpgrade(values)
	for _, labels := range tools {
		r.awaitDenial(podWith(labels, ""), selected)
	}

	r.mustUpgrade(values + "featureGates: {injectTools: false}")
	for _, labels := range tools {
		r.eventually(podWith(labels, ""), hasNoSidecars)
	}
	for _, labels := range agents {
		r.awaitDenial(podWith(labels, ""), selected)
	}
}

func TestNoAgentCanPreemptTheServer(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	// awaitServerPriority waits for a Pod of the server that has this class, and returns its priority.
	awaitServerPriority := func(class string) int32 {
		var priority int32
		eventually(t, func(c *assert.CollectT) {
			pods, err := r.CoreV1().Pods(r.namespace).List(t.Context(), metav1.ListOptions{})
			require.NoError(c, err)
			index := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.PriorityClassName == class })
			require.NotEqual(c, -1, index, "no Pod has the class %q", class)
			priority = *pods.Items[index].Spec.Priority
		})
		return priority
	}

	r.mustUpgrade("replicaCount: 1")
	priority := awaitServerPriority(r.name + "-server")
	higher := r.tryKubectl(fmt.Sprintf("create priorityclass higher --dry-run=server --value=%d", priority+1))
	require.ErrorContains(t, higher.Err, "maximum allowed value of a user defined priority")

	// The user's own class wins, and the old ReplicaSet keeps the one that it needs.
	r.mustUpgrade("{replicaCount: 1, priorityClassName: system-cluster-critical}")
	assert.Greater(t, awaitServerPriority("system-cluster-critical"), priority)
	r.kubectl("get", "priorityclass", r.name+"-server")

	r.mustUpgrade("{replicaCount: 1, priorityClass: {create: false}}")
	assert.Zero(t, awaitServerPriority(""))
	assert.ErrorContains(t, r.tryKubectl("get priorityclass "+r.name+"-server").Err, "NotFound")
}

func TestTheConfigurationMustFitInThePodsAnnotations(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	addonOfKiB := func(size int) string {
		const values = "defaults: {addons: [{name: large, selector: {}, env: [{name: TEXT, value: %s}]}]}"
		return fmt.Sprintf(values, strings.Repeat("x", size<<10))
	}

	require.NoError(t, r.upgrade(addonOfKiB(237)).Err)
	assert.ErrorContains(t, r.upgrade(addonOfKiB(240)).Err, "must fit in 240 KiB")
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
		"list pods",
		"patch pods",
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
