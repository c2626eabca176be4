package main

import (
	"fmt"
	"io/fs"
	"strings"

	"go.yaml.in/yaml/v3"
)

// chartMetadata is the part of Chart.yaml that the README uses.
type chartMetadata struct {
	Name        string `yaml:"name"`
	Version     string `yaml:"version"`
	KubeVersion string `yaml:"kubeVersion"`
	Home        string `yaml:"home"`
}

// chartReadme returns the chart's README. A packaged chart has no docs/ beside it,
// so the links are absolute, and go to the manual of the chart's version.
func chartReadme(root fs.FS) (string, error) {
	chartYAML, err := fs.ReadFile(root, "chart/Chart.yaml")
	if err != nil {
		return "", err
	}
	var chart chartMetadata
	if err := yaml.Unmarshal(chartYAML, &chart); err != nil {
		return "", err
	}
	if !strings.HasPrefix(chart.Home, "https://") {
		return "", fmt.Errorf("the chart's home must be the repository's URL, not %q", chart.Home)
	}
	rows, err := valueRows(root)
	if err != nil {
		return "", err
	}
	return render("readme.md.tmpl", map[string]any{
		"Chart":  chart,
		"Docs":   chart.Home + "/blob/v" + chart.Version + "/docs",
		"Values": rows,
	})
}
