//go:build compat

package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/manual"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

func TestAReleaseUpgradesAndRollsBack(t *testing.T) {
	tests := []struct {
		version, setup string
		run            func(t *testing.T, version string, helm testenv.Tool)
	}{
		{"0.1.0", "classic", testUpgradeFromClassic},
		{"0.2.0", "classic", testUpgradeFromClassic},
		{"0.2.0", "classic with a trial of proxy-sidecar", testUpgradeFromTrial},
		{"0.2.0", "proxy-sidecar", testUpgradeFromProxySidecar},
		{"0.2.0", "proxy-sidecar with the namespace's issuer", testUpgradeFromNamespaceIssuer},
	}
	for _, test := range tests {
		for name, helm := range map[string]testenv.Tool{"Helm 3": testenv.Helm3, "Helm 4": testenv.Helm4} {
			t.Run(test.version+" "+test.setup+" on "+name, func(t *testing.T) {
				t.Parallel()
				test.run(t, test.version, helm)
			})
		}
	}
}

const (
	// issuer is also the one in the changelog's commands.
	issuer          = "https://keycloak.example/realms/agents"
	defaultAudience = agentNamespace + "/" + agentName

	// These are in the errors of an upgrade that stops.
	injectsClassic    = "injects the classic sidecars"
	changesIssuer     = "would change whose tokens agents accept"
	upgradeStepLink   = "docs/changelog.md#upgrade-from-classic"
	removedValuesLink = "docs/changelog.md#removed-values"
)

const proxySidecarValues = `
defaults:
  profile: proxy-sidecar
  auth: {issuer: ` + issuer + `}
  images: {redirectInit: registry.example/proxy-init:v0.6.1}
  proxy: {iptablesCmd: iptables-nft}
  overrides:
    - name: trial
      namespaces: [team1]
      profile: proxy-sidecar
      images: {authbridgeProxy: registry.example/authbridge-lite:v0.6.1}
      auth: {audience: trial}
`

// partialReasons are the override's audience, and the faults that every Pod of proxy-sidecar has.
var partialReasons = []string{"audience-shared", "dotted-paths-open", "keys-never-refreshed"}

func testUpgradeFromProxySidecar(t *testing.T, version string, helm testenv.Tool) {
	r := install(t, version, helm, proxySidecarValues)
	stored := r.storedData()
	configMaps := r.configMaps()
	released := r.runningPod()
	require.Equal(t, "proxy-sidecar", released.status.Profile)
	require.Equal(t, []string{"trial"}, released.status.Overrides)
	require.Contains(t, released.authBridgeConfig, issuer)

	// With any value on its command line, Helm forgets the release's own.
	require.ErrorContains(t, r.requireUpgradeStops("--set", "image.tag=new"), changesIssuer)

	stopped := r.requireUpgradeStops("--reset-then-reuse-values")
	require.ErrorContains(t, stopped, "redirectInit")
	require.ErrorContains(t, stopped, "iptablesCmd")
	require.ErrorContains(t, stopped, removedValuesLink)

	r.follow(upgradeSteps(t).saveValues)
	savedValues := filepath.Join(r.userDir, "mine.yaml")
	deleteFromFile(t, savedValues, "  images:\n    redirectInit: registry.example/proxy-init:v0.6.1\n")
	deleteFromFile(t, savedValues, "  proxy:\n    iptablesCmd: iptables-nft\n")
	require.NoError(t, r.upgrade("--reset-values", "--values", savedValues).Err)
	assert.Equal(t, released, r.replacePod(), "the released server serves until its replacement starts")
	r.replaceServer(currentTree())

	assert.Equal(t, stored, r.storedData())
	r.labelPod()
	workload := r.workloadStatus()
	assert.Equal(t, "proxy-sidecar", workload.Profile)
	assert.Equal(t, "partial", workload.Protection)
	assert.ElementsMatch(t, partialReasons, workload.Reasons)
	assert.Equal(t, 1, *workload.Outdated, "it has the earlier proxy-init")

	running := r.agentPod()
	restored, err := r.restore(running)
	require.NoError(t, err)
	assert.Equal(t, running.Spec, restored.Spec)

	r.follow(upgradeSteps(t).restart)

	restarted := r.runningPod()
	assertSameCallers(t, released, restarted)
	assert.Equal(t, released.status.Overrides, restarted.status.Overrides)
	assert.Equal(t, released.appEnv, restarted.appEnv)
	assert.Contains(t, restarted.images[0], "kagenti-webhook:", "proxy-init runs the chart's image")
	assert.Equal(t, released.images[1:], restarted.images[1:])
	workload = r.workloadStatus()
	assert.Equal(t, 0, *workload.Outdated)
	assert.ElementsMatch(t, partialReasons, workload.Reasons)

	r.mustRunHelm("rollback", releaseName, "1")
	r.replaceServer(releasedTree(t, version))

	assert.Equal(t, stored, r.storedData())
	assert.Equal(t, configMaps, r.configMaps())
	assert.Equal(t, released, r.replacePod())
}

