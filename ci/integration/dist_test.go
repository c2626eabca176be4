package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// useReleaseFilesScript installs the plugin from its archive, and uses it and Helm on the packaged chart.
const useReleaseFilesScript = `
mkdir -p "$(helm env HELM_PLUGINS)"
tar -xzf helm-kagenti-*.tar.gz -C "$(helm env HELM_PLUGINS)"
helm kagenti version
helm kagenti validate --chart kagenti-webhook-*.tgz
helm template kagenti-webhook kagenti-webhook-*.tgz --kube-version 1.34.0 --set metrics.dashboard.enabled=true
tar -tzf kagenti-webhook-*.tgz
`

// The test builds for this machine only, since each other platform is a cold build of several minutes.
func TestAReleaseInstallsOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cluster := offline(t)
	version := strings.TrimSpace(cluster.Run(t.Context(), testenv.Helm4, "kagenti", "version").Stdout)
	image := "registry.example/webhook:" + version

	shell(t, cluster, fmt.Sprintf(`
go run ../dist -out %[1]s -repository registry.example/webhook -plugin %[2]s/%[3]s -image linux/%[3]s
cd %[1]s
shasum -a 256 -c checksums.txt
`, dir, runtime.GOOS, runtime.GOARCH))

	imageIndex := shell(t, cluster, "tar -xOf "+dir+"/*-image.tar index.json")
	assert.Contains(t, imageIndex, image)

	t.Run("each program has an SBOM of its own modules", func(t *testing.T) {
		pluginFile := fmt.Sprintf("%s/helm-kagenti-%s-%s-%s.cdx.json", dir, version, runtime.GOOS, runtime.GOARCH)
		plugin := modulesInSBOM(t, pluginFile)
		assert.Subset(t, plugin, []string{"std", "k8s.io/client-go", "helm.sh/helm/v3"})

		serverFile := fmt.Sprintf("%s/kagenti-webhook-%s-linux-%s.cdx.json", dir, version, runtime.GOARCH)
		server := modulesInSBOM(t, serverFile)
		assert.Subset(t, server, []string{"std", "k8s.io/client-go"})
		assert.NotContains(t, server, "helm.sh/helm/v3")

		proxyFile := fmt.Sprintf("%s/kagenti-proxy-%s-linux-%s.cdx.json", dir, version, runtime.GOARCH)
		proxy := modulesInSBOM(t, proxyFile)
		assert.Subset(t, proxy, []string{"std", "github.com/go-jose/go-jose/v4"})
		assert.NotContains(t, proxy, "k8s.io/client-go")
	})

	for _, helm := range supportedHelmVersions {
		t.Run(helm.Bundle, func(t *testing.T) {
			withoutPlugin := testenv.Offline(t.TempDir())
			script := withoutPlugin.Shell(t.Context(), helm, useReleaseFilesScript)
			script.Dir = dir

			output := testenv.Run(script)

			require.NoError(t, output.Err)
			firstLine, _, _ := strings.Cut(output.Stdout, "\n")
			assert.Equal(t, version, firstLine)
			assert.Contains(t, output.Stdout, `image: "`+image+`"`)
			assert.Contains(t, output.Stdout, "chartImage: "+image)
			assert.Contains(t, output.Stdout, "kagenti-webhook/README.md")
		})
	}

	t.Run("Helm 4 installs the plugin's archive", func(t *testing.T) {
		archive := fmt.Sprintf("%s/kagenti-%s-%s-%s.tgz", dir, version, runtime.GOOS, runtime.GOARCH)
		printed := shell(t, testenv.Offline(t.TempDir()), `
helm plugin install --verify=false `+archive+` >&2
helm kagenti version
helm __complete kagenti doc
helm plugin uninstall kagenti >&2
`)
		assert.Contains(t, printed, version+"\ndoctor")
	})
}

// modulesInSBOM returns the names of the components in a CycloneDX file.
func modulesInSBOM(t *testing.T, file string) []string {
	t.Helper()
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	var sbom struct{ Components []struct{ Name string } }
	require.NoError(t, json.Unmarshal(content, &sbom))

	var names []string
	for _, component := range sbom.Components {
		names = append(names, component.Name)
	}
	return names
}
