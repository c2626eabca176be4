// Package values merges and renders Helm values with Helm's own code, and
// remembers which line set each key.
package values

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	helmvalues "helm.sh/helm/v3/pkg/cli/values"
	"helm.sh/helm/v3/pkg/getter"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// Tree is values as Helm holds them.
type Tree = map[string]any

// Options are Helm's -f and --set flags, and ours.
type Options struct {
	helmvalues.Options
	// ChartPath replaces the embedded chart.
	ChartPath string
	// Key is the dotted path of our subtree in an umbrella chart's values.
	Key string
}

// Values are a chart and what a user set for it.
type Values struct {
	Chart *chart.Chart
	User  Tree
	// Problems are the files, or parts of them, that Helm would not read.
	Problems finding.List

	prefix    []string
	documents []*manifests.Document
	fromFlags Tree
}

// Load merges as Helm does: the files in order, then the --set flags.
func Load(options Options, stdin io.Reader) (v *Values, err error) {
	v = &Values{Chart: Embedded()}
	if options.ChartPath != "" {
		if v.Chart, err = loader.Load(options.ChartPath); err != nil {
			return nil, fmt.Errorf("cannot load --chart: %w", err)
		}
		if !IsOurs(v.Chart) {
			return nil, fmt.Errorf("--chart %s is not this project's chart; for an umbrella chart, pass its values with --values-key", options.ChartPath)
		}
	}
	if options.Key != "" {
		v.prefix = strings.Split(options.Key, ".")
	}
	for _, file := range options.ValueFiles {
		v.read(file, stdin)
	}

	// Helm's merge takes only names, so it is handed the parsed documents through a getter.
	merge := options.Options
	merge.ValueFiles = nil
	if v.fromFlags, err = merge.MergeValues(nil); err != nil {
		return nil, err
	}
	for i := range v.documents {
		merge.ValueFiles = append(merge.ValueFiles, "document:"+strconv.Itoa(i))
	}
	all, err := merge.MergeValues(getter.Providers{{
		Schemes: []string{"document"},
		New:     func(...getter.Option) (getter.Getter, error) { return documentGetter(v.documents), nil },
	}})
	if err != nil {
		return nil, err
	}
	subtree, _ := Get(all, v.prefix)
	var isTree bool
	if v.User, isTree = subtree.(Tree); !isTree && !v.Problems.Has(finding.Error) {
		return nil, fmt.Errorf("the values have no keys under %s; check --values-key", options.Key)
	}
	return v, nil
}

func (v *Values) read(file string, stdin io.Reader) {
	text, err := manifests.ReadText(file, stdin)
	if err != nil {
		v.Problems = append(v.Problems, manifests.Unreadable(file, err))
		return
	}
	name := manifests.DisplayName(file)
	documents, problems := manifests.Documents(name, text)
	v.Problems = append(v.Problems, problems...)
	if file == manifests.Stdin && len(bytes.TrimSpace(text)) == 0 {
		v.Problems.Add(finding.Finding{
			Code:     finding.UnreadableInput,
			Severity: finding.Error,
			Subject:  finding.Subject{Position: finding.Position{File: name}},
			Message:  "it is empty",
			Fix:      "check whether the command that wrote it failed; write {} for no values",
		})
	}
	for i, d := range documents {
		at, _ := d.Locate(nil)
		if _, ok := d.Value.(Tree); !ok {
			v.Problems.Add(finding.Finding{
				Code:     finding.UnreadableInput,
				Severity: finding.Error,
				Subject:  finding.Subject{Position: at},
				Message:  "values must be a mapping",
				Fix:      "write key: value pairs",
			})
			continue
		}
		if tree := d.Value.(Tree); tree["apiVersion"] != nil && tree["kind"] != nil {
			v.Problems.Add(finding.Finding{
				Code:     finding.UnreadableInput,
				Severity: finding.Error,
				Subject:  finding.Subject{Position: at},
				Message:  "this is a manifest",
				Fix:      "-f takes the chart's values; name manifests without it",
			})
			return
		}
		v.documents = append(v.documents, d)
		if i > 0 {
			v.Problems.Add(finding.Finding{
				Code:     finding.NoEffect,
				Severity: finding.Warning,
				Subject:  finding.Subject{Position: at},
				Message:  "Helm 3 ignores all but the first document of a file; Helm 4 merges them, as this check does",
				Fix:      "merge it into the first, or move it to its own file",
			})
		}
		for _, key := range d.ShadowedKeys() {
			v.Problems.Add(finding.Finding{
				Code:     finding.NoEffect,
				Severity: finding.Warning,
				Subject:  finding.Subject{Object: strings.Join(key.Path, "."), Position: key.At},
				Message:  "the same key comes again below, and replaces this one whole",
				Fix:      "merge the two",
			})
		}
	}
}

type documentGetter []*manifests.Document

func (g documentGetter) Get(url string, _ ...getter.Option) (*bytes.Buffer, error) {
	index, err := strconv.Atoi(strings.TrimPrefix(url, "document:"))
	if err != nil || index < 0 || index >= len(g) {
		return nil, fmt.Errorf("no such file: %s", url)
	}
	encoded, err := json.Marshal(g[index].Value)
	return bytes.NewBuffer(encoded), err
}

// Subject names a key, at the last place that set it or, failing that, its nearest parent.
func (v *Values) Subject(path ...string) finding.Subject {
	path = slices.Concat(v.prefix, path)
	about, deepest := finding.Subject{Object: strings.Join(path, ".")}, len(v.prefix)+1
	for _, d := range v.documents {
		if at, steps := d.Locate(path); steps >= deepest {
			about.Position, deepest = at, steps
		}
	}
	for steps := len(path); steps >= deepest; steps-- {
		if _, set := Get(v.fromFlags, path[:steps]); set {
			about.Position = finding.Position{File: "--set"}
		}
	}
	return about
}

// Get follows a path of keys and indexes.
func Get(value any, path []string) (_ any, found bool) {
	for _, step := range path {
		switch parent := value.(type) {
		case Tree:
			if value, found = parent[step]; !found {
				return nil, false
			}
		case []any:
			index, err := strconv.Atoi(step)
			if err != nil || index < 0 || index >= len(parent) {
				return nil, false
			}
			value = parent[index]
		default:
			return nil, false
		}
	}
	return value, true
}

// Drop forgets a key that the user set, or the whole list that holds it, so that the default applies.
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