// assertSameCallers checks that two Pods of proxy-sidecar accept the same tokens.
func assertSameCallers(t *testing.T, released, current injectedPod) {
	t.Helper()
	assert.Equal(t, "proxy-sidecar", current.status.Profile)
	assert.Equal(t, released.authBridgeConfig, current.authBridgeConfig)
	assert.Equal(t, released.proxyEnv, current.proxyEnv)
}

// testUpgradeFromNamespaceIssuer has an empty issuer, which in builtin means the cluster.
func testUpgradeFromNamespaceIssuer(t *testing.T, version string, helm testenv.Tool) {
	r := install(t, version, helm, "defaults: {profile: proxy-sidecar}")
	configMaps := r.configMaps()
	released := r.runningPod()
	require.Contains(t, released.authBridgeConfig, "${ISSUER}")

	require.ErrorContains(t, r.requireUpgradeStops("--reset-then-reuse-values", "--set", "defaults.profile="), changesIssuer)
	require.ErrorContains(t, r.requireUpgradeStops("--reuse-values"), "--reset-then-reuse-values")

	require.NoError(t, r.upgrade("--reset-then-reuse-values").Err)
	r.replaceServer(currentTree())
	assertSameCallers(t, released, r.replacePod())

	// Naming the profile is how a user accepts the change.
	require.NoError(t, r.upgrade("--reset-then-reuse-values", "--set", "defaults.profile=builtin").Err)
	r.replaceServer(currentTree())
	config := r.replacePod().builtinConfig(t)
	require.NotNil(t, config.Issuer.Cluster)
	assert.Equal(t, agentNamespace, config.Issuer.Cluster.Namespace)

	r.mustRunHelm("rollback", releaseName, "1")
	r.replaceServer(releasedTree(t, version))

	assert.Equal(t, configMaps, r.configMaps())
	assert.Equal(t, released, r.replacePod())
}

// trialValues have an issuer that only team2 uses. The agents of team1 run classic, which reads its namespace's.
const trialValues = `
defaults:
  auth: {issuer: ` + issuer + `}
  overrides:
    - {name: trial, namespaces: [team2], profile: proxy-sidecar}
`

func testUpgradeFromTrial(t *testing.T, version string, helm testenv.Tool) {
	r := install(t, version, helm, trialValues)
	released := r.runningPod()
	require.Contains(t, released.status.Sidecars, "envoy-proxy")

	stopped := r.requireUpgradeStops("--reset-then-reuse-values")
	require.ErrorContains(t, stopped, injectsClassic)
	require.ErrorContains(t, stopped, "defaults.profile")

	require.NoError(t, r.upgrade("--reset-then-reuse-values", "--set", "defaults.profile=builtin").Err)
	r.replaceServer(currentTree())
	assert.Equal(t, proxyconfig.Issuer{URL: issuer}, r.replacePod().builtinConfig(t).Issuer)

	r.mustRunHelm("rollback", releaseName, "1")
	r.replaceServer(releasedTree(t, version))
	assert.Equal(t, released, r.replacePod())
}

