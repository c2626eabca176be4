package manifests

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	kustomizetypes "sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
)

// originAnnotation is where Kustomize records the file that an object comes from.
const originAnnotation = "config.kubernetes.io/origin"

// Build is one run of Kustomize, with no plugins and no network.
type Build struct {
	// File is the kustomization.
	File string
	// Text stands in for the file, which then need not exist.
	Text []byte
	// Root is the folder outside which nothing is read, if there is one.
	Root string
	// MayNameAnyFile lets a kustomization name files outside its own folder, as Flux does.
	MayNameAnyFile bool
}

// buildOrReport returns the objects of a kustomization, as kubectl kustomize would print them.
func buildOrReport(file string) Input {
	built, err := Build{File: file}.Run()
	switch {
	case err != nil && len(built.Problems) > 0:
		// A patch for one of the objects that were left out is enough to fail the build.
		built.Problems.Add(finding.NotChecked(fileSubject(file), built.Problems[0].Doubt,
			"this kustomization is not checked at all, since it cannot be built without the parts that were left out", buildItYourself))
	case err != nil:
		built.Problems.Add(unreadableInput(fileSubject(file), err.Error(),
			"correct it until kubectl kustomize builds it; if it needs other flags, pipe in the output of your own build"))
	}
	return built
}

const buildItYourself = "build it yourself, and pipe in the output"

// Run returns the objects, and a problem for each part that was left out. With an error, it has no objects.
func (b Build) Run() (Input, error) {
	disk := &offlineDisk{FileSystem: filesys.MakeFsOnDisk(), build: b, folder: filepath.Dir(b.File), sources: map[string]sourceFile{}}
	restrictions := kustomizetypes.LoadRestrictionsRootOnly
	if b.MayNameAnyFile {
		restrictions = kustomizetypes.LoadRestrictionsNone
	}
	// A relative name such as github.com/a/b would be taken for a repository.
	built, err := runKustomize(disk, RealPath(disk.folder), restrictions)

	in := Input{Files: disk.files}
	for _, fields := range built {
		object := Object{Unstructured: &unstructured.Unstructured{Object: fields}, Build: disk.folder}
		disk.locate(&object, b.File)
		in.collectObject(object)
	}
	for _, leftOut := range disk.leftOut {
		if disk.mentionsAgents || slices.ContainsFunc(in.Objects, Object.ConcernsUs) {
			leftOut.Doubt = finding.InDoubt
		}
		in.Problems.Add(leftOut)
	}
	return in, err
}

// Transform applies a kustomization that has no resources to the objects. They keep their places in their files.
func Transform(objects []Object, kustomization kustomizetypes.Kustomization) ([]Object, error) {
	var stream bytes.Buffer
	byIdentity := map[identity]Object{}
	for _, object := range objects {
		encoded, _ := object.MarshalJSON() // It was decoded from JSON.
		fmt.Fprintf(&stream, "---\n%s\n", encoded)
		byIdentity[identityOf(object)] = object
	}
	kustomization.Resources = []string{"objects.yaml"}
	text, err := yaml.Marshal(kustomization)
	disk := filesys.MakeFsInMemory()
	if err := errors.Join(err, disk.WriteFile("/objects.yaml", stream.Bytes()), disk.WriteFile("/kustomization.yaml", text)); err != nil {
		return nil, err
	}

	built, err := runKustomize(disk, "/", kustomizetypes.LoadRestrictionsRootOnly)
	var transformed []Object
	for _, fields := range built {
		original := byIdentity[identityOf(Object{}.With(fields))]
		transformed = append(transformed, original.With(fields))
	}
	return transformed, err
}

// building serialises the builds, because each replaces globals.
var building sync.Mutex

// isolate takes from Kustomize what its options cannot, until restore is called.
func isolate() (restore func()) {
	building.Lock()
	transport, path, stderr := http.DefaultTransport, os.Getenv("PATH"), os.Stderr
	// Almost any path in a kustomization may be a URL, which Kustomize fetches through the default transport, or clones.
	http.DefaultTransport = noNetwork{}
	_ = os.Setenv("PATH", "") // The name and the value are valid.
	// It warns of deprecated fields, and does not say in which file.
	os.Stderr = nil
	return func() {
		http.DefaultTransport, os.Stderr = transport, stderr
		_ = os.Setenv("PATH", path)
		building.Unlock()
	}
}

