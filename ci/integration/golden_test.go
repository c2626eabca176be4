package integration

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// Each variant's golden file holds only its difference from the default, so that one change is reviewed once.
func TestGoldenChart(t *testing.T) {
	t.Parallel()
	hold := func(file, got string) {
		if *update {
			require.NoError(t, os.WriteFile(file, []byte(got), 0o600))
		}
		want, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, string(want), got, "%s is out of date: run make generate, and review the diff", file)
	}
	objects := func(output testenv.Output) []*unstructured.Unstructured {
		parsed, err := testenv.Objects(output.Stdout)
		require.NoError(t, err)
		return parsed
	}
	rendered := func(values string) string {
		// The CRD has its own generated file.
		output := render(t, testenv.Helm4, values, "--set", "crds.install=false")
		require.NoError(t, output.Err)
		byHelm3 := render(t, testenv.Helm3, values, "--set", "crds.install=false")
		assert.ElementsMatch(t, objects(output), objects(byHelm3), "Helm 3 and 4 render different objects")
		return byHelm3.Stdout
	}
	standard := rendered("")
	hold("testdata/chart/default.golden", standard)

	variants, err := filepath.Glob("testdata/chart/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, variants)
	for _, variant := range variants {
		var lines []string
		for line := range strings.Lines(udiff.Unified("default", filepath.Base(variant), standard, rendered(readFile(t, "ci", "integration", variant)))) {
			if strings.HasPrefix(line, "@@") {
				line = "@@\n" // line numbers would shift with every change above
			}
			lines = append(lines, line)
		}
		hold(strings.TrimSuffix(variant, ".yaml")+".golden", strings.Join(lines, ""))
	}
}
