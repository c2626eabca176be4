package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestTheGitOpsExamplesRender(t *testing.T) {
	t.Parallel()
	tests := []struct {
		file        string
		valuesField []string
	}{
		{file: "argocd-application.yaml", valuesField: []string{"spec", "source", "helm", "valuesObject"}},
		{file: "flux-helmrelease.yaml", valuesField: []string{"spec", "values"}},
	}
	for _, test := range tests {
		t.Run(test.file, func(t *testing.T) {
			example := readFile(t, "docs", "examples", test.file)
			var object map[string]any
			require.NoError(t, yaml.Unmarshal([]byte(example), &object))
			values, _, err := unstructured.NestedMap(object, test.valuesField...)
			require.NoError(t, err)

			output := render(t, testenv.Helm3, string(toJSON(t, values)))

			require.NoError(t, output.Err)
			assert.Contains(t, output.Stdout, "registry.example/kagenti-webhook:")
			assert.Contains(t, output.Stdout, "issuer: https://")
		})
	}
}

// review.sh compares a repository's values.yaml with the committed one, as a pull request's check would.
func TestTheReviewScriptRuns(t *testing.T) {
	t.Parallel()
	cluster := offline(t)
	repository := t.TempDir()
	shell(t, cluster, fmt.Sprintf(`
cd %s
mkdir agents
cp %s agents
ln -s %s chart
echo '{}' >values.yaml
git init -q
git add values.yaml agents
git -c user.name=test -c user.email=test@example.com commit -qm test
`, repository, testenv.Path("docs", "examples", "weather-agent.yaml"), testenv.Path("chart")))

	reviewValues := func(t *testing.T, values string) testenv.Output {
		return testenv.Run(cluster.Shell(t.Context(), testenv.Helm4, fmt.Sprintf(`
cd %s
echo '%s' >values.yaml
BASE=HEAD bash %s
`, repository, values, testenv.Path("docs", "examples", "review.sh"))))
	}

	t.Run("a valid change gets a comment", func(t *testing.T) {
		output := reviewValues(t, "defaults: {nativeSidecars: false}")
		require.NoError(t, output.Err)
		comment := shell(t, cluster, "cat "+repository+"/comment.md")
		assert.Contains(t, comment, "`native sidecar` → `ordinary container`")
		assert.Contains(t, comment, "This reaches **1 workload**: `Deployment default/weather-agent`.")
	})
	t.Run("a loss of protection fails", func(t *testing.T) {
		require.Error(t, reviewValues(t, "featureGates: {globalEnabled: false}").Err)
		assert.Contains(t, shell(t, cluster, "cat "+repository+"/comment.md"), "protection-reduced")
	})
	t.Run("an unknown key fails", func(t *testing.T) {
		output := reviewValues(t, "replicas: 1")
		assert.Error(t, output.Err)
	})
}
