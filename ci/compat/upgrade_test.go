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
)

func TestAReleaseUpgradesAndRollsBack(t *testing.T) {
	t.Run("0.1.0 with Helm 3", func(t *testing.T) {
		testUpgradeFromClassic(t, "0.1.0", testenv.Helm3)
	})
	t.Run("0.2.0 classic with Helm 4", func(t *testing.T) {
		testUpgradeFromClassic(t, "0.2.0", testenv.Helm4)
	})
	t.Run("0.2.0 proxy-sidecar with Helm 4", func(t *testing.T) {
		testUpgradeFromProxySidecar(t, "0.2.0", testenv.Helm4)
	})
}

const proxySidecarValues = `
defaults:
  profile: proxy-sidecar
  auth: {issuer: https://keycloak.example/realms/agents}
  overrides:
    - name: trial
      namespaces: [team1]
      profile: proxy-sidecar
      images: {authbridgeProxy: registry.example/authbridge-lite:v0.6.1}
      auth: {audience: trial}
`

func testUpgradeFromProxySidecar(t *testing.T, version string, helm testenv.Tool) {
	r := install(t, version, helm, proxySidecarValues)
	stored := r.storedData()
	configMaps := r.configMaps()
	released := r.runningPod()
	require.Equal(t, "proxy-sidecar", released.status.Profile)
	require.Equal(t, []string{"trial"}, released.status.Overrides)

	require.NoError(t, r.upgrade("--reset-then-reuse-values").Err)
	assert.Equal(t, released, r.replacePod(), "the released server serves until its replacement starts")
	r.replaceServer(currentTree())

	assert.Equal(t, stored, r.storedData())
	workload := r.workloadStatus()
	assert.Equal(t, "proxy-sidecar", workload.Profile)
	assert.Equal(t, "full", workload.Protection)
	assert.Equal(t, 0, *workload.Outdated)
	assert.Equal(t, released, r.replacePod())

	r.mustRunHelm("rollback", releaseName, "1")
	r.replaceServer(releasedTree(t, version))

	assert.Equal(t, stored, r.storedData())
	assert.Equal(t, configMaps, r.configMaps())
	assert.Equal(t, released, r.replacePod())
}

const (
	upgradeStepLink = "docs/changelog.md#upgrade-from-classic"
	// removedValue is one that the changelog tells the user to delete from the saved values.
	removedValue = "featureGates:\n  combinedSidecar: false\n"
)

func testUpgradeFromClassic(t *testing.T, version string, helm testenv.Tool) {
	r := install(t, version, helm, removedValue)
	stored := r.storedData()
	configMaps := r.configMaps()
	released := r.runningPod()
	require.Contains(t, released.status.Sidecars, "envoy-proxy")

	history := r.mustRunHelm("history", releaseName)
	stopped := r.upgrade("--reset-then-reuse-values").Err
	require.ErrorContains(t, stopped, "combinedSidecar")
	require.ErrorContains(t, stopped, upgradeStepLink)

	steps := upgradeSteps(t)
	r.follow(steps.saveValues)
	savedValues := filepath.Join(r.userDir, "mine.yaml")
	deleteFromFile(t, savedValues, removedValue)

	// Valid values are not enough, as long as they have no issuer and no profile.
	stopped = r.upgrade("--reset-values", "--values", savedValues).Err
	require.ErrorContains(t, stopped, "injects the classic sidecars")
	require.ErrorContains(t, stopped, upgradeStepLink)
	assert.Equal(t, history, r.mustRunHelm("history", releaseName))
	assert.Equal(t, configMaps, r.configMaps())

	r.follow(steps.upgrade)
	r.replaceServer(currentTree())

	assert.Equal(t, stored, r.storedData())
	workload := r.workloadStatus()
	assert.Equal(t, 1, *workload.Outdated)
	assert.Equal(t, "unknown", workload.Protection)
	assert.Equal(t, []string{"retired-sidecars"}, workload.Reasons)

	r.follow(steps.restart)

	restarted := r.runningPod()
	assert.Equal(t, []string{"proxy-init", "authbridge-proxy"}, restarted.status.Sidecars)
	assert.Equal(t, released.status.Addons, restarted.status.Addons)
	assert.Contains(t, restarted.appEnv, corev1.EnvVar{Name: "OTEL_TRACES_SAMPLER_ARG", Value: "0.25"},
		"the AgentRuntime still applies")
	assert.Contains(t, restarted.images, mirroredCollector)
	workload = r.workloadStatus()
	assert.Equal(t, 0, *workload.Outdated)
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
	edited := strings.ReplaceAll(string(content), text, "")
	require.NoError(t, os.WriteFile(path, []byte(edited), 0o600))
}
