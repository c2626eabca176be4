package gitops

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

type files = map[string]string

// inCheckout makes a Git checkout with those files the working directory.
func inCheckout(t *testing.T, content files) {
	t.Helper()
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir(".git", 0o700))
	write(t, content)
}

func write(t *testing.T, content files) {
	t.Helper()
	for name, text := range content {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

func expand(paths ...string) *Result {
	return Expand(paths, manifests.Read(paths, nil), nil)
}

func object(apiVersion, kind, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}\n", apiVersion, kind, name, spec)
}

func agent(name string) string {
	return object("apps/v1", "Deployment", name,
		"template: {metadata: {labels: {kagenti.io/type: agent}}, spec: {containers: [{name: app, image: 'app:1'}]}}")
}

func kustomization(name, spec string) string {
	return object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "sourceRef: {kind: GitRepository, name: fleet}, "+spec)
}

func helmRelease(spec string) string {
	return object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "release", spec)
}

func application(spec string) string {
	return object("argoproj.io/v1alpha1", "Application", "app", "destination: {namespace: team1}, "+spec)
}

func configMap(name, data string) string {
	return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {" + data + "}}\n"
}

// withChart adds a chart in the folder chart, whose agent is named by the value name.
func withChart(content files) files {
	all := files{
		"chart/Chart.yaml":           "{apiVersion: v2, name: agent, version: 1.0.0}",
		"chart/values.yaml":          "name: default",
		"chart/templates/agent.yaml": agent(`'{{ .Values.name | default "unnamed" }}'`),
	}
	maps.Copy(all, content)
	return all
}

func (r *Result) deploymentObjects() []manifests.Object {
	return lists.Filter(r.Objects, func(object manifests.Object) bool { return object.GetKind() == "Deployment" })
}

// deployments lists them as NAMESPACE/NAME.
func (r *Result) deployments() string {
	var names []string
	for _, object := range r.deploymentObjects() {
		names = append(names, object.GetNamespace()+"/"+object.GetName())
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// findings has a line for each, which starts with its doubt.
func (r *Result) findings() string {
	var lines []string
	for _, f := range r.Problems {
		doubt := map[finding.Doubt]string{finding.DoubtIfChanged: "if changed", finding.InDoubt: "in doubt"}[f.Doubt]
		lines = append(lines, cmp.Or(doubt, string(f.Severity))+": "+f.Message)
	}
	return strings.Join(lines, "\n")
}

// scenario is a checkout, and what expanding a part of it gives.
type scenario struct {
	files files
	// paths default to the whole checkout.
	paths       string
	deployments string
	// findings must match all of them.
	findings string
}

func runScenarios(t *testing.T, scenarios map[string]scenario) {
	t.Helper()
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			inCheckout(t, s.files)
			result := expand(strings.Fields(cmp.Or(s.paths, "."))...)
			assert.Equal(t, s.deployments, result.deployments())
			assert.Regexp(t, "^"+s.findings+"$", result.findings())
		})
	}
}