func runKustomize(disk filesys.FileSystem, folder string, restrictions kustomizetypes.LoadRestrictions) ([]map[string]any, error) {
	restore := isolate()
	defer restore()

	// The default options allow no plugin but the built-in ones, and no Helm chart.
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	options.LoadRestrictions = restrictions
	resources, err := krusty.MakeKustomizer(options).Run(disk, folder)
	if err != nil {
		return nil, fmt.Errorf("the Kustomize build fails: %.600s", strings.Join(strings.Fields(err.Error()), " "))
	}

	var objects []map[string]any
	for _, resource := range resources.Resources() {
		encoded, err := resource.MarshalJSON()
		if err != nil {
			return nil, err
		}
		var fields map[string]any
		if err := kjson.Unmarshal(encoded, &fields); err != nil {
			return nil, err
		}
		objects = append(objects, fields)
	}
	return objects, nil
}

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("the plugin fetches nothing")
}

// locate gives a built object the lines of the object that it was made from, and removes the note of its origin.
func (d *offlineDisk) locate(object *Object, kustomizationFile string) {
	var origin struct{ Path string }
	_ = yaml.Unmarshal([]byte(object.Text("metadata", "annotations", originAnnotation)), &origin) // It may have none.
	if !d.keepsOrigins {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", originAnnotation)
	}
	if annotations, _ := object.Field("metadata", "annotations").(map[string]any); len(annotations) == 0 {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations")
	}

	// An object that a generator has made is placed at the kustomization.
	object.document = &Document{start: finding.Position{File: kustomizationFile, Line: 1}}
	if origin.Path == "" {
		return
	}
	file := filepath.Join(d.folder, origin.Path)
	object.document.start.File = file

	if source, found := d.sources[file].sourceOf(*object); found {
		object.document = source.document
		object.path = source.path
	}
}

const kustomizeGroup = "kustomize.config.k8s.io/"

// kustomization is the part of a kustomization file that says what else belongs to it.
type kustomization struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Resources  []string `json:"resources"`
	Bases      []string `json:"bases"`
	Components []string `json:"components"`
	// These two can name folders as well.
	Transformers []string `json:"transformers"`
	Generators   []string `json:"generators"`
}

// readKustomization returns what it can. The build reports whatever is wrong with the file.
func readKustomization(file string) kustomization {
	var parsed kustomization
	text, _ := ReadText(file, nil)
	if documents, _ := Documents(file, text); len(documents) > 0 {
		_ = convert(documents[0].Value, &parsed)
	}
	return parsed
}

// isKustomization is false for a file of that name that holds an object, such as Flux's own Kustomization.
func isKustomization(file string) bool {
	if !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(file)) {
		return false
	}
	if !IsFile(file) {
		return false
	}
	apiVersion := readKustomization(file).APIVersion
	return apiVersion == "" || strings.HasPrefix(apiVersion, kustomizeGroup)
}

// KustomizationIn returns the folder's kustomization file, or "".
func KustomizationIn(folder string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if file := filepath.Join(folder, name); isKustomization(file) {
			return file
		}
	}
	return ""
}

// sortOut returns the kustomizations that no other one uses, and the files that lie outside every kustomization.
// A base is then counted only through its overlays, and a patch is never read as an object.
func sortOut(all []string) (outermost, looseFiles []string) {
	found := lists.Filter(all, isKustomization)
	owners := sets.New[string]()
	used := sets.New[string]()
	for _, file := range found {
		folder := filepath.Dir(file)
		owners.Insert(folder)
		parsed := readKustomization(file)
		if parsed.Kind == kustomizetypes.ComponentKind {
			used.Insert(folder)
		}
		for _, entry := range slices.Concat(parsed.Resources, parsed.Bases, parsed.Components, parsed.Transformers, parsed.Generators) {
			used.Insert(filepath.Join(folder, entry))
		}
	}

	outermost = slices.DeleteFunc(slices.Clone(found), func(file string) bool { return used.Has(filepath.Dir(file)) })
	if len(outermost) == 0 && len(found) > 0 {
		// They form a circle, or are only components. The build of the first says which.
		outermost = found[:1]
	}
	looseFiles = slices.DeleteFunc(all, func(file string) bool { return liesInAny(owners, file) })
	return outermost, looseFiles
}

func liesInAny(folders sets.Set[string], path string) bool {
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		if folders.Has(parent) {
			return true
		}
	}
	return false
}