// removedValue is one that the changelog tells the user to delete from the saved values.
const removedValue = "featureGates:\n  combinedSidecar: false\n"

func testUpgradeFromClassic(t *testing.T, version string, helm testenv.Tool) {
	r := install(t, version, helm, removedValue)
	stored := r.storedData()
	configMaps := r.configMaps()
	released := r.runningPod()
	require.Contains(t, released.status.Sidecars, "envoy-proxy")

	stopped := r.requireUpgradeStops("--reset-then-reuse-values")
	require.ErrorContains(t, stopped, "combinedSidecar")
	require.ErrorContains(t, stopped, upgradeStepLink)

	steps := upgradeSteps(t)
	r.follow(steps.saveValues)
	savedValues := filepath.Join(r.userDir, "mine.yaml")
	deleteFromFile(t, savedValues, removedValue)

	// Valid values are not enough, as long as they have no issuer and no profile.
	stopped = r.requireUpgradeStops("--reset-values", "--values", savedValues)
	require.ErrorContains(t, stopped, injectsClassic)
	require.ErrorContains(t, stopped, upgradeStepLink)

	r.follow(steps.upgrade)
	r.replaceServer(currentTree())

	assert.Equal(t, stored, r.storedData())
	r.labelPod()
	workload := r.workloadStatus()
	assert.Equal(t, 1, *workload.Outdated)
	assert.Equal(t, "unknown", workload.Protection)
	assert.Equal(t, []string{"retired-sidecars"}, workload.Reasons)
	_, err := r.restore(r.agentPod())
	require.ErrorContains(t, err, "retired-sidecars")

	r.follow(steps.restart)

	restarted := r.runningPod()
	assert.Equal(t, []string{"proxy-init", "authbridge-proxy"}, restarted.status.Sidecars)
	config := restarted.builtinConfig(t)
	assert.Equal(t, proxyconfig.Issuer{URL: issuer}, config.Issuer)
	assert.Equal(t, []string{defaultAudience}, config.Audiences)
	assert.Equal(t, released.status.Addons, restarted.status.Addons)
	assert.Contains(t, restarted.appEnv, corev1.EnvVar{Name: "OTEL_TRACES_SAMPLER_ARG", Value: "0.25"},
		"the AgentRuntime still applies")
	assert.Contains(t, restarted.images, mirroredCollector)
	workload = r.workloadStatus()
	assert.Equal(t, 0, *workload.Outdated)
	assert.Equal(t, "builtin", workload.Profile)
	assert.Equal(t, "full", workload.Protection)

	r.follow(steps.rollBack)
	r.replaceServer(releasedTree(t, version))

	assert.Equal(t, stored, r.storedData())
	assert.Equal(t, configMaps, r.configMaps())
	assert.Equal(t, released, r.replacePod())
}

// classicSteps holds the commands of the changelog's section "Upgrade from classic".
type classicSteps struct {
	saveValues, upgrade, restart, rollBack string
}

func upgradeSteps(t *testing.T) classicSteps {
	t.Helper()
	page, err := manual.ReadPage(os.DirFS(testenv.Path()), "docs/changelog.md")
	require.NoError(t, err)

	var commands []string
	for _, block := range page.CodeBlocks("sh") {
		require.Equal(t, "Upgrade from classic", block.Heading, "no test runs this block")
		commands = append(commands, block.Code)
	}
	require.Len(t, commands, 4)
	return classicSteps{saveValues: commands[0], upgrade: commands[1], restart: commands[2], rollBack: commands[3]}
}

func deleteFromFile(t *testing.T, path, text string) {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(content), text)
	edited := strings.ReplaceAll(string(content), text, "")
	require.NoError(t, os.WriteFile(path, []byte(edited), 0o600))
}
