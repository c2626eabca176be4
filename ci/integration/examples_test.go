package integration

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// previewExampleAgent previews an example agent in the namespace team1, and returns its Pod.
// It fails the test if the webhook, or the namespace's Pod Security level, would refuse the Pod.
func previewExampleAgent(t *testing.T, agentFile, namespaceLabels, values string) *corev1.Pod {
	t.Helper()
	namespace := fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: team1, labels: {%s}}}", namespaceLabels)
	manifest := readFile(t, "docs", "examples", agentFile) + "---\n" + namespace + "\n"

	output := preview(t, offline(t), manifest, "-n", "team1", "-o", "json", "-f", tempFile(t, values))
	require.NoError(t, output.Err)

	var list corev1.PodList
	require.NoError(t, json.Unmarshal([]byte(output.Stdout), &list))
	require.Len(t, list.Items, 1)
	return &list.Items[0]
}

func TestTheExampleValuesProtectAnAgent(t *testing.T) {
	t.Parallel()
	const (
		ownIssuer        = `"url":"https://keycloak.example/realms/agents"`
		clusterIssuer    = `"cluster":{"namespace":"team1"`
		namespaceIssuer  = `"issuer":"${ISSUER}"`
		workloadAudience = `"audiences":["team1/travel-agent"]`
		clientAudience   = `"audience_file":"/shared/client-id.txt"`
	)
	tests := []struct {
		valuesFile      string
		agentFile       string
		namespaceLabels string

		wantFindings     []string
		wantProfile      string
		wantSidecars     []string
		wantInConfig     []string
		wantSecrets      []string
		wantHTTPProxy    string
		wantPortVariable string
	}{
		{
			valuesFile:   "values-standalone.yaml",
			agentFile:    "travel-agent.yaml",
			wantProfile:  "builtin",
			wantSidecars: []string{"proxy-init", "authbridge-proxy"},
			wantInConfig: []string{ownIssuer, workloadAudience},
		},
		{
			valuesFile:       "values-restricted.yaml",
			agentFile:        "travel-agent.yaml",
			namespaceLabels:  "pod-security.kubernetes.io/enforce: restricted",
			wantProfile:      "builtin",
			wantSidecars:     []string{"authbridge-proxy"},
			wantInConfig:     []string{clusterIssuer, workloadAudience, `"inboundPort":8000`},
			wantPortVariable: "15125",
		},
		{
			valuesFile:      "values-kagenti-v0.6.yaml",
			agentFile:       "travel-agent.yaml",
			namespaceLabels: `kagenti-enabled: "true"`,
			wantFindings:    []string{"warning issuer-missing"},
			wantProfile:     "proxy-sidecar",
			wantSidecars:    []string{"proxy-init", "authbridge-proxy"},
			wantInConfig:    []string{namespaceIssuer, clientAudience, `"token-exchange"`},
			wantSecrets:     []string{"kagenti-keycloak-client-credentials-cbd723d7b498c8b6"},
			wantHTTPProxy:   "http://127.0.0.1:15123",
		},
		{
			valuesFile:      "values-rossoctl-v0.7.yaml",
			agentFile:       "rossoctl-agent.yaml",
			namespaceLabels: `rossoctl-enabled: "true"`,
			wantFindings:    []string{"warning issuer-missing"},
			wantProfile:     "proxy-sidecar",
			wantSidecars:    []string{"proxy-init", "authbridge-proxy"},
			wantInConfig:    []string{namespaceIssuer, clientAudience, `"token-exchange"`},
			wantSecrets:     []string{"rossoctl-keycloak-client-credentials-3550f608baf56399"},
			wantHTTPProxy:   "http://127.0.0.1:15123",
		},
	}
	for _, test := range tests {
		t.Run(test.valuesFile, func(t *testing.T) {
			values := readFile(t, "docs", "examples", test.valuesFile)
			for _, helm := range supportedHelmVersions {
				require.NoError(t, render(t, helm, values).Err)
			}
			findings, _ := kagenti(t, offline(t), "validate", "-f", tempFile(t, values))
			assert.Equal(t, test.wantFindings, severitiesAndCodes(findings))

			pod := previewExampleAgent(t, test.agentFile, test.namespaceLabels, values)

			status := statusOf(t, pod)
			assert.Equal(t, test.wantProfile, status.Profile)
			assert.Empty(t, status.Warnings)
			assert.Equal(t, test.wantSidecars, initNames(pod))
			for _, text := range test.wantInConfig {
				assert.Contains(t, sidecar.ExposureOf(pod).ProxyConfig, text)
			}
			assert.Equal(t, []int32{8000}, sidecar.ExposureOf(pod).ProtectedPorts)
			assert.Equal(t, test.wantSecrets, secretNamesOf(pod))
			assert.Equal(t, test.wantHTTPProxy, envOf(pod, "agent", "HTTP_PROXY"))
			assert.Equal(t, test.wantPortVariable, envOf(pod, "agent", "PORT"))
		})
	}
}

func TestTheExampleAgentsNeedNoValues(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"travel-agent.yaml", "weather-agent.yaml"} {
		t.Run(file, func(t *testing.T) {
			pod := previewExampleAgent(t, file, "", "")

			assert.Equal(t, defaultSidecars, initNames(pod))
			assert.Empty(t, warningsOf(t, pod))
		})
	}
}
