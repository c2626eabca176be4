// Package values merges and renders Helm values with Helm's own code, and
// records which line set each key.
package values

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	helmvalues "helm.sh/helm/v3/pkg/cli/values"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/gitops"
	"github.com/kagenti/kagenti-webhook/plugin/internal/helm"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// Tree is a mapping of values, as Helm holds it.
type Tree = helm.Tree

// Options are Helm's -f and --set flags, and the plugin's own.
type Options struct {
	helmvalues.Options
	// ChartPath replaces the embedded chart.
	ChartPath string
	// Key is the dotted path of this chart's values within an umbrella chart's.
	Key string
	// From is the name or the folder of the HelmRelease or Application to read, where there are several.
	From string
	// Manifests may hold the ConfigMaps and Secrets that a HelmRelease takes values from.
	Manifests *gitops.Result
}

// Values are a chart and what a user set for it.
type Values struct {
	Chart *chart.Chart
	// Values are all that the files and flags set. User is this chart's part of that.
	helm.Values
	User Tree

	Choice gitops.Choice
	// The next two are empty unless a HelmRelease or an Application gives them.
	Install helm.Install
	// ReferencedFiles are the real paths of the files that it takes values from.
	ReferencedFiles []string

	// prefix is the path of this chart's values within an umbrella chart's.
	prefix []string
	// fromFlags is the part of the values from which Subject finds that a flag set a key.
	fromFlags helm.Values
	// release is the place of that HelmRelease or Application, for a key that has no line of its own.
	release finding.Position
	// secrets are the texts that its release has taken from Secrets.
	secrets sets.Set[string]
}

// Load merges values as Helm does: the files in order, then the --set flags.
// A file that cannot be read is recorded in Problems, and is not an error.
func Load(options Options, stdin io.Reader) (*Values, error) {
	loadedChart, err := loadChart(options.ChartPath)
	if err != nil {
		return nil, err
	}
	v := &Values{Chart: loadedChart, Choice: gitops.Choice{From: options.From}}
	if options.Key != "" {
		v.prefix = strings.Split(options.Key, ".")
	}
	v.readFiles(options, stdin)
	flags, err := helm.ReadSetFiles(options.Options, stdin)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(v.fromFlags.Set(flags), v.Set(flags)); err != nil {
		return nil, err
	}

	subtree, _ := Get(v.Tree, v.prefix)
	user, isTree := subtree.(Tree)
	// If a file could not be read, the missing keys may be in it, and its finding says more.
	if !isTree && !v.Problems.Has(finding.Error) {
		return nil, fmt.Errorf("the values have no keys under %s; check --values-key", options.Key)
	}
	v.User = user
	v.dropUnknown(v.User, nil)
	return v, nil
}

// Merged returns the user's values over the chart's defaults, as the templates see them.
func (v *Values) Merged() (chartutil.Values, error) {
	return chartutil.CoalesceValues(v.Chart, v.User)
}

// Subject names a key in a finding. Its position is the last place that set the key or,
// if nothing did, that set its nearest parent.
func (v *Values) Subject(path ...string) finding.Subject {
	fullPath := slices.Concat(v.prefix, path)
	subject := finding.Subject{Object: strings.Join(fullPath, "."), Position: v.release}

	// A source counts only if it has at least one step beyond the prefix.
	mostSteps := len(v.prefix) + 1
	for _, document := range v.Documents {
		position, steps := document.Locate(fullPath)
		if steps >= mostSteps {
			subject.Position = position
			mostSteps = steps
		}
	}

	// Flags are applied last, so they win if they have as much of the path as any file.
	if mostSteps <= len(fullPath) {
		if _, ok := Get(v.fromFlags.Tree, fullPath[:mostSteps]); ok {
			subject.Position = finding.Position{File: "--set"}
		}
	}
	return subject
}

// Drop removes a key that the user set, so that the chart's default applies.
// If the key is inside a list, it removes the whole list.
func (v *Values) Drop(path []string) {
	parent := v.User
	for i, key := range path {
		child, isTree := parent[key].(Tree)
		if i == len(path)-1 || !isTree {
			delete(parent, key)
			return
		}
		parent = child
	}
}

// Get returns the value at a path of keys and list indexes, and whether there is one.
func Get(value any, path []string) (any, bool) {
	return manifests.Get(value, path)
}
