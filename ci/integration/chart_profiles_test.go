package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// The defaults are written twice, in values.yaml and in the engine. Both must give the same patch.
func TestChartDefaultsAreTheServersDefaultsUnderProxySidecar(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name     string
		defaults string
	}{
		{name: "the profile alone", defaults: "{profile: proxy-sidecar}"},
		{name: "capture port", defaults: "{profile: proxy-sidecar, proxy: {capture: port}}"},
		{
			name: "an issuer and token exchange",
			defaults: `{profile: proxy-sidecar,
  auth: {issuer: "https://issuer.example", routes: [{host: a, targetAudience: a}]}}`,
		},
	}
	// The port and the credentials bring out the defaults of both directions.
	agent := podWith(agentLabel, "containers: [{name: app, image: app, ports: [{containerPort: 8000}]}]")
	agent.Annotations = map[string]string{credentialsSecretAnnotation: "credentials"}

	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			objects, err := testenv.ParseManifest(render(t, testenv.Helm4, "defaults: "+test.defaults).Stdout)
			require.NoError(t, err)
			chartConfig := renderedConfigMapValue(t, objects, "config.yaml")
			chartGates := renderedConfigMapValue(t, objects, "feature-gates.yaml")

			want := enginePatchFor(t, agent, test.defaults, "{}")
			require.Contains(t, want, "token-exchange")
			assert.Equal(t, want, enginePatchFor(t, agent, chartConfig, chartGates))
		})
	}
}

func TestTheSCCGrantsOnlyWhatTheProfileNeeds(t *testing.T) {
	t.Parallel()
	type strategy struct {
		Type string `json:"type"`
	}
	type constraints struct {
		AllowedCapabilities []string `json:"allowedCapabilities"`
		RunAsUser           strategy `json:"runAsUser"`
		FSGroup             strategy `json:"fsGroup"`
	}
	tests := []struct {
		name             string
		defaults         string
		wantCapabilities []string
		wantRunAsUser    string
		wantFSGroup      string
	}{
		{
			name:             "capture iptables",
			defaults:         "{profile: proxy-sidecar}",
			wantCapabilities: []string{"NET_ADMIN", "NET_RAW"},
			wantRunAsUser:    "RunAsAny",
			wantFSGroup:      "MustRunAs",
		},
		{
			name:          "capture port",
			defaults:      "{profile: proxy-sidecar, proxy: {capture: port}}",
			wantRunAsUser: "MustRunAsRange",
			wantFSGroup:   "MustRunAs",
		},
		{
			name:          "an fsGroup of zero",
			defaults:      "{profile: proxy-sidecar, proxy: {capture: port}, fsGroup: 0}",
			wantRunAsUser: "MustRunAsRange",
			wantFSGroup:   "RunAsAny",
		},
		{
			name:             "classic ignores the capture",
			defaults:         "{proxy: {capture: port}}",
			wantCapabilities: []string{"NET_ADMIN", "NET_RAW"},
			wantRunAsUser:    "RunAsAny",
			wantFSGroup:      "RunAsAny",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			values := fmt.Sprintf("{openshift: {agentNamespaces: [team1]}, defaults: %s}", test.defaults)
			output := render(t, testenv.Helm4, values, "--show-only", "templates/securitycontextconstraints.yaml")
			require.NoError(t, output.Err)

			var got constraints
			require.NoError(t, yaml.Unmarshal([]byte(output.Stdout), &got))
			assert.ElementsMatch(t, test.wantCapabilities, got.AllowedCapabilities)
			assert.Equal(t, test.wantRunAsUser, got.RunAsUser.Type)
			assert.Equal(t, test.wantFSGroup, got.FSGroup.Type)
		})
	}
}

func TestTheNotesNameTheIssuerAndTheirDryRunDrawsNoWarning(t *testing.T) {
	tests := []struct {
		name     string
		values   string
		wantText string
	}{
		{
			name:     "an issuer",
			values:   proxySidecarWithIssuer,
			wantText: "tokens from the issuer https://issuer.example/realms/agents",
		},
		{
			name: "no issuer with routes and capture port",
			values: `
defaults:
  profile: proxy-sidecar
  proxy: {capture: port}
  auth: {routes: [{host: tool, targetAudience: tool}]}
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

			_, afterKubectl, _ := strings.Cut(notes.Stdout, "  kubectl ")
			args, _, _ := strings.Cut(afterKubectl, "\n")
			dryRun := r.tryKubectl(args + " -n " + r.name)
			require.NoError(t, dryRun.Err)
			assert.Contains(t, dryRun.Stdout, "name: authbridge-proxy")
			assert.Empty(t, dryRun.Stderr)
		})
	}
}
