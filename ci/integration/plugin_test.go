package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// pluginRepository commits the plugin's sources to a new Git repository, and returns its path.
// They come from the working tree, so that uncommitted changes are tested too.
func pluginRepository(t *testing.T) string {
	t.Helper()
	repository := filepath.Join(t.TempDir(), "kagenti-webhook")
	script := fmt.Sprintf(`
		mkdir %[1]q
		cd %[2]q
		cp -R chart crds docs server plugin go.mod go.sum plugin.yaml %[1]q
		cd %[1]q
		git init -q
		git add .
		git -c user.name=test -c user.email=test@example.com commit -qm test`,
		repository, testenv.Path())
	shell(t, testenv.Offline(t.TempDir()), script)
	return repository
}

func TestPluginInstallsEachWayOnBothHelms(t *testing.T) {
	t.Parallel()
	repositoryURL := "file://" + pluginRepository(t)
	installWithMake := "make -C " + testenv.Path() + " install-plugin"

	// Go compiles a copy of the sources again unless it has the same path, so each Helm in turn gets this home.
	home := filepath.Join(t.TempDir(), "with space")

	tests := []struct {
		name           string
		helm           testenv.Tool
		installFromGit string
	}{
		{name: "Helm 3", helm: testenv.Helm3, installFromGit: "helm plugin install " + repositoryURL},
		{name: "Helm 4", helm: testenv.Helm4, installFromGit: "helm plugin install --verify=false " + repositoryURL},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			// Both installs use one Helm home, so the second also has to replace the first.
			require.NoError(t, os.RemoveAll(home))
			client := testenv.Offline(home)
			for _, installCommand := range []string{test.installFromGit, installWithMake} {
				script := `cd /
					` + installCommand + ` >&2
					helm kagenti validate
					helm __complete kagenti doc
					helm __complete kagenti audit -o sa`
				output := testenv.Run(client.Shell(t.Context(), test.helm, script))
				require.NoError(t, output.Err)
				assert.Regexp(t, `(?s)0 errors, 0 warnings.*\ndoctor.*\nsarif\n`, output.Stdout)
			}
		})
	}
}

// Helm parses its global flags itself, and hands them to a plugin as arguments or as environment variables.
// The exit code of each kind of failure is tested in plugin/internal/cmd.
func TestHelmPassesOnFlagsAndExitCodes(t *testing.T) {
	t.Parallel()
	client := offline(t)
	notKubernetes := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(notKubernetes.Close)

	helms := map[string]testenv.Tool{"Helm 3": testenv.Helm3, "Helm 4": testenv.Helm4}
	tests := []struct {
		name         string
		args         string
		wantExitCode int
		// wantStdout and wantStderr are regular expressions.
		wantStdout string
		wantStderr string
	}{
		{
			name:       "global flags",
			args:       "validate --qps 5 --burst-limit 9 -nteam --debug=true",
			wantStdout: "0 errors, 0 warnings",
		},
		{
			name:         "findings",
			args:         "validate --set replicaCount=1 --fail-on warning",
			wantExitCode: 1,
			wantStdout:   "single-replica",
		},
		{
			name:         "a cluster that cannot be read",
			args:         "audit --kube-token=x --kube-apiserver=" + notKubernetes.URL,
			wantExitCode: 2,
			wantStdout:   "^$",
			wantStderr:   "^error: cannot reach the cluster at " + notKubernetes.URL + ": .*\nError: plugin",
		},
	}
	for helmName, helm := range helms {
		for _, test := range tests {
			t.Run(helmName+"/"+test.name, func(t *testing.T) {
				output := client.Run(t.Context(), helm, strings.Fields("kagenti "+test.args)...)
				assert.Equal(t, test.wantExitCode, output.ExitCode, output.Stderr)
				assert.Regexp(t, test.wantStdout, output.Stdout)
				assert.Regexp(t, test.wantStderr, output.Stderr)
			})
		}
	}
}
