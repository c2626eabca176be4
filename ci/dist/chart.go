package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// packageChart runs helm package on a copy of the chart that names the release's image.
func (r *release) packageChart() error {
	chartDir, err := r.stageChart()
	if err != nil {
		return err
	}
	// Helm chooses this name.
	r.addArtifact("kagenti-webhook-" + r.version + ".tgz")
	output := testenv.Offline(r.scratchDir).Run(context.Background(), testenv.Helm4,
		"package", chartDir, "--app-version", r.version, "--destination", r.outDir)
	return output.Err
}

// stageChart copies the chart, sets image.repository in the copy, and returns the copy's directory.
func (r *release) stageChart() (string, error) {
	chartDir := filepath.Join(r.scratchDir, "chart")
	if err := os.CopyFS(chartDir, os.DirFS(testenv.Path("chart"))); err != nil {
		return "", err
	}

	valuesFile := filepath.Join(chartDir, "values.yaml")
	values, err := os.ReadFile(valuesFile)
	if err != nil {
		return "", err
	}
	// Editing the text keeps the comments, which helm show values prints.
	defaultLine := "repository: " + defaultRepository + "\n"
	releaseLine := "repository: " + r.repository + "\n"
	edited := strings.Replace(string(values), defaultLine, releaseLine, 1)
	return chartDir, os.WriteFile(valuesFile, []byte(edited), 0o644)
}
