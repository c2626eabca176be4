package values

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"

	embedded "github.com/kagenti/kagenti-webhook/chart"
	"github.com/kagenti/kagenti-webhook/plugin/internal/helm"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// Embedded returns the chart that this plugin was built with.
func Embedded() *chart.Chart {
	loaded, err := loadEmbedded()
	if err != nil {
		panic(fmt.Sprint("the embedded chart is broken: ", err))
	}
	return loaded
}

func loadEmbedded() (*chart.Chart, error) {
	var files []*loader.BufferedFile
	err := fs.WalkDir(embedded.Files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := embedded.Files.ReadFile(name)
		if err != nil {
			return err
		}
		files = append(files, &loader.BufferedFile{Name: name, Data: data})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return loader.LoadFiles(files)
}

// loadChart returns the chart at a path, or the embedded one when the path is empty.
func loadChart(path string) (*chart.Chart, error) {
	if path == "" {
		return Embedded(), nil
	}
	loaded, err := loader.Load(path)
	if err != nil {
		return nil, fmt.Errorf("cannot load --chart: %w", err)
	}
	if !IsOurs(loaded) {
		return nil, fmt.Errorf("--chart %s is not this project's chart; "+
			"for an umbrella chart, pass its values with --values-key", path)
	}
	return loaded, nil
}

// IsOurs reports whether c is any version of this project's chart.
// The earlier chart has the same name, but no validation template.
func IsOurs(c *chart.Chart) bool {
	if c == nil || c.Name() != manifests.ChartName {
		return false
	}
	return slices.ContainsFunc(c.Templates, isValidationTemplate)
}

// isValidationTemplate matches the template that fails on the first contradiction among the values.
func isValidationTemplate(file *chart.File) bool {
	return file.Name == "templates/validate.yaml"
}

// DefaultNamespace is where the docs install the chart.
const DefaultNamespace = "kagenti-webhook-system"

// Render returns the objects that helm template would print. It does not check the schema.
func (v *Values) Render(namespace string) ([]manifests.Object, error) {
	return v.render(v.Chart, namespace)
}

// RenderWithoutValidation is Render without the chart's validation template, so it accepts contradictory values.
func (v *Values) RenderWithoutValidation(namespace string) ([]manifests.Object, error) {
	withoutValidation := *v.Chart
	withoutValidation.Templates = slices.DeleteFunc(slices.Clone(v.Chart.Templates), isValidationTemplate)
	return v.render(&withoutValidation, namespace)
}

func (v *Values) render(c *chart.Chart, namespace string) ([]manifests.Object, error) {
	install := v.Install
	install.Name = cmp.Or(install.Name, manifests.ChartName)
	install.Namespace = namespace
	return helm.Render(c, v.User, install)
}
