//go:build compat

package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const podsPerExample = 50

// exampleValues are the patterns of the values files in the released tree.
var exampleValues = []string{
	"docs/examples/addons.yaml",
	"docs/examples/air-gap.yaml",
	"docs/examples/from-earlier-chart.yaml",
	"ci/integration/testdata/earlier-values.yaml",
	"ci/integration/testdata/chart/*.yaml",
}

// exampleCases sends generated Pods through the released example values, as each tree's own chart renders them.
func exampleCases(t *testing.T, released, current tree) casePairs {
	t.Helper()
	// The empty file stands for the chart's defaults.
	valuesFiles := []string{os.DevNull}
	for _, pattern := range exampleValues {
		matches, err := filepath.Glob(released.path(pattern))
		require.NoError(t, err)
		require.NotEmpty(t, matches, "the released tree has no %s", pattern)
		valuesFiles = append(valuesFiles, matches...)
	}

	var pairs casePairs
	for seed, valuesFile := range valuesFiles {
		releasedFiles := renderEngineFiles(t, released, valuesFile)
		currentFiles := renderEngineFiles(t, current, valuesFile)
		generator := podgen.New(uint64(seed))
		for i := range podsPerExample {
			testCase := generatePodCase(t, generator, fmt.Sprintf("values %s, Pod %d", valuesFile, i))
			pairs = append(pairs, newCasePair(testCase, releasedFiles, currentFiles))
		}
	}
	return pairs
}

func renderEngineFiles(t *testing.T, tr tree, valuesFile string) engineFiles {
	t.Helper()
	output := testenv.Offline(t.TempDir()).Run(t.Context(), testenv.Helm4,
		"template", "kagenti-webhook", tr.path("chart"), "--kube-version=1.34.0", "--values", valuesFile)
	require.NoError(t, output.Err)
	objects, err := testenv.ParseManifest(output.Stdout)
	require.NoError(t, err)

	return engineFiles{
		config: configMapEntry(t, objects, "config.yaml"),
		gates:  configMapEntry(t, objects, "feature-gates.yaml"),
	}
}

func configMapEntry(t *testing.T, objects []*unstructured.Unstructured, key string) string {
	t.Helper()
	for _, object := range objects {
		text, found, err := unstructured.NestedString(object.Object, "data", key)
		require.NoError(t, err)
		if found && object.GetKind() == "ConfigMap" {
			return text
		}
	}
	t.Fatalf("The chart renders no ConfigMap with %s.", key)
	return ""
}
