package values

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"

	embedded "github.com/kagenti/kagenti-webhook/chart"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// Embedded returns the chart that this plugin was built with.
func Embedded() *chart.Chart {
	var files []*loader.BufferedFile
	err := fs.WalkDir(embedded.Files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := embedded.Files.ReadFile(name)
		files = append(files, &loader.BufferedFile{Name: name, Data: data})
		return err
	})
	loaded, loadErr := loader.LoadFiles(files)
	if err != nil || loadErr != nil {
		panic(fmt.Sprint("the embedded chart is broken: ", err, loadErr))
	}
	return loaded
}

// IsOurs tells this chart, in any version, from the earlier one of the same name.
func IsOurs(c *chart.Chart) bool {
	return c != nil && c.Name() == "kagenti-webhook" && slices.ContainsFunc(c.Templates, isValidation)
}

// isValidation finds the template that renders nothing, and fails on the first contradiction among the values.
func isValidation(f *chart.File) bool { return f.Name == "templates/validate.yaml" }

// DefaultNamespace is where the docs install the chart.
const DefaultNamespace = "kagenti-webhook-system"

// Merged returns the user's values over the chart's, as templates see them.
func (v *Values) Merged() (chartutil.Values, error) { return chartutil.CoalesceValues(v.Chart, v.User) }

// Render runs the templates as helm template would, but for the schema check.
func (v *Values) Render(namespace string) ([]manifests.Object, error) {
	return render(v.Chart, v.User, namespace)
}

// RenderAnyway also renders values that contradict each other.
func (v *Values) RenderAnyway(namespace string) ([]manifests.Object, error) {
	lenient := *v.Chart
	lenient.Templates = slices.DeleteFunc(slices.Clone(v.Chart.Templates), isValidation)
	return render(&lenient, v.User, namespace)
}

func render(c *chart.Chart, user Tree, namespace string) ([]manifests.Object, error) {
	// With no cluster to ask, assume one that has every API that the chart can use.
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.KubeVersion = chartutil.KubeVersion{Version: "v1.34.0", Major: "1", Minor: "34"}
	release := chartutil.ReleaseOptions{Name: "kagenti-webhook", Namespace: namespace, Revision: 1, IsInstall: true}
	context, err := chartutil.ToRenderValuesWithSchemaValidation(c, user, release, capabilities, true)
	if err != nil {
		return nil, err
	}
	files, err := engine.Render(c, context)
	if err != nil {
		return nil, err
	}
	var rendered manifests.Input
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Ext(name) == ".yaml" {
			rendered.Add(name, []byte(files[name]))
		}
	}
	if len(rendered.Problems) > 0 {
		return nil, fmt.Errorf("%s: %s", rendered.Problems[0].Place(), rendered.Problems[0].Message)
	}
	return rendered.Objects, nil
}
