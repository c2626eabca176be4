// Package ci tests the scripts in this directory.
package ci

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fakeCurl serves an archive that is laid out like Helm's. As its checksum it serves $SUM, or the true one
// when that is empty.
const fakeCurl = `#!/bin/sh
cd "$(dirname "$0")"

# The URL is the last argument, and the output file is the fifth.
for url; do :; done
output=$5

if [ ! -e helm.tar ]; then
  mkdir platform
  echo fetched >platform/helm
  tar -cf helm.tar platform
fi

case $url in
  *.sha256sum)
    true_sum=$({ sha256sum helm.tar || shasum -a 256 helm.tar; } 2>/dev/null | cut -d' ' -f1)
    echo "${SUM:-$true_sum}  $(basename "$url" .sha256sum)"
    ;;
  *)
    cp helm.tar "$output"
    ;;
esac
`

// pathWithFakeCurl returns a PATH that has the programs that tools.sh needs, but no conda and no real curl.
func pathWithFakeCurl(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "curl"), []byte(fakeCurl), 0o700))

	programs := []string{
		"awk", "basename", "bash", "cp", "cut", "dirname", "mkdir", "mv", "rm",
		"sha256sum", "shasum", "tar", "touch", "tr", "uname",
	}
	for _, program := range programs {
		found, err := exec.LookPath(program)
		if err != nil {
			continue // A machine may have only one of sha256sum and shasum.
		}
		require.NoError(t, os.Symlink(found, filepath.Join(dir, program)))
	}
	return dir
}

func TestWithoutCondaToolsComeFromVerifiedArchives(t *testing.T) {
	// Looking at the script also tells Go's test cache that the result depends on it.
	require.FileExists(t, "tools.sh")

	path := pathWithFakeCurl(t)
	toolsDir := t.TempDir()
	helm := filepath.Join(toolsDir, "helm3-3.19.0", "bin", "helm")
	fetchHelm := func(publishedSum string) (string, error) {
		cmd := exec.Command("./tools.sh", "helm3")
		cmd.Env = []string{"PATH=" + path, "TOOLS_DIR=" + toolsDir, "SUM=" + publishedSum}
		output, err := cmd.CombinedOutput()
		return string(output), err
	}

	// An archive with the wrong checksum is not unpacked.
	output, err := fetchHelm("0000")
	require.Error(t, err)
	require.Contains(t, output, "expected 0000")
	assert.NoFileExists(t, helm)

	// The failed attempt does not get in the way of the next.
	output, err = fetchHelm("")
	require.NoError(t, err, output)
	assert.FileExists(t, helm)
}

// fakeMaven delivers a file that is not Keycloak's archive.
const fakeMaven = `#!/bin/sh
for arg; do
  case $arg in -DoutputDirectory=*) dir=${arg#*=} ;; esac
done
mkdir -p "$dir"
echo other >"$dir/keycloak-quarkus-dist-26.7.3.tar.gz"
`

func TestKeycloakNeedsCondaAndItsPinnedChecksum(t *testing.T) {
	require.FileExists(t, "tools.sh")

	path := pathWithFakeCurl(t)
	failedFetch := func() string {
		cmd := exec.Command("./tools.sh", "keycloak")
		cmd.Env = []string{"PATH=" + path, "TOOLS_DIR=" + t.TempDir()}
		output, err := cmd.CombinedOutput()
		require.Error(t, err)
		return string(output)
	}
	assert.Contains(t, failedFetch(), "install micromamba")

	require.NoError(t, os.WriteFile(filepath.Join(path, "micromamba"), []byte("#!/bin/sh\n"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(path, "mvn"), []byte(fakeMaven), 0o700))
	assert.Contains(t, failedFetch(), "keycloak-quarkus-dist:26.7.3:tar.gz has SHA-256")
}
