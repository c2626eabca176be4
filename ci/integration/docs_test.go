package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// pages maps the path of each page of the manual to its text.
func pages(t *testing.T) map[string]string {
	paths, err := filepath.Glob(testenv.Path("docs", "*.md"))
	require.NoError(t, err)
	texts := map[string]string{}
	for _, path := range append(paths, testenv.Path("README.md"), testenv.Path("ARCHITECTURE.md")) {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		texts[path] = string(text)
	}
	return texts
}

func blocks(language, page string) [][]string {
	// The second group is the output, where the page shows it.
	return regexp.MustCompile("(?s)```"+language+"\n(.*?)```(?:\n\n```text\n(.*?)```)?").FindAllStringSubmatch(page, -1)
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	t.Parallel()
	all, linked := pages(t), map[string]bool{testenv.Path("README.md"): true}
	for path, text := range all {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			assert.FileExists(t, target, "from %s", path)
			if link[2] != "" {
				assert.Regexp(t, `(?im)^#+ `+strings.ReplaceAll(link[2], "-", "[ -]")+`$`, all[target], "%s links to %s", path, link[0])
			}
			linked[target] = linked[target] || filepath.Base(path) == "README.md"
		}
	}
	for path := range all {
		assert.True(t, linked[path], "the README does not list %s", path)
	}
}

func TestTheValuesInTheManualAreValid(t *testing.T) {
	t.Parallel()
	c, count := offline(t), 0
	for path, text := range pages(t) {
		for _, block := range blocks("yaml", text) {
			count++
			require.NoError(t, render(t, testenv.Helm3, block[1]).Err, path)
			findings, _ := kagenti(t, c, "validate", "-f", tempFile(t, block[1]))
			assert.Empty(t, findings, path)
		}
	}
	assert.Greater(t, count, 5)
}

// rehearsal makes the manual's commands harmless. What would change the cluster is a
// server-side dry run, and what has a suite of its own must only exist.
const rehearsal = `
make() { command make -n -C "$checkout" "$@" >/dev/null; }
docker() { [ "$1" = push ]; }
kubectl() { case $1 in get) command kubectl "$@" ;; *) command kubectl "$@" --dry-run=server ;; esac; }
helm() { case $1 in install | upgrade) command helm "$@" --dry-run=server >/dev/null ;; *) command helm "$@" ;; esac; }
`

func TestTheCommandsInTheManualRun(t *testing.T) {
	r, folder := healthy(t, ""), t.TempDir()
	r.apply(anyKind("cert-manager.io", "Certificate") + anyKind("cert-manager.io", "Issuer"))
	// The migration's command is for a release that holds its Namespace.
	r.kubectl("label", "namespace", r.namespace, "app.kubernetes.io/managed-by=Helm")
	r.kubectl("annotate", "namespace", r.namespace, "helm.sh/resource-policy=keep", "meta.helm.sh/release-name="+r.name, "meta.helm.sh/release-namespace="+r.namespace)
	shell(t, r.Cluster, "ln -s "+testenv.Path("chart")+" "+testenv.Path("docs")+" "+folder)
	count := 0
	for path, text := range pages(t) {
		for _, block := range blocks("sh", text) {
			count++
			// A Helm 3 dry run accepts a release's name that is in use.
			output := testenv.Run(r.Shell(t.Context(), testenv.Helm3, "checkout="+testenv.Path()+"; cd "+folder+rehearsal+block[1]))
			require.NoError(t, output.Err, path)
			if shown := block[2]; shown != "" {
				assert.Equal(t, shown, output.Stdout, path)
			}
		}
	}
	assert.Greater(t, count, 10)
}
