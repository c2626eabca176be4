package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestPluginInstallsEachWayOnBothHelms(t *testing.T) {
	t.Parallel()
	// A repository of the working tree, so that uncommitted changes are what is tested.
	repository := t.TempDir() + "/kagenti-webhook"
	shell(t, testenv.Offline(t.TempDir()), fmt.Sprintf(`mkdir %q; cd %q; cp -R chart crds server plugin go.mod go.sum plugin.yaml %[1]q; cd %[1]q
		git init -q; git add .; git -c user.name=test -c user.email=test@example.com commit -qm test`, repository, testenv.Path()))

	for helm, verify := range map[testenv.Tool]string{testenv.Helm3: "", testenv.Helm4: "--verify=false"} {
		c := testenv.Offline(t.TempDir() + "/with space")
		for _, install := range []string{"helm plugin install " + verify + " file://" + repository, "make -C " + testenv.Path() + " install-plugin"} {
			output := testenv.Run(c.Shell(t.Context(), helm, "cd /; "+install+" >&2; helm kagenti validate; helm __complete kagenti doc; helm __complete kagenti audit -o sa"))
			require.NoError(t, output.Err)
			assert.Regexp(t, `(?s)0 errors, 0 warnings.*\ndoctor.*\nsarif\n`, output.Stdout)
		}
	}
}

func TestPluginHasTheChartsVersion(t *testing.T) {
	t.Parallel()
	version := offline(t).Run(t.Context(), testenv.Helm4, "kagenti", "version").Stdout
	assert.Contains(t, readFile(t, "chart", "Chart.yaml"), "\nversion: "+version)
	assert.Contains(t, readFile(t, "plugin.yaml"), "\nversion: "+version)
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	c, unreachable := offline(t), "--kube-apiserver=https://"+testenv.FreeAddress()+" --kube-token=x"
	for line, want := range map[string]int{
		"validate --set replicaCount=1":                                           0,
		"validate --set replicaCount=1 --fail-on warning":                         1,
		"validate --set replicaCount=1 --fail-on warning --ignore single-replica": 0,
		"validate --set nonsense=1 --fail-on never":                               0,
		"validate --qps 5 --burst-limit 9 -nteam --debug=true":                    0,
		"validate --ignore single-replicas":                                       2,
		"validate -o xml":                                                         2,
		"validate -f absent.yaml":                                                 2,
		"validate values.yaml":                                                    2,
		"nonsense":                                                                2,
		"certs":                                                                   2,
		"doctor --kube-context absent":                                            2,
		"doctor " + unreachable:                                                   2,
	} {
		for _, helm := range []testenv.Tool{testenv.Helm3, testenv.Helm4} {
			output := c.Run(t.Context(), helm, append([]string{"kagenti"}, strings.Fields(line)...)...)
			assert.Equal(t, want, output.ExitCode, "%s: %s", line, output.Stderr)
		}
	}
	output := c.Run(t.Context(), testenv.Helm4, append([]string{"kagenti", "audit"}, strings.Fields(unreachable)...)...)
	assert.Regexp(t, `^error: cannot reach the cluster at https://127.0.0.1:\d+: .*refused.*\nError: plugin`, output.Stderr)
	assert.Empty(t, output.Stdout)
}

func TestOutputHoldsNoControlCharacters(t *testing.T) {
	t.Parallel()
	c, file := offline(t), tempFile(t, configuration("Mutating", "a", `clientConfig: {service: {name: "\e[2J\u009b\u202e", namespace: x}}, `+rules("", "pods")))
	for _, format := range []string{"text", "json", "sarif"} {
		output := c.Run(t.Context(), testenv.Helm4, "kagenti", "audit", file, "-o", format).Stdout
		assert.Contains(t, output, "[2J", format)
		assert.False(t, strings.ContainsAny(output, "\x1b\u009b\u202e"), format)
	}
}

func TestSARIFPointsAtTheLine(t *testing.T) {
	t.Parallel()
	file := tempFile(t, "logLevel: info\nreplicaCount: 1\n")
	var log struct {
		Version string
		Runs    []struct {
			Results []struct {
				RuleID, Level string
				Locations     []struct {
					PhysicalLocation struct {
						ArtifactLocation struct{ URI string }
						Region           struct{ StartLine int }
					}
				}
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(offline(t).Run(t.Context(), testenv.Helm4, "kagenti", "validate", "-f", file, "-o", "sarif").Stdout), &log))
	assert.Equal(t, "{2.1.0 [{[{single-replica warning [{{{"+file+"} {2}}}]}]}]}", fmt.Sprint(log))
}
