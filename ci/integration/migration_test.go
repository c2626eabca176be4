package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const (
	upgradeStep      = "docs/changelog.md#upgrade-from-classic"
	injectsClassic   = "this release injects the classic sidecars.*" + upgradeStep
	changesIssuer    = "this upgrade would change whose tokens agents accept"
	setIssuer        = "--set=defaults.auth.issuer=https://issuer.example"
	removedKeyAdvice = "': value must be 'deleted or replaced, .*" + upgradeStep
)

func TestEachRemovedKeyStopsHelmWithTheUpgradeStep(t *testing.T) {
	t.Parallel()
	sidecars := []string{"envoyProxy", "proxyInit", "spiffeHelper", "clientRegistration", "authbridge"}
	removedKeys := map[string][]string{
		"":         {"leaderElection"},
		"/service": {"targetPort"},
		"/webhook": {"enableClientRegistration", "certPath", "certName", "certKey"},
		"/featureGates": {
			"envoyProxy", "spiffeHelper", "clientRegistration", "combinedSidecar", "perWorkloadConfigResolution",
		},
		"/defaults":                    {"profile", "sidecars", "tokenExchange", "observability"},
		"/defaults/images":             sidecars,
		"/defaults/resources":          sidecars,
		"/defaults/proxy":              {"adminPort", "uid", "outboundPortsExclude"},
		"/defaults/spiffe":             {"socketPath"},
		"/defaults/overrides/0":        {"profile"},
		"/defaults/overrides/0/images": {"envoyProxy"},
	}
	values := readFile(t, "ci", "integration", "testdata", "earlier-values.yaml")

	for _, helm := range supportedHelmVersions {
		t.Run(helm.Bundle, func(t *testing.T) {
			output := render(t, helm, values)

			require.Error(t, output.Err)
			for parent, keys := range removedKeys {
				for _, key := range keys {
					assert.Regexp(t, "at '"+parent+"/"+key+removedKeyAdvice, output.Stderr)
				}
			}
			want := len(slices.Concat(slices.Collect(maps.Values(removedKeys))...))
			assert.Equal(t, want, strings.Count(output.Stderr, upgradeStep), "the other keys are still accepted")
			assert.NotContains(t, output.Stderr, "not allowed")
		})
	}
}

func TestAnUpgradeFromClassicNeedsAnIssuerOrAProfile(t *testing.T) {
	t.Parallel()
	// upgrade is one "helm upgrade". An empty wantError means that it is allowed.
	type upgrade struct {
		flags     string
		wantError string
	}
	tests := []struct {
		name      string
		installed string
		upgrades  []upgrade
	}{
		{
			name: "classic by default",
			upgrades: []upgrade{
				{flags: "", wantError: injectsClassic},
				{flags: "--reset-then-reuse-values", wantError: injectsClassic},
				{flags: "--reset-values --set=fullnameOverride=renamed", wantError: injectsClassic},
				{flags: "--reset-then-reuse-values --set=namespaceOverride=moved", wantError: injectsClassic},
				{flags: "--reuse-values", wantError: "/featureGates/envoyProxy" + removedKeyAdvice},
				{flags: "--reset-then-reuse-values " + setIssuer},
				{flags: "--reset-then-reuse-values --set=defaults.profile=proxy-sidecar"},
			},
		},
		{
			name:      "classic only in an override",
			installed: "defaults: {profile: proxy-sidecar, overrides: [{name: a, namespaces: [a], profile: classic}]}",
			upgrades: []upgrade{
				{flags: "", wantError: "/defaults/overrides/0/profile" + removedKeyAdvice},
				{flags: "--reset-then-reuse-values", wantError: "/defaults/overrides/0/profile" + removedKeyAdvice},
				{flags: "--reset-values --set=fullnameOverride=NAME", wantError: injectsClassic},
				{flags: "--reset-values --set=fullnameOverride=NAME " + setIssuer},
			},
		},
		{
			name:      "no classic",
			installed: "defaults: {profile: proxy-sidecar}",
			upgrades: []upgrade{
				{flags: ""},
				{flags: "--reset-values --set=fullnameOverride=NAME", wantError: changesIssuer},
				{flags: "--reset-values --set=fullnameOverride=renamed", wantError: changesIssuer},
				{flags: "--reset-values --set=fullnameOverride=NAME " + setIssuer},
				{flags: "--reset-values --set=fullnameOverride=renamed,defaults.profile=builtin"},
			},
		},
	}
	for _, helm := range supportedHelmVersions {
		for _, test := range tests {
			t.Run(helm.Bundle+"/"+test.name, func(t *testing.T) {
				r := newRelease(t, shared)
				runHelm := func(args ...string) testenv.Output {
					return r.Run(t.Context(), helm, append(args, "--namespace", r.name, "--disable-openapi-validation")...)
				}
				require.NoError(t, runHelm("install", r.name, "testdata/earlier-release",
					"--set=fullnameOverride="+r.name, "--values", tempFile(t, test.installed)).Err)

				for _, upgrade := range test.upgrades {
					args := []string{"upgrade", r.name, testenv.Path("chart")}
					args = append(args, strings.Fields(strings.ReplaceAll(upgrade.flags, "NAME", r.name))...)
					if upgrade.wantError == "" {
						// A dry run leaves the release as it is for the next case.
						require.NoError(t, runHelm(append(args, "--dry-run=server")...).Err)
					} else {
						assert.Regexp(t, upgrade.wantError, runHelm(args...).Stderr, upgrade.flags)
					}
				}

				revisions := r.kubectl("get", "secrets", "-l", "owner=helm", "-o", "jsonpath={.items[*].metadata.labels.status}")
				assert.Equal(t, "deployed", revisions, "a stopped upgrade changes nothing")
			})
		}
	}
}

