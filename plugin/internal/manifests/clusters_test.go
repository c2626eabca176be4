package manifests

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyBuildsThatDisagreeGoToDifferentClusters(t *testing.T) {
	const changed = "resources: [../base]\ncommonAnnotations: {stage: production}"
	inFolderWith(t, map[string]string{
		"base/kustomization.yaml": "resources: [shared.yaml]",
		"base/shared.yaml":        configMapNamed("shared"),
		"a/kustomization.yaml":    "resources: [../base]",
		"b/kustomization.yaml":    "resources: [../base]",
		"c/kustomization.yaml":    changed,
		"d/kustomization.yaml":    "resources: [../base]\nnamePrefix: other-",
		"loose.yaml":              configMapNamed("loose"),
	})
	input := readAll([]string{"."}, nil)
	require.Empty(t, input.Problems)

	var clusters [][]string
	for _, objects := range ByCluster(input.Objects) {
		var names []string
		for _, object := range objects {
			names = append(names, object.Build+"/"+object.GetName())
		}
		clusters = append(clusters, names)
	}
	assert.Equal(t, [][]string{{"a/shared", "d/other-shared", "/loose"}, {"c/shared", "d/other-shared", "/loose"}}, clusters)
}
