package inject_test

import (
	"go/build"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// layers lists the engine's packages, from the top down, as ARCHITECTURE.md does.
var layers = [][]string{
	{"sidecar"},
	{"settings"},
	{"config"},
	{"addon", "mesh", "mirror", "owner"},
	{"patch", "notice"},
	{"codes", "names", "parse", "problem", "selectors", "spelling"},
}

func layerOf(name string) int {
	return slices.IndexFunc(layers, func(layer []string) bool {
		return slices.Contains(layer, name)
	})
}

func TestImportsPointDownwards(t *testing.T) {
	const engine = "github.com/kagenti/kagenti-webhook/server/inject"
	folders, err := os.ReadDir(".")
	require.NoError(t, err)

	for _, folder := range folders {
		name := folder.Name()
		if !folder.IsDir() || name == "testdata" {
			continue
		}
		require.GreaterOrEqual(t, layerOf(name), 0, "give %s a place in the layers", name)
		pkg, err := build.ImportDir(name, 0)
		require.NoError(t, err)

		for _, imported := range slices.Concat(pkg.Imports, pkg.TestImports) {
			if strings.HasPrefix(imported, engine) {
				importedLayer := layerOf(strings.TrimPrefix(imported, engine+"/"))
				assert.Greater(t, importedLayer, layerOf(name), "%s imports %s", name, imported)
			}
		}
	}
}
