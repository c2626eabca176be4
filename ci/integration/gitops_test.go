package integration

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestTheGitOpsExamplesRender(t *testing.T) {
	t.Parallel()
	var application struct {
		Spec struct {
			Source struct {
				Helm struct{ ValuesObject json.RawMessage }
			}
		}
	}
	var helmRelease struct {
		Spec struct{ Values json.RawMessage }
	}
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, "docs", "examples", "argocd-application.yaml")), &application))
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, "docs", "examples", "flux-helmrelease.yaml")), &helmRelease))
	for _, values := range []json.RawMessage{application.Spec.Source.Helm.ValuesObject, helmRelease.Spec.Values} {
		output := render(t, testenv.Helm3, string(values))
		require.NoError(t, output.Err)
		assert.Contains(t, output.Stdout, "registry.example/kagenti-webhook:")
	}
}

func TestTheReviewScriptRuns(t *testing.T) {
	t.Parallel()
	c, folder := offline(t), t.TempDir()
	shell(t, c, "cd "+folder+"; mkdir agents; cp "+testenv.Path("docs", "examples", "weather-agent.yaml")+" agents; ln -s "+testenv.Path("chart")+` chart
		echo '{}' >values.yaml; git init -q; git add values.yaml; git -c user.name=test -c user.email=test@example.com commit -qm test
		echo 'defaults: {nativeSidecars: false}' >values.yaml`)
	review := "cd " + folder + "; BASE=HEAD bash " + testenv.Path("docs", "examples", "review.sh")
	assert.Contains(t, shell(t, c, review+"; cat comment.md"), "| Deployment default/weather-agent | injected; needs a restart |")
	assert.Error(t, testenv.Run(c.Shell(t.Context(), testenv.Helm4, "echo 'replicas: 1' >"+folder+"/values.yaml; "+review)).Err)
}
