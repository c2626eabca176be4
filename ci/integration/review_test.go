package integration

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestARepositoryIsReviewedAsItsToolsWouldBuildIt(t *testing.T) {
	t.Parallel()
	cluster := offline(t)
	// Its paths start at its own top, and not at that of this checkout.
	repository := t.TempDir()
	require.NoError(t, os.CopyFS(repository, os.DirFS(testenv.Path("ci", "integration", "testdata", "repository"))))
	inRepository := func(script string) string { return shell(t, cluster, "cd "+repository+"\n"+script) }
	inRepository("git init --quiet")
	values := tempFile(t, `defaults: {auth: {issuer: "https://keycloak.example/realms/agents"}}`)

	// The webhook is installed in staging, so only the other overlay's agent is injected.
	want := inRepository(`(kubectl kustomize overlays/production; echo ---; kubectl kustomize overlays/staging) |
		helm kagenti preview - -o json --release-namespace staging -f ` + values)
	require.Equal(t, 1, strings.Count(want, `"name": "authbridge-proxy"`))
	require.Equal(t, 2, strings.Count(want, `"kind": "Pod"`))

	for _, release := range []string{"flux", "flux/helmrelease.yaml", "argocd/application.yaml"} {
		assert.JSONEq(t, want, inRepository("helm kagenti preview . -o json -f "+release), release)
	}
}

func TestTheExampleReleasesAreValid(t *testing.T) {
	t.Parallel()
	cluster := offline(t)
	for _, name := range []string{"flux-helmrelease.yaml", "argocd-application.yaml"} {
		release := testenv.Path("docs", "examples", name)
		findings, _ := kagenti(t, cluster, "validate", "-f", release)
		assert.Empty(t, findings)
		assert.Contains(t, shell(t, cluster, "helm kagenti images -f "+release), "registry.example/kagenti-webhook:")
	}
}