// Each Helm in turn upgrades the kagenti-extensions chart's release, and then rolls it back.
func TestUpgradeFromTheEarlierChart(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	// The release is recorded in the namespace "default", and holds the Namespace of its objects.
	require.NoError(t, r.Run(t.Context(), testenv.Helm3, "install", r.name, "testdata/earlier-chart").Err)
	migrationValues := "--values=" + testenv.Path("docs", "examples", "from-earlier-chart.yaml")
	localServer := fmt.Sprintf("--set=replicaCount=0,webhook.url=https://%s", r.address)

	for _, helm := range supportedHelmVersions {
		r.subtest(helm.Bundle, func(t *testing.T) {
			upgrade := func(flags ...string) testenv.Output {
				return r.Run(t.Context(), helm, append([]string{"upgrade", r.name, testenv.Path("chart")}, flags...)...)
			}
			assert.Regexp(t, injectsClassic, upgrade().Stderr)
			assert.Regexp(t, injectsClassic, upgrade("--reset-then-reuse-values", migrationValues).Stderr)
			assert.Regexp(t, "/leaderElection"+removedKeyAdvice, upgrade("--reuse-values").Stderr)
			assert.Contains(t, upgrade("--reset-values", setIssuer).Stderr, "would delete Namespace kagenti-webhook-system")

			require.NoError(t, upgrade("--reset-values", migrationValues, setIssuer, localServer).Err)
			server := r.startReadyServer(r.address)

			// The Namespace stays, and the earlier webhook configuration is gone.
			assert.Equal(t, "Active", r.kubectl("get", "namespace", r.namespace, "-o", "jsonpath={.status.phase}"))
			names := r.kubectl("get", "mutatingwebhookconfigurations", "-o", "jsonpath={.items[*].metadata.name}")
			assert.Equal(t, r.name, names)

			// A namespace must still opt in with its label.
			r.kubectl("label", "namespace", r.name, "kagenti-enabled=true")
			r.eventually(agentPod(), hasDefaultSidecars)
			r.kubectl("label", "namespace", r.name, "kagenti-enabled-")
			r.eventually(agentPod(), hasNoSidecars)

			server.Kill()
			require.NoError(t, r.Run(t.Context(), helm, "rollback", r.name, "1").Err)
		})
	}
}
