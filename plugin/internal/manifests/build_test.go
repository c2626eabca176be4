package manifests

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func inFolderWith(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	}
}

func configMapNamed(name string) string {
	return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}\n"
}

func placesOf(input Input) []string {
	var places []string
	for _, object := range input.Objects {
		places = append(places, object.GetName()+" "+object.Subject().Place())
	}
	return places
}

func TestOnlyTheOutermostKustomizationsAreBuilt(t *testing.T) {
	inFolderWith(t, map[string]string{
		"base/kustomization.yaml":      "resources: [maps.yaml]",
		"base/maps.yaml":               configMapNamed("a") + configMapNamed("ab"),
		"overlay/kustomization.yml":    "namePrefix: x-\nresources: [../base]\npatches: [{path: patches/a.yaml}]",
		"overlay/patches/a.yaml":       configMapNamed("a"),
		"component/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, nameSuffix: z}",
		"flux/kustomization.yaml":      "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: flux}}",
		"loose.yaml":                   configMapNamed("loose"),
	})
	input := readAll([]string{"."}, nil)
	require.Empty(t, input.Problems)
	want := []string{"x-a base/maps.yaml:2", "x-ab base/maps.yaml:4", "flux flux/kustomization.yaml:1", "loose loose.yaml:2"}
	assert.Equal(t, want, placesOf(input))
	assert.Empty(t, input.Objects[0].GetAnnotations())
}

func TestABuildUsesNoNetwork(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Error("the build fetched", r.URL)
	}))
	defer server.Close()
	tests := []struct {
		kustomization string
		want          codes.Code
		wantObjects   int
	}{
		{kustomization: "resources: [a.yaml, 'URL/a.yaml']", want: codes.NotChecked, wantObjects: 1},
		{kustomization: "{resources: [a.yaml], Components: ['URL/org/repo.git//c']}", want: codes.NotChecked, wantObjects: 1},
		{kustomization: "{resources: [a.yaml], helmCharts: [{name: a, repo: 'URL'}]}", want: codes.NotChecked, wantObjects: 1},
		{kustomization: "{resources: [a.yaml], patches: [{path: 'URL/patch.yaml'}]}", want: codes.UnreadableInput},
		{kustomization: "resources: [missing.yaml]", want: codes.UnreadableInput},
	}
	for _, test := range tests {
		t.Run(test.kustomization, func(t *testing.T) {
			inFolderWith(t, map[string]string{
				"kustomization.yaml": strings.ReplaceAll(test.kustomization, "URL", server.URL),
				"a.yaml":             configMapNamed("a"),
			})
			input := readAll([]string{"."}, nil)
			require.Len(t, input.Problems, 1)
			assert.Equal(t, test.want, input.Problems[0].Code)
			assert.Len(t, input.Objects, test.wantObjects)
		})
	}
}

func TestAHugeListOfNumbersIsRefused(t *testing.T) {
	text := "{apiVersion: v1, kind: A, metadata: {name: a}, data: [" + strings.Repeat("1,", maxDenseValues) + "1]}"
	inFolderWith(t, map[string]string{"a.yaml": text, "kustomization.yaml": "resources: [a.yaml]"})
	for _, path := range []string{"a.yaml", "."} {
		input := readAll([]string{path}, nil)
		require.Len(t, input.Problems, 1)
		assert.Contains(t, input.Problems[0].Message, "over 500000 values")
	}
}
