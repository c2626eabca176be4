//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/manual"
	"github.com/kagenti/kagenti-webhook/ci/internal/peers"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// demoNamespaces are the namespaces that the pages create.
const demoNamespaces = "demo team1"

// TestTheTaskPages pastes the commands of the pages that need running Pods, and compares the output with the page.
func TestTheTaskPages(t *testing.T) {
	r := newRelease(t, testenv.Helm4, defaultName)
	existing := r.shell("kubectl get namespace --ignore-not-found " + demoNamespaces)
	require.Empty(t, existing, "the pages would delete this cluster's own namespaces")
	t.Cleanup(func() {
		r.shell("kubectl delete namespace --ignore-not-found " + demoNamespaces)
	})
	// The pages look at the whole cluster, where the namespaces of earlier tests may still be ending.
	r.shell("kubectl wait --for=delete pods -A -l kagenti.io/type --timeout=3m")

	// Two pages continue from the getting-started page, before that page cleans up.
	gettingStarted := pageCommands(t, manual.GettingStarted)
	cleanUp := slices.IndexFunc(gettingStarted, func(block manual.CodeBlock) bool {
		return block.Heading == "Clean up"
	})
	require.Positive(t, cleanUp)
	continued := slices.Concat(pageCommands(t, manual.Callers), pageCommands(t, manual.Rollout))
	blocks := slices.Insert(gettingStarted, cleanUp, continued...)

	r.paste(blocks, pageSubstitutes(), manual.BuildFunctions(testenv.Path())+r.installWithTestImage())
}

// testTheIssuerPage pastes the page's recipe for Keycloak. The release must have no issuer, and is left with none.
func (f *fixture) testTheIssuerPage(t *testing.T, keycloak peers.Keycloak) {
	r := f.release.in(t)
	team := &namespace{cluster: r.Cluster, t: t, name: peers.Namespace}
	t.Cleanup(func() {
		team.logIfFailed()
		r.shell("kubectl delete namespace --ignore-not-found " + team.name)
	})

	// The tests share the node's network, but not its DNS.
	hostsFile := r.writeTempFile(f.outside.serviceIP(keycloakName) + " " + f.outside.keycloakHost() + "\n")
	kcadm, err := peers.KcadmPreamble(t.TempDir(), hostsFile)
	require.NoError(t, err)

	r.paste(pageCommands(t, manual.Issuer), pageSubstitutes("https://keycloak.example.com", keycloak.URL), kcadm)
}

// paste runs each block in a new shell, after the preamble, and compares its output with the page.
func (r *release) paste(blocks []manual.CodeBlock, substitutes *strings.Replacer, preamble string) {
	r.t.Helper()
	require.NotEmpty(r.t, blocks)
	dir := writeWorkingCopy(r.t, substitutes)
	// This makes the output what a terminal would show.
	preamble += "exec 2>&1\n"
	for _, block := range blocks {
		block.Output = substitutes.Replace(block.Output)
		script := r.Shell(r.t.Context(), r.helm, preamble+substitutes.Replace(block.Code))
		script.Dir = dir
		output := testenv.Run(script)
		r.t.Logf("$ %s%s", block.Code, output.Stdout)
		require.NoError(r.t, block.Verify(output.Stdout, output.ExitCode), block.Heading)
	}
}

func pageCommands(t *testing.T, path string) []manual.CodeBlock {
	t.Helper()
	page, err := manual.ReadPage(os.DirFS(testenv.Path()), path)
	require.NoError(t, err)
	return page.CodeBlocks("sh")
}

// pageSubstitutes lists everything in the pages that the test cannot take as it is written.
// One page's own pairs of old and new text can be added.
func pageSubstitutes(ownPairs ...string) *strings.Replacer {
	pairs := []string{
		"registry.example/kagenti-webhook:0.3.1", testImage("kagenti-webhook-next"),
		"registry.example/kagenti-webhook", os.Getenv("E2E_IMAGES") + "/kagenti-webhook",
		// Unlike a reader, the test can call a Service before kube-proxy has seen its endpoint.
		"-- curl ", "-- curl --retry 5 --retry-connrefused ",
		// This Pod ignores SIGTERM, and would hold up the deletion of its namespace for 30 seconds.
		"kubectl run caller ", `kubectl run caller --overrides='{"spec":{"terminationGracePeriodSeconds":1}}' `,
	}
	pairs = append(pairs, ownPairs...)
	if os.Getenv("E2E_ON_NODE") == "" {
		return strings.NewReplacer(pairs...)
	}

	// The node can pull no image.
	pairs = append(pairs, "python:3.13-alpine", testImage("tools"), "curlimages/curl:8.11.1", testImage("tools"))
	return strings.NewReplacer(pairs...)
}

// writeWorkingCopy returns a directory with the chart, and with the pages' examples after the substitutions.
func writeWorkingCopy(t testing.TB, substitutes *strings.Replacer) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.Symlink(testenv.Path("chart"), filepath.Join(dir, "chart")))
	examples := filepath.Join(dir, "docs", "examples")
	require.NoError(t, os.MkdirAll(examples, 0o700))

	for _, name := range []string{"hello-agent.yaml", "agent-and-tool.yaml", "keycloak-agent-and-tool.yaml", "keycloak-realm.json"} {
		example, err := os.ReadFile(testenv.Path("docs", "examples", name))
		require.NoError(t, err)
		substituted := substitutes.Replace(string(example))
		require.NoError(t, os.WriteFile(filepath.Join(examples, name), []byte(substituted), 0o600))
	}
	return dir
}

// installWithTestImage returns a shell function that adds the test image's tag to the values of "helm install".
func (r *release) installWithTestImage() string {
	return fmt.Sprintf(`
helm() {
  case $1 in
    install) command helm "$@" -f %q ;;
    *) command helm "$@" ;;
  esac
}
`, r.writeTempFile(imageValues()))
}
