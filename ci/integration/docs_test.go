package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/manual"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// manualExample is a code block of the manual, with a name for its subtest.
type manualExample struct {
	manual.CodeBlock
	name string
}

// manualExamples returns the manual's code blocks in one language.
// It leaves out the commands of the task pages, which have tests that run them for real.
func manualExamples(t *testing.T, language string) []manualExample {
	t.Helper()
	pages, err := manual.Pages(os.DirFS(testenv.Path()))
	require.NoError(t, err)

	var examples []manualExample
	for _, page := range pages {
		if language == "sh" && slices.Contains(manual.TaskPages, page.Path) {
			continue
		}
		for i, block := range page.CodeBlocks(language) {
			name := fmt.Sprintf("%s block %d", filepath.Base(page.Path), i+1)
			examples = append(examples, manualExample{CodeBlock: block, name: name})
		}
	}
	return examples
}

func TestTheValuesInTheManualAreValid(t *testing.T) {
	t.Parallel()
	cluster := offline(t)
	examples := manualExamples(t, "yaml")
	assert.Greater(t, len(examples), 5)

	for _, example := range examples {
		t.Run(example.name, func(t *testing.T) {
			require.NoError(t, render(t, testenv.Helm3, example.Code).Err)
			findings, _ := kagenti(t, cluster, "validate", "-f", tempFile(t, example.Code))
			assert.Empty(t, findings)
		})
	}
}

// dryRunShellFunctions turn each command that would change the cluster into a server-side dry run.
const dryRunShellFunctions = `
kubectl() {
  case "$1 ${2-}" in
    "get "* | "create token") command kubectl "$@" ;;
    *) command kubectl "$@" --dry-run=server ;;
  esac
}
helm() {
  case $1 in
    install | upgrade) command helm "$@" --dry-run=server >/dev/null ;;
    rollback) command helm "$@" --dry-run ;;
    kagenti)
      case $2 in
        restart) command helm "$@" --dry-run ;;
        # No Pod runs here, so none can be proved.
        status) command helm "$@" --ignore=below-required ;;
        *) command helm "$@" ;;
      esac
      ;;
    *) command helm "$@" ;;
  esac
}
`

// Each shell example must succeed, and print what the manual shows after it.
func TestTheCommandsInTheManualRun(t *testing.T) {
	r := healthy(t, "")
	r.apply(certManagerCRDs())
	require.NoError(t, r.CreateNamespace(t.Context(), "team1", nil))
	r.kubectl("apply", "-n", "team1", "-f", tempFile(t, agentWith("weather", agentLabel, "")))

	// A rollback needs an earlier revision.
	r.mustUpgrade("")
	// The migration's command is for a release that holds its Namespace.
	r.kubectl("label", "namespace", r.namespace, "app.kubernetes.io/managed-by=Helm")
	r.kubectl("annotate", "namespace", r.namespace,
		"helm.sh/resource-policy=keep",
		"meta.helm.sh/release-name="+r.name,
		"meta.helm.sh/release-namespace="+r.namespace,
	)

	dir := t.TempDir()
	require.NoError(t, manual.LinkCheckout(testenv.Path(), dir))
	preamble := manual.BuildFunctions(testenv.Path()) + dryRunShellFunctions

	examples := manualExamples(t, "sh")
	assert.Greater(t, len(examples), 10)
	for _, example := range examples {
		t.Run(example.name, func(t *testing.T) {
			// A Helm 3 dry run accepts the name of a release that exists.
			script := r.Shell(t.Context(), testenv.Helm3, preamble+example.Code)
			script.Dir = dir

			output := testenv.Run(script)

			require.NoError(t, output.Err)
			assert.NoError(t, example.Verify(output.Stdout, output.ExitCode))
		})
	}
}
