package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// offlineRelease stands in for curl. It serves an archive laid out like Helm's, and the sum in $SUM or the true one.
const offlineRelease = `#!/bin/sh
cd "$(dirname "$0")"
for url; do :; done
[ -e helm.tar ] || { mkdir platform && echo fetched >platform/helm && tar -cf helm.tar platform; }
case $url in
  *.sha256sum) echo "${SUM:-$({ sha256sum helm.tar || shasum -a 256 helm.tar; } 2>/dev/null | cut -d' ' -f1)}  $(basename "$url" .sha256sum)" ;;
  *) cp helm.tar "$5" ;;
esac
`

func TestWithoutCondaToolsComeFromVerifiedArchives(t *testing.T) {
	t.Parallel()
	path, tools := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(path, "curl"), []byte(offlineRelease), 0o700))
	for _, program := range []string{"bash", "dirname", "basename", "uname", "tr", "awk", "cut", "tar", "mkdir", "mv", "cp", "rm", "touch", "sha256sum", "shasum"} {
		if found, err := exec.LookPath(program); err == nil {
			require.NoError(t, os.Symlink(found, filepath.Join(path, program)))
		}
	}
	fetch := func(sum string) testenv.Output {
		cmd := exec.Command(testenv.Path("ci", "tools.sh"), "helm3")
		cmd.Env = []string{"PATH=" + path, "TOOLS_DIR=" + tools, "SUM=" + sum}
		return testenv.Run(cmd)
	}
	program := filepath.Join(tools, "helm3-3.19.0", "bin", "helm")
	require.ErrorContains(t, fetch("0000").Err, "expected 0000")
	assert.NoFileExists(t, program)
	require.NoError(t, fetch("").Err)
	assert.FileExists(t, program)
}
