package integration

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/manual"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// The tests in this file follow the task pages that need no running Pod. ci/e2e follows the others.

const demoNamespace = "demo"

// reader is a user who has the agent of the getting-started page, and pastes commands from the manual.
type reader struct {
	*release
	// dir is where the commands run.
	dir string
}

func newReader(t *testing.T, values string) reader {
	t.Helper()
	t.Parallel()
	r := reader{release: newRelease(t, ownPlane(t)).up(values), dir: t.TempDir()}
	require.NoError(t, manual.LinkCheckout(testenv.Path(), r.dir))
	require.NoError(t, r.CreateNamespace(t.Context(), demoNamespace, nil))
	r.deployHello("")
	r.awaitHelloPod()
	return r
}

// deployHello replaces the example agent and its Pods. The patch is for the Pod template, and may be empty.
func (r reader) deployHello(templatePatch string) {
	r.t.Helper()
	r.kubectl("delete", "deployments,replicasets,pods", "--all", "-n", demoNamespace)

	// The Deployment is paused until it has the patch, so that it makes no Pod without it.
	manifest := readFile(r.t, "docs", "examples", "hello-agent.yaml")
	paused := strings.Replace(manifest, "\nspec:\n", "\nspec:\n  paused: true\n", 1)
	_, err := r.Apply(r.t.Context(), demoNamespace, paused)
	require.NoError(r.t, err)
	patch := "spec: {paused: false, template: {" + templatePatch + "}}"
	r.kubectl("patch", "deployment", "hello", "-n", demoNamespace, "--patch", patch)
}

func (r reader) awaitHelloPod() corev1.Pod {
	r.t.Helper()
	pods, err := r.AwaitPods(r.t.Context(), demoNamespace, "app=hello", 1)
	require.NoError(r.t, err)
	return pods[0]
}

func (r reader) awaitRefusedPod() {
	r.t.Helper()
	eventually(r.t, func(t *assert.CollectT) {
		const reasons = "jsonpath={.status.conditions[*].reason}"
		assert.Contains(t, r.kubectl("get", "deployment", "hello", "-n", demoNamespace, "-o", reasons), "FailedCreate")
		assert.NotEmpty(t, r.kubectl("get", "events", "-n", demoNamespace, "--field-selector=reason=FailedCreate"))
	})
}

// paste runs the blocks, and compares what a terminal would show with the page.
func (r reader) paste(blocks ...manual.CodeBlock) {
	r.t.Helper()
	for _, block := range blocks {
		script := r.Shell(r.t.Context(), r.helm, "exec 2>&1\n"+block.Code)
		script.Dir = r.dir
		output := testenv.Run(script)
		r.t.Logf("$ %s%s", block.Code, output.Stdout)
		require.NoError(r.t, block.Verify(output.Stdout, output.ExitCode))
	}
}

func readPage(t *testing.T, path string) manual.Page {
	t.Helper()
	page, err := manual.ReadPage(os.DirFS(testenv.Path()), path)
	require.NoError(t, err)
	return page
}

// commandsByHeading returns the shell blocks of a page.
func commandsByHeading(t *testing.T, path string) map[string][]manual.CodeBlock {
	t.Helper()
	commands := map[string][]manual.CodeBlock{}
	for _, block := range readPage(t, path).CodeBlocks("sh") {
		commands[block.Heading] = append(commands[block.Heading], block)
	}
	return commands
}

// The headings of the install page that have commands.
const (
	crdHeading            = "The CRD"
	upgradeHeading        = "Upgrade"
	migrationHeading      = "From the earlier chart"
	everyNamespaceHeading = "Inject in every namespace"
	uninstallHeading      = "Uninstall"
)

// TestUpgradesAfterTheMigration runs the page's other commands.
func TestTheUninstallOnTheInstallPage(t *testing.T) {
	r := newReader(t, "")
	commands := commandsByHeading(t, manual.Install)
	headings := []string{crdHeading, upgradeHeading, migrationHeading, everyNamespaceHeading, uninstallHeading}
	require.ElementsMatch(t, headings, slices.Collect(maps.Keys(commands)), "each section that has commands needs a rehearsal")

	r.paste(commands[crdHeading]...)
	r.paste(commands[uninstallHeading]...)

	// The page warns that the restarted agent has no sidecars.
	pods, err := r.AwaitPods(t.Context(), demoNamespace, "app=hello", 2)
	require.NoError(t, err)
	sidecarCounts := []int{len(pods[0].Spec.InitContainers), len(pods[1].Spec.InitContainers)}
	assert.ElementsMatch(t, []int{2, 0}, sidecarCounts)
}
