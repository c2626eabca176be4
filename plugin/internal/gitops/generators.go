package gitops

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/helm"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// generator is one entry of an ApplicationSet's generators, as far as it can run offline.
type generator struct {
	List *struct {
		Elements     []map[string]any `json:"elements"`
		ElementsYAML string           `json:"elementsYaml"`
	} `json:"list"`
	Git    *gitGenerator `json:"git"`
	Matrix *struct {
		Generators []map[string]any `json:"generators"`
	} `json:"matrix"`
	Selector *metav1.LabelSelector `json:"selector"`
}

type gitGenerator struct {
	RepoURL         string         `json:"repoURL"`
	Revision        string         `json:"revision"`
	Directories     []gitPattern   `json:"directories"`
	Files           []gitPattern   `json:"files"`
	PathParamPrefix string         `json:"pathParamPrefix"`
	Values          map[string]any `json:"values"`
}

type gitPattern struct {
	Path    string `json:"path"`
	Exclude bool   `json:"exclude"`
}

// unknownParameters stand for all that a generator which cannot run offline would give.
var unknownParameters = []parameters{{isPartial: true}}

// generate runs a generator, which is written at that field.
func (a *applier) generate(fields map[string]any, at field) ([]parameters, error) {
	var g generator
	encoded, _ := json.Marshal(fields) // It was decoded from JSON.
	if err := json.Unmarshal(encoded, &g); err != nil {
		return nil, fmt.Errorf("%s is malformed: %w", strings.Join(at, "."), err)
	}

	var all []parameters
	var err error
	switch {
	case g.List != nil:
		var more []map[string]any
		err = yaml.Unmarshal([]byte(g.List.ElementsYAML), &more)
		for _, element := range slices.Concat(g.List.Elements, more) {
			all = append(all, parameters{values: element})
		}
	case g.Git != nil:
		all, err = a.generateFromGit(g.Git, at.to("git"))
	case g.Matrix != nil:
		all, err = a.generateMatrix(g.Matrix.Generators, at.to("matrix", "generators"))
	default:
		all = unknownParameters // checkFields reports it.
	}
	if err != nil || g.Selector == nil {
		return all, err
	}

	selector, err := metav1.LabelSelectorAsSelector(g.Selector)
	if err != nil {
		return nil, fmt.Errorf("its selector is invalid: %w", err)
	}
	return lists.Filter(all, func(p parameters) bool { return p.isPartial || selector.Matches(labels.Set(flatten(p.values))) }), nil
}

// generateMatrix pairs the parameters of two generators. The second may use those of the first, which win.
func (a *applier) generateMatrix(generators []map[string]any, at field) ([]parameters, error) {
	if len(generators) != 2 {
		return nil, errors.New("a matrix needs two generators")
	}
	firsts, err := a.generate(generators[0], at.to("0"))
	if err != nil {
		return nil, err
	}
	var all []parameters
	for _, first := range firsts {
		filled, err := a.fillIn(generators[1], first)
		if err != nil {
			// Its values may use its own parameters.
			filled = generators[1]
		}
		seconds, err := a.generate(filled.(map[string]any), at.to("1"))
		if err != nil {
			return nil, err
		}
		if len(all)+len(seconds) > maxAppliers {
			return nil, fmt.Errorf("it makes over %d Applications", maxAppliers)
		}
		for _, second := range seconds {
			var merged helm.Values
			merged.Merge(second.values)
			merged.Merge(first.values)
			all = append(all, parameters{values: merged.Tree, isPartial: first.isPartial || second.isPartial})
		}
	}
	return all, nil
}

func (a *applier) generateFromGit(g *gitGenerator, at field) ([]parameters, error) {
	patterns := slices.Concat(g.Directories, g.Files)
	from := repository{url: g.RepoURL, revision: g.Revision}
	var root string
	if len(patterns) > 0 && !strings.Contains(patterns[0].Path, manifests.UnknownValue) && !a.isElsewhere(from) {
		root = a.rootFor(patterns[0].Path)
	}
	if root == "" {
		a.notChecked(at, "its git generator is not run, because the checkout does not show what it lists",
			"name this object's own file, in a checkout of "+g.RepoURL)
		return unknownParameters, nil
	}
	if pin := from.pin(); pin != "" {
		a.applied.Problems.Add(readInPlaceOf(a.Subject(at...), pin))
	}

	var all []parameters
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		file := filepath.Join(root, name)
		var found []map[string]any
		switch {
		case err != nil || name == ".":
			return err
		// Argo CD lists the files in hidden folders, and not those folders themselves.
		case entry.IsDir() && strings.HasPrefix(entry.Name(), ".") && (len(g.Files) == 0 || entry.Name() == ".git"):
			return fs.SkipDir
		case entry.IsDir() && selects(g.Directories, name, '/'):
			found = append(found, a.pathParameters(g, name, ""))
		case selects(g.Files, name) && manifests.IsFile(file) && manifests.LiesIn(root, file):
			found, err = a.fileParameters(g, root, name)
		}
		for _, values := range found {
			if g.Values != nil && err == nil {
				values["values"], err = a.fillIn(g.Values, parameters{values: values})
			}
			all = append(all, parameters{values: values})
		}
		return err
	})
	return all, err
}

// selects reports whether a pattern includes the path, and none excludes it. A * matches all but the separators.
func selects(patterns []gitPattern, name string, separators ...rune) bool {
	isIncluded := false
	for _, pattern := range patterns {
		if compiled, err := glob.Compile(pattern.Path, separators...); err == nil && compiled.Match(name) {
			if pattern.Exclude {
				return false
			}
			isIncluded = true
		}
	}
	return isIncluded
}

// fileParameters returns the mapping in a file, or each one of its list, with the file's path.
func (a *applier) fileParameters(g *gitGenerator, root, name string) ([]map[string]any, error) {
	text, err := manifests.ReadText(filepath.Join(root, name), nil)
	documents, problems := manifests.Documents(name, text)
	if err != nil || len(problems) > 0 {
		return nil, fmt.Errorf("%s is not a readable YAML or JSON file", name)
	}
	var content any
	if len(documents) > 0 {
		content = documents[0].Value
	}
	items, isList := content.([]any)
	if !isList {
		items = []any{content}
	}

	var all []map[string]any
	for _, item := range items {
		fields, _ := item.(map[string]any)
		values := map[string]any{}
		maps.Copy(values, fields)
		maps.Copy(values, a.pathParameters(g, path.Dir(name), path.Base(name)))
		all = append(all, values)
	}
	return all, nil
}

// pathParameters describe a folder, and a file in it unless that is "". The two template engines name them differently.
func (a *applier) pathParameters(g *gitGenerator, folder, file string) map[string]any {
	segments := strings.Split(folder, "/")
	parts := map[string]any{"basename": path.Base(folder), "basenameNormalized": normalize(path.Base(folder))}
	if file != "" {
		parts["filename"] = file
		parts["filenameNormalized"] = normalize(file)
	}

	values := map[string]any{"path": parts}
	if a.usesGoTemplate() {
		parts["path"] = folder
		parts["segments"] = segments
	} else {
		values["path"] = folder
		for key, part := range parts {
			values["path."+key] = part
		}
		for i, segment := range segments {
			values[fmt.Sprintf("path[%d]", i)] = segment
		}
	}
	if g.PathParamPrefix != "" {
		return map[string]any{g.PathParamPrefix: values}
	}
	return values
}
