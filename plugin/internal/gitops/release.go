package gitops

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/helm"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// Release is a Flux HelmRelease, or a source of an Argo CD Application that is a chart.
type Release struct {
	manifests.Object
	Install helm.Install
	// Target is the cluster that it is installed in.
	Target manifests.Cluster
	// ChartName is the chart's name, or its path in Repository.
	ChartName string
	// Repository is a host and a path, and is empty if Flux's Source of that name is not known.
	Repository string
	Source     string
	// Revision is the version or the Git revision of the chart that it asks for.
	Revision string
	// Chart and its Folder are set if the checkout has it.
	Chart  *chart.Chart
	Folder string

	// Secrets are the values that the input has taken from Secrets. Values adds the release's own.
	Secrets sets.Set[string]
	// read adds the values. It is given the defaults of a chart that the checkout does not have.
	read func(v *Values, defaults helm.Tree)
	// settings is empty until Settings has been called.
	settings string
}

// Values are what a release sets, merged as its tool merges them.
type Values struct {
	helm.Values
	// Files are the real paths of the files that they come from, other than objects that the user has named.
	Files []string
	// ReplaceDefaults is true if the chart's own values.yaml does not apply.
	ReplaceDefaults bool
}

// Values reads the release's values. The defaults are needed only where it names the chart's own values.yaml.
func (r *Release) Values(defaults helm.Tree) *Values {
	v := new(Values)
	r.read(v, defaults)
	return v
}

// Settings are its values over those of its chart in the checkout, as a text for comparing.
func (r *Release) Settings() string {
	if r.settings != "" {
		return r.settings
	}
	var all helm.Values
	if r.Chart != nil {
		all.Merge(r.Chart.Values)
	}
	all.Merge(r.Values(nil).Tree)
	r.settings = fmt.Sprint(all.Tree)
	return r.settings
}

// Dependency returns our chart's entry in a wrapper chart that the checkout has, or nil.
func (r *Release) Dependency() *chart.Dependency {
	if r.Chart == nil {
		return nil
	}
	index := slices.IndexFunc(r.Chart.Metadata.Dependencies, isOurDependency)
	if index < 0 {
		return nil
	}
	return r.Chart.Metadata.Dependencies[index]
}

func isOurDependency(dependency *chart.Dependency) bool {
	return dependency.Name == manifests.ChartName
}

// Likelihood is how surely a release is of our chart.
type Likelihood int

// From the least sure to the surest.
const (
	Unrelated Likelihood = iota
	// OurName is in the release's own name, and OurRepository in that of its repository.
	OurName
	OurRepository
	OurChart
)

// Likelihood goes by names, unless the checkout has the chart.
func (r *Release) Likelihood() Likelihood {
	switch {
	case r.Chart != nil && (r.Chart.Name() == manifests.ChartName || r.Dependency() != nil):
		return OurChart
	case r.Chart != nil:
		return Unrelated
	case path.Base(r.ChartName) == manifests.ChartName:
		return OurChart
	case strings.Contains(r.Source+" "+r.Repository, manifests.ChartName):
		return OurRepository
	case strings.Contains(r.GetName(), manifests.ChartName) || r.Install.Name == manifests.ChartName:
		return OurName
	default:
		return Unrelated
	}
}

// MayBeOurs reports whether anything suggests that it is of our chart.
func (r *Release) MayBeOurs() bool {
	return r.Likelihood() != Unrelated
}
