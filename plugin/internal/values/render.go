package values

import (
	"cmp"
	"slices"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/kagenti/kagenti-webhook/plugin/internal/helm"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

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
