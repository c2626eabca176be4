//go:build compat

package compat

import (
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// tree is the source of one version of the project.
type tree struct {
	name string
	root string
}

var exportReleased = sync.OnceValue(func() testenv.Output {
	return testenv.Run(exec.Command(testenv.Path("ci", "compat", "export.sh")))
})

func releasedTree(t *testing.T) tree {
	t.Helper()
	output := exportReleased()
	if output.Err != nil {
		t.Fatal(output.Err)
	}
	return tree{name: "released", root: strings.TrimSpace(output.Stdout)}
}

func currentTree() tree {
	return tree{name: "current", root: testenv.Path()}
}

func (tr tree) path(parts ...string) string {
	return filepath.Join(tr.root, filepath.Join(parts...))
}

// build compiles a main package and returns the program's path.
// The path is the same on every run, so that Go does not link an unchanged program again.
func (tr tree) build(t *testing.T, mainPackage string) string {
	t.Helper()
	program := testenv.Path(".compat", "bin", tr.name, filepath.Base(mainPackage))
	args := []string{"build", "-buildvcs=false", "-ldflags=-s", "-o", program, mainPackage}
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir = tr.root
	require.NoError(t, testenv.Run(command).Err, "building %s in the %s tree", mainPackage, tr.name)
	return program
}
