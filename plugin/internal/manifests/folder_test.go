package manifests

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// writeFiles returns a new folder that holds the files.
func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, content := range files {
		path := filepath.Join(folder, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return folder
}

func TestAFolderMayHoldOtherFiles(t *testing.T) {
	folder := writeFiles(t, map[string]string{
		"a.YML":                  podA,
		"templates/b.json":       podBJSON,
		"README.md":              podA,
		"tsconfig.json":          "{ // comment\n",
		"values.yaml":            "a: [",
		".git/c.yaml":            podA,
		"node_modules/c.yaml":    podA,
		"chart/Chart.yaml":       "apiVersion: v2\nname: chart",
		"chart/templates/d.yaml": "apiVersion: {{ x }}: y",
	})
	namedAgain := filepath.Join(folder, "a.YML")

	input := readAll([]string{folder, namedAgain}, nil)

	assert.Empty(t, input.Problems)
	assert.Equal(t, []string{podAJSON, podBJSON}, objectsAsJSON(t, input))
}

func TestANamedFolderMayBeAHiddenLink(t *testing.T) {
	folder := writeFiles(t, map[string]string{"a.yaml": podA})
	link := filepath.Join(t.TempDir(), ".link")
	require.NoError(t, os.Symlink(folder, link))

	input := readAll([]string{link}, nil)

	assert.Empty(t, input.Problems)
	assert.Equal(t, []string{podAJSON}, objectsAsJSON(t, input))
}

func TestABrokenLinkInAFolderIsReported(t *testing.T) {
	folder := t.TempDir()
	link := filepath.Join(folder, "a.yaml")
	require.NoError(t, os.Symlink("absent.yaml", link))

	problems := readAll([]string{folder}, nil).Problems

	require.Len(t, problems, 1)
	assert.Equal(t, link, problems[0].File)
}
