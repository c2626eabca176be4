//go:build compat

package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// lastVersion is the release whose documented names must stay.
const lastVersion = "0.2.0"

// releasedCommits holds the commit of each version whose stored data must open.
var releasedCommits = map[string]string{
	"0.1.0": "d566313d01df30a6b713f55cbeb2f26de7ea28f2",
	"0.2.0": "af23a4831ebab682b1e073bad194caf91981d6be",
}

// tree is the folder that holds the source of one version.
type tree string

func currentTree() tree {
	return tree(testenv.Path())
}

// prepared holds the result of each export and build, which parallel tests share.
var prepared sync.Map

func runOnce(cmd *exec.Cmd) testenv.Output {
	run := sync.OnceValue(func() testenv.Output { return testenv.Run(cmd) })
	first, _ := prepared.LoadOrStore(cmd.Dir+" "+cmd.String(), run)
	return first.(func() testenv.Output)()
}

func releasedTree(t *testing.T, version string) tree {
	t.Helper()
	output := runOnce(exec.Command(testenv.Path("ci", "compat", "export.sh"), releasedCommits[version]))
	require.NoError(t, output.Err)
	return tree(strings.TrimSpace(output.Stdout))
}

func (tr tree) path(name string) string {
	return filepath.Join(string(tr), name)
}

func (tr tree) read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(tr.path(name))
	require.NoError(t, err)
	return string(text)
}

func (tr tree) server(t *testing.T) string {
	t.Helper()
	return tr.program(t, "bin/kagenti-webhook", "./server")
}

func (tr tree) plugin(t *testing.T) string {
	t.Helper()
	return tr.program(t, "bin/helm-kagenti", "./plugin")
}

// program returns the path of a program. It builds that of a release, and "make compat" builds the current ones.
func (tr tree) program(t *testing.T, name, mainPackage string) string {
	t.Helper()
	if tr != currentTree() {
		build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", name, mainPackage)
		build.Dir = string(tr)
		require.NoError(t, runOnce(build).Err)
	}
	return tr.path(name)
}
