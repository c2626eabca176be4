//go:build compat

package compat

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/crds/auth"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// storedSpecs are fields that the released CRDs kept without knowing them, by the name of an AgentRuntime and its Pod.
var storedSpecs = map[string]string{
	"unknown":   "later: {a: [1]}, identity: {later: b}, mtlsMode: permissive",
	"audiences": "identity: {allowedAudiences: [playground]}",
	"routes": `auth: {outbound: [
		{destination: {host: weather-tool.team1.svc.cluster.local}, audiences: [weather-tool]},
		{destination: {hostRegex: '.*[.]team2[.]svc'}, audiences: [a, b]}]}`,
	// Today's CRD would reject these two.
	"no-routes":   "auth: {outbound: []}",
	"wrong-types": "auth: {inbound: {allow: everyone}}",
}

func TestStoredAgentRuntimesOpenUnchanged(t *testing.T) {
	for version, helm := range map[string]testenv.Tool{"0.1.0": testenv.Helm3, "0.2.0": testenv.Helm4} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			testStoredAgentRuntimes(t, version, helm)
		})
	}
}

func testStoredAgentRuntimes(t *testing.T, version string, helm testenv.Tool) {
	r := install(t, version, helm, "{}")
	for name, fields := range storedSpecs {
		_, err := r.Apply(t.Context(), agentNamespace, fmt.Sprintf(`---
{apiVersion: agent.kagenti.dev/v1alpha1, kind: AgentRuntime, metadata: {name: %[1]s},
 spec: {type: agent, targetRef: {apiVersion: v1, kind: Pod, name: %[1]s}, trace: {sampling: {rate: 0.5}}, %[2]s}}`, name, fields))
		require.NoError(t, err)
	}
	stored := r.storedData()

	// The values of a released version lack the keys of today's, and the chart must not guess those.
	require.ErrorContains(t, r.requireUpgradeStops("--reuse-values", "--set", "defaults.auth.issuer="+issuer), "--reset-then-reuse-values")
	require.NoError(t, r.upgrade("--reset-then-reuse-values", "--set", "defaults.auth.issuer="+issuer).Err)
	r.replaceServer(currentTree())
	assert.Equal(t, stored, r.storedData())

	withoutRuntime, err := r.dryRunAgent("none")
	require.NoError(t, err)
	configs := map[string]*proxyconfig.Config{}
	for _, name := range []string{"unknown", "audiences", "routes"} {
		pod, err := r.dryRunAgent(name)
		require.NoError(t, err, name)
		injected := r.describe(pod)
		assert.Equal(t, name, injected.status.AgentRuntime)
		assert.Equal(t, r.describe(withoutRuntime).status.Warnings, injected.status.Warnings, name)
		assert.Contains(t, injected.appEnv, corev1.EnvVar{Name: "OTEL_TRACES_SAMPLER_ARG", Value: "0.5"}, name)
		configs[name] = injected.builtinConfig(t)
		assert.Nil(t, configs[name].Allow, name)
	}
	assert.Equal(t, []string{"team1/unknown"}, configs["unknown"].Audiences)
	assert.Equal(t, []string{"team1/audiences", "playground"}, configs["audiences"].Audiences)
	assert.Equal(t, []proxyconfig.Route{
		{Route: auth.Route{Destination: auth.Destination{Host: "weather-tool.team1.svc.cluster.local"}, Audiences: []string{"weather-tool"}}},
		{Route: auth.Route{Destination: auth.Destination{HostRegex: ".*[.]team2[.]svc"}, Audiences: []string{"a", "b"}}},
	}, configs["routes"].Outbound.Routes)

	for _, name := range []string{"no-routes", "wrong-types"} {
		_, err := r.dryRunAgent(name)
		require.ErrorContains(t, err, "[invalid-auth] AgentRuntime "+name)
	}

	r.mustRunHelm("rollback", releaseName, "1")
	assert.Equal(t, stored, r.storedData())
}

// dryRunAgent asks to create a bare Pod with client credentials. It stores nothing.
func (r *release) dryRunAgent(name string) (*corev1.Pod, error) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Labels:      map[string]string{"kagenti.io/type": "agent"},
			Annotations: map[string]string{"kagenti.io/keycloak-client-credentials-secret-name": "credentials"},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app", Ports: []corev1.ContainerPort{{ContainerPort: 8000}}}}},
	}
	return r.CoreV1().Pods(agentNamespace).Create(r.t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}
