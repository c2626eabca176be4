package manifests

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// originAnnotation is where Kustomize records the file that an object comes from.
const originAnnotation = "config.kubernetes.io/origin"

// build adds the objects of a kustomization, as kubectl kustomize would print them.
func (in *Input) build(file string) {
	folder := filepath.Dir(file)
	disk := &offlineDisk{FileSystem: filesys.MakeFsOnDisk(), folder: folder, sources: map[string][]Object{}}
	built, err := runKustomize(disk, folder)
	in.Problems.Add(disk.leftOut...)
	switch {
	case err != nil && len(disk.leftOut) > 0:
		// A patch for one of the objects that were left out is enough to fail the build.
		in.Problems.Add(notChecked(file,
			"this kustomization is not checked at all, since it cannot be built without the parts that were left out"))
	case err != nil:
		cause := fmt.Sprintf("Kustomize cannot build it: %.600s", strings.Join(strings.Fields(err.Error()), " "))
		in.Problems.Add(unreadableInput(fileSubject(file), cause,
			"correct it until kubectl kustomize builds it; if it needs other flags, pipe in the output of your own build"))
	}

	for _, fields := range built {
		object := Object{Unstructured: &unstructured.Unstructured{Object: fields}, Build: folder}
		disk.locate(&object, file)
		in.collectObject(object)
	}
}

// building serialises the builds, because each replaces a global.
var building sync.Mutex

func runKustomize(disk filesys.FileSystem, folder string) (objects []map[string]any, err error) {
	// Almost any path in a kustomization may be a URL, which Kustomize fetches through the default transport.
	building.Lock()
	defer building.Unlock()
	defer func(usual http.RoundTripper) { http.DefaultTransport = usual }(http.DefaultTransport)
	http.DefaultTransport = noNetwork{}

	// The default options allow no plugin but the built-in ones, and no Helm chart.
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	// A relative name such as github.com/a/b would be taken for a repository.
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	resources, err := krusty.MakeKustomizer(options).Run(disk, absolute)
	if err != nil {
		return nil, err
	}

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
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", originAnnotation)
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

	// Its name may have gained a prefix and a suffix, so the longest name within it is the best guess.
	longest := -1
	for _, source := range d.sources[file] {
		name := source.GetName()
		if source.GetKind() == object.GetKind() && len(name) > longest && strings.Contains(object.GetName(), name) {
			object.document = source.document
			object.path = source.path
			longest = len(name)
		}
	}
}

func notChecked(file, cause string) finding.Finding {
	return finding.New(codes.NotChecked, fileSubject(file), cause).WithFix("build it yourself, and pipe in the output")
}
