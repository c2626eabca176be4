package integration

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// It builds for this machine only, since each other platform is a cold build of several minutes.
func TestAReleaseInstallsOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	folder, c := t.TempDir(), offline(t)
	version := strings.TrimSpace(c.Run(t.Context(), testenv.Helm4, "kagenti", "version").Stdout)
	shell(t, c, fmt.Sprintf("go run ../dist -out %s -repository registry.example/webhook -plugin %s/%s -image linux/%[3]s; cd %[1]s; shasum -a 256 -c checksums.txt", folder, runtime.GOOS, runtime.GOARCH))
	assert.Contains(t, shell(t, c, "tar -xOf "+folder+"/*-image.tar index.json"), "registry.example/webhook:"+version)

	for _, helm := range []testenv.Tool{testenv.Helm3, testenv.Helm4} {
		output := testenv.Run(testenv.Offline(t.TempDir()).Shell(t.Context(), helm, "cd "+folder+`
			mkdir -p "$(helm env HELM_PLUGINS)"; tar -xzf helm-kagenti-*.tar.gz -C "$(helm env HELM_PLUGINS)"
			helm kagenti version; helm kagenti validate --chart kagenti-webhook-*.tgz
			helm template kagenti-webhook kagenti-webhook-*.tgz --kube-version 1.34.0 --set metrics.dashboard.enabled=true; tar -tzf kagenti-webhook-*.tgz`))
		require.NoError(t, output.Err)
		assert.True(t, strings.HasPrefix(output.Stdout, version+"\n"))
		assert.Contains(t, output.Stdout, `image: "registry.example/webhook:`+version+`"`)
		assert.NotContains(t, output.Stdout, "embed.go")
	}
}
