package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/manual"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const (
	// laterVersion is the appVersion of a release that comes after this one.
	laterVersion = "99.0.0"
	// laterImage is what the manual's commands must deploy with the chart of that release.
	laterImage = "registry.example/kagenti-webhook:" + laterVersion
)

func TestUpgradesAfterTheMigration(t *testing.T) {
	for _, helm := range supportedHelmVersions {
		t.Run(helm.Bundle, func(t *testing.T) {
			t.Parallel()
			r := newMigratedReader(t, helm)
			r.subtest("adopt a new default", r.testAdoptingANewDefault)
			r.subtest("to a later version", r.testUpgradeToALaterVersion)
		})
	}
}

// Helm reuses the migration's values in each later upgrade. They must not keep the server at an old version.
func (r reader) testUpgradeToALaterVersion(t *testing.T) {
	r.dir = t.TempDir()
	writeLaterChart(t, filepath.Join(r.dir, "chart"))
	for _, block := range commandsByHeading(t, manual.Install)[upgradeHeading] {
		block.Code = manual.BuildFunctions(testenv.Path()) + block.Code
		r.paste(block)
	}
	assert.Equal(t, laterImage, r.deployedImage())
}

func (r reader) testAdoptingANewDefault(t *testing.T) {
	webhooks := func() string {
		return r.kubectl("get", "mutatingwebhookconfiguration", r.name, "-o", "jsonpath={.webhooks}")
	}
	require.Contains(t, webhooks(), "kagenti-enabled")

	r.paste(commandsByHeading(t, manual.Install)[everyNamespaceHeading]...)

	assert.NotContains(t, webhooks(), "kagenti-enabled")
}

// newMigratedReader returns a user who had the earlier chart with an image tag, and has followed the migration.
func newMigratedReader(t *testing.T, helm testenv.Tool) reader {
	t.Helper()
	r := reader{release: newRelease(t, ownPlane(t)), dir: t.TempDir()}
	r.helm = helm
	require.NoError(t, manual.LinkCheckout(testenv.Path(), r.dir))
	r.installEarlierChart("image: {tag: 0.1.0}")
	// The manual's commands wait for the server's Pods.
	stop, err := r.PretendPodsAreReady(t.Context(), r.namespace)
	require.NoError(t, err)
	t.Cleanup(stop)
	r.paste(commandsByHeading(t, manual.Install)[migrationHeading]...)
	return r
}

// installEarlierChart installs the earlier chart in the namespace that the manual's commands name.
func (r *release) installEarlierChart(values string) {
	r.t.Helper()
	// The chart renders that Namespace, but Helm needs it first, to store the release.
	r.kubectl("create", "namespace", r.namespace)
	output := r.Run(r.t.Context(), r.helm, "install", r.name, "testdata/earlier-chart",
		"--namespace", r.namespace, "--take-ownership",
		"--values", tempFile(r.t, r.baseValues()),
		"--values", tempFile(r.t, values),
	)
	require.NoError(r.t, output.Err)
}

// deployedImage returns the image of the server's Deployment.
func (r *release) deployedImage() string {
	r.t.Helper()
	const image = "jsonpath={.spec.template.spec.containers[0].image}"
	return r.kubectl("get", "deployment", r.name, "-n", r.namespace, "-o", image)
}

// writeLaterChart copies our chart to dir, with laterVersion as its appVersion.
func writeLaterChart(t *testing.T, dir string) {
	t.Helper()
	require.NoError(t, os.CopyFS(dir, os.DirFS(testenv.Path("chart"))))
	appVersionLine := regexp.MustCompile(`(?m)^appVersion: .*$`)
	metadata := appVersionLine.ReplaceAllString(readFile(t, "chart", "Chart.yaml"), "appVersion: "+laterVersion)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte(metadata), 0o600))
}

// The install page's two files must upgrade a parent of the earlier chart, and a rollback must undo that.
func TestTheMigrationOfASubchartAndItsRollback(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	helm := func(args ...string) {
		t.Helper()
		require.NoError(t, r.Run(t.Context(), r.helm, args...).Err)
	}
	configurations := func() string {
		return r.kubectl("get", "mutatingwebhookconfigurations", "-o", "jsonpath={.items[*].metadata.name}")
	}

	earlierParent := parentChart(t, "platform", "testdata/earlier-chart", "kagenti-webhook-chart", "")
	helm("install", "platform", earlierParent)
	earlierConfiguration := configurations()

	parent := writeMigratedParent(t)
	helm("dependency", "update", parent)
	helm("upgrade", "platform", parent)
	assert.Equal(t, "kagenti-webhook", configurations())
	assert.Equal(t, laterImage, r.deployedImage(), "the image must follow the dependency's version")

	helm("rollback", "platform")
	assert.Equal(t, earlierConfiguration, configurations())
	assert.Equal(t, "Active", r.kubectl("get", "namespace", r.namespace, "-o", "jsonpath={.status.phase}"))
	r.kubectl("get", "crd", crdName)
}

// writeMigratedParent writes a chart from the files in the install page, beside a later release of ours.
func writeMigratedParent(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	writeLaterChart(t, filepath.Join(dir, "kagenti-webhook", "chart"))
	parent := filepath.Join(dir, "platform")
	require.NoError(t, os.Mkdir(parent, 0o700))

	page := readPage(t, manual.Install)
	beginnings := map[string]string{"Chart.yaml": "apiVersion: v2\nname: platform\nversion: 2.0.0\n", "values.yaml": ""}
	for name, beginning := range beginnings {
		blocks := page.CodeBlocks(`yaml title="` + name + `"`)
		require.Len(t, blocks, 1)
		require.NoError(t, os.WriteFile(filepath.Join(parent, name), []byte(beginning+blocks[0].Code), 0o600))
	}
	return parent
}
