package manifests

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	kustomizetypes "sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// offlineDisk is the disk as Kustomize sees it. It applies our limits to each file, and takes out of each
// kustomization what would need the network or another program.
type offlineDisk struct {
	filesys.FileSystem
	build Build
	// folder is that of the kustomization being built, as the user named it.
	folder string
	// sources has the objects of each file that was read, by its name in findings.
	sources map[string]sourceFile
	files   []string
	leftOut finding.List
	// mentionsAgents is true if any file does, and keepsOrigins if the kustomization itself asks for them.
	mentionsAgents bool
	keepsOrigins   bool
}

// ReadFile is given absolute paths.
func (d *offlineDisk) ReadFile(path string) ([]byte, error) {
	name := d.nameOf(path)
	// Kustomize has followed any link.
	if path == RealPath(d.build.File) {
		name = filepath.Clean(d.build.File)
	}
	isKustomization := slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(name))
	if d.build.Text != nil && name == filepath.Clean(d.build.File) {
		d.record(path, d.build.Text)
		return d.rewrite(name, parseFile(name, d.build.Text))
	}

	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file", path)
	case d.build.Root != "" && !LiesIn(d.build.Root, path):
		return nil, fmt.Errorf("%s is outside the repository", path)
	case !isKustomization && !isManifestFile(path):
		data, err := readBytes(path, nil)
		d.record(path, data)
		return data, err
	}

	text, parsed, err := parseWithinLimits(name, path)
	if err != nil {
		return nil, err
	}
	d.record(path, text)
	if isKustomization && !parsed.holdsObject() {
		return d.rewrite(name, parsed)
	}
	var source Input
	source.AddDocuments(parsed.documents)
	d.sources[name] = newSourceFile(source.Objects)
	return text, nil
}

func (d *offlineDisk) record(path string, text []byte) {
	// A kustomization that Flux generates is no file.
	if IsFile(path) {
		d.files = append(d.files, RealPath(path))
	}
	d.mentionsAgents = d.mentionsAgents || MentionsAgents(text)
}

// holdsObject tells a resource that is named kustomization.yaml, such as Flux's own Kustomization, from a kustomization.
func (p parsedFile) holdsObject() bool {
	if len(p.documents) == 0 {
		return false
	}
	apiVersion, _ := Get(p.documents[0].Value, []string{"apiVersion"})
	text, _ := apiVersion.(string)
	return text != "" && !strings.HasPrefix(text, kustomizeGroup)
}

// CheckLimits returns an error for a file that a parser without our limits must not be given.
func CheckLimits(file string) error {
	if !IsFile(file) {
		return fmt.Errorf("%s is not a file", file)
	}
	_, _, err := parseWithinLimits(file, file)
	return err
}

func parseWithinLimits(name, path string) ([]byte, parsedFile, error) {
	text, err := ReadText(path, nil)
	if err != nil {
		return nil, parsedFile{}, fmt.Errorf("%s: %w", name, err)
	}
	parsed := parseFile(name, text)
	if parsed.overLimit {
		return nil, parsed, fmt.Errorf("%s: %s", parsed.problems[0].Place(), parsed.problems[0].Message)
	}
	return text, parsed, nil
}

// nameOf returns the path by way of the folder that the user named.
func (d *offlineDisk) nameOf(path string) string {
	root, _, err := d.CleanedAbs(d.folder)
	if err != nil {
		return path
	}
	relative, err := filepath.Rel(root.String(), path)
	if err != nil {
		return path
	}
	return filepath.Join(d.folder, relative)
}

// remoteEntry matches what Kustomize would fetch or clone.
var remoteEntry = regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+.-]*://|[a-z][\w.-]*@.*[/:]|github\.com[/:])`)

// fieldsWithRepositories are those whose entries Kustomize may clone. Their letter case does not matter to it.
var fieldsWithRepositories = []string{"resources", "bases", "components", "transformers", "generators", "validators"}

// rewrite returns a kustomization without its remote entries and Helm charts, which records each object's origin.
func (d *offlineDisk) rewrite(name string, parsed parsedFile) ([]byte, error) {
	if len(parsed.problems) > 0 {
		return nil, fmt.Errorf("%s: %s", parsed.problems[0].Place(), parsed.problems[0].Message)
	}
	if len(parsed.documents) == 0 {
		return nil, fmt.Errorf("%s is empty", name)
	}
	fields, isMapping := parsed.documents[0].Value.(map[string]any)
	if !isMapping {
		return nil, fmt.Errorf("%s is not a mapping", name)
	}

	for key, value := range fields {
		isKey := func(known string) bool { return strings.EqualFold(known, key) }
		entries, _ := value.([]any)
		switch {
		case isKey("helmCharts") && len(entries) > 0:
			d.leaveOut(name, "its helmCharts are not checked")
			fields[key] = []any{}
		case slices.ContainsFunc(fieldsWithRepositories, isKey) && len(entries) > 0:
			fields[key] = d.withoutRemote(name, entries)
		}
	}
	metadata, _ := fields["buildMetadata"].([]any)
	if name == filepath.Clean(d.build.File) {
		d.keepsOrigins = slices.Contains(metadata, any(kustomizetypes.OriginAnnotations))
	}
	fields["buildMetadata"] = append(metadata, kustomizetypes.OriginAnnotations)
	return json.Marshal(fields)
}

func (d *offlineDisk) withoutRemote(kustomizationFile string, entries []any) []any {
	return slices.DeleteFunc(entries, func(entry any) bool {
		text, _ := entry.(string)
		isRemote := remoteEntry.MatchString(text)
		if isRemote {
			d.leaveOut(kustomizationFile, fmt.Sprintf("the remote base %.200s is not checked", text))
		}
		return isRemote
	})
}

func (d *offlineDisk) leaveOut(kustomizationFile, cause string) {
	d.leftOut.Add(finding.NotChecked(fileSubject(kustomizationFile), finding.NoDoubt, cause, buildItYourself))
}

// sourceFile finds the object of one file that Kustomize has made another from.
type sourceFile struct {
	objects []Object
	// indexes has the first object of each kind and name.
	indexes map[kindAndName]int
	// lengths are those of the names, each once, from short to long.
	lengths []int
}

type kindAndName struct {
	kind, name string
}

func newSourceFile(objects []Object) sourceFile {
	file := sourceFile{objects: objects, indexes: map[kindAndName]int{}}
	for i, object := range slices.Backward(objects) {
		file.indexes[kindAndName{kind: object.GetKind(), name: object.GetName()}] = i
		file.lengths = append(file.lengths, len(object.GetName()))
	}
	slices.Sort(file.lengths)
	file.lengths = slices.Compact(file.lengths)
	return file
}

// sourceOf guesses by the longest name within that of the built object, which may have gained a prefix and a suffix.
func (f sourceFile) sourceOf(built Object) (source Object, found bool) {
	kind, name := built.GetKind(), built.GetName()
	for _, length := range slices.Backward(f.lengths) {
		var matches []int
		for start := 0; start+length <= len(name); start++ {
			if index, exists := f.indexes[kindAndName{kind: kind, name: name[start : start+length]}]; exists {
				matches = append(matches, index)
			}
		}
		if len(matches) > 0 {
			return f.objects[slices.Min(matches)], true
		}
	}
	return Object{}, false
}
