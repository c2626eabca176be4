package helm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// Install says where a chart is installed.
type Install struct {
	Name      string
	Namespace string
	// KubeVersion and APIVersions describe the cluster, where the release does.
	KubeVersion string
	APIVersions []string
}

// Render returns the objects that helm template would print. It does not check the schema.
// The file of an object is its template, as in CHART/templates/a.yaml.
func Render(c *chart.Chart, values Tree, install Install) ([]manifests.Object, error) {
	// There is no cluster to ask, so assume one that has every API that our chart can use.
	version, err := chartutil.ParseKubeVersion(cmp.Or(install.KubeVersion, "v1.34.0"))
	if err != nil {
		return nil, fmt.Errorf("kubeVersion: %w", err)
	}
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.KubeVersion = *version
	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, install.APIVersions)
	release := chartutil.ReleaseOptions{Name: install.Name, Namespace: install.Namespace, Revision: 1, IsInstall: true}

	const skipSchema = true
	renderValues, err := chartutil.ToRenderValuesWithSchemaValidation(c, values, release, capabilities, skipSchema)
	if err != nil {
		return nil, err
	}
	files, err := engine.Render(c, renderValues)
	if err != nil {
		return nil, err
	}

	var rendered manifests.Input
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasSuffix(name, "NOTES.txt") {
			rendered.Add(name, []byte(files[name]))
		}
	}
	if len(rendered.Problems) > 0 {
		first := rendered.Problems[0]
		return nil, fmt.Errorf("%s: %s", first.Place(), first.Message)
	}
	return rendered.Objects, nil
}
