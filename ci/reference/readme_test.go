package main

import (
	"os"
	"path"
	"regexp"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func exampleChart(chartYAML string) fstest.MapFS {
	return fstest.MapFS{
		"chart/Chart.yaml":  {Data: []byte(chartYAML)},
		"chart/values.yaml": {Data: []byte("# The size.\nsize: 2\n")},
	}
}

func TestChartReadme(t *testing.T) {
	readme, err := chartReadme(exampleChart("{name: demo, version: 1.2.3, kubeVersion: '>=1.29.0-0', home: 'https://git.example/demo'}"))
	require.NoError(t, err)

	assert.Contains(t, readme, "This is version 1.2.3. It needs Kubernetes `>=1.29.0-0`")
	assert.Contains(t, readme, "(https://git.example/demo/blob/v1.2.3/docs/install.md#the-image)")
	assert.Contains(t, readme, "| `size` | `2` | The size. |\n")
}

func TestChartReadmeNeedsTheChartsHome(t *testing.T) {
	_, err := chartReadme(exampleChart("name: demo"))
	assert.ErrorContains(t, err, "the chart's home must be the repository's URL")
}

// The manual's own link test follows only relative links, and the chart's README may have none.
func TestTheChartsReadmeLinksToFilesOfThisRepository(t *testing.T) {
	readme, err := chartReadme(os.DirFS("../.."))
	require.NoError(t, err)
	fileURL := regexp.MustCompile(`^https://github\.com/kagenti/kagenti-webhook/blob/v[^/]+/([^#]+)`)

	links := regexp.MustCompile(`\]\(([^)\s]+)\)`).FindAllStringSubmatch(readme, -1)
	require.NotEmpty(t, links)
	for _, link := range links {
		file := fileURL.FindStringSubmatch(link[1])
		require.NotNil(t, file, "%s is not in the manual of the chart's version", link[1])
		assert.FileExists(t, path.Join("../..", file[1]))
	}
}
