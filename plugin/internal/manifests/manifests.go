// Package manifests reads Kubernetes objects from YAML and JSON files, and records the line of each field.
package manifests

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// Input holds the objects that could be read, and a finding for everything that could not.
type Input struct {
	Objects  []Object
	Problems finding.List
	// Files has the RealPath of each file that was read.
	Files []string
}

// Source is one file, or the build of one kustomization.
type Source struct {
	// File is the file or the kustomization, by way of the path that the user named.
	File string
	Input
}

// IsChart reports whether the source is a chart's Chart.yaml. Such a source has no objects until someone renders it.
func (s *Source) IsChart() bool {
	return filepath.Base(s.File) == chartutil.ChartfileName
}

// Read reads files, folders and Stdin, and builds the kustomizations among them. A path that holds no object is an error,
// because that usually means that the command before it in a pipe failed.
func Read(paths []string, stdin io.Reader) []*Source {
	var sources []*Source
	byFile := map[string]*Source{}
	for _, path := range paths {
		// This source has the problems of the path itself.
		listing := new(Source)
		isEmpty := true
		for _, file := range list(path, &listing.Problems) {
			// Several paths may lead to one file.
			source, isRead := byFile[filepath.Clean(file)]
			if !isRead {
				source = readSource(file, stdin, file != path)
				byFile[filepath.Clean(file)] = source
				sources = append(sources, source)
			}
			isEmpty = isEmpty && len(source.Objects)+len(source.Problems) == 0 && !source.IsChart()
		}
		if isEmpty && len(listing.Problems) == 0 {
			listing.Problems.Add(unreadableInput(fileSubject(path),
				"it holds no Kubernetes object",
				"check the path, or whether the command that wrote it failed"))
		}
		sources = append(sources, listing)
	}
	return sources
}

// Add parses the text of one file, and adds its objects and problems.
func (in *Input) Add(file string, text []byte) {
	documents, problems := Documents(file, text)
	in.Problems.Add(problems...)
	in.AddDocuments(documents)
}

// list returns the kustomizations to build for a path, and then the files to read as they are.
func list(path string, problems *finding.List) []string {
	if !IsFolder(path) {
		return []string{path}
	}
	if own := KustomizationIn(path); own != "" {
		return []string{own}
	}
	return slices.Concat(sortOut(ListFiles(path, problems)))
}

func readSource(file string, stdin io.Reader, inFolder bool) *Source {
	source := &Source{File: file}
	if isKustomization(file) {
		source.Input = buildOrReport(file)
		return source
	}
	source.AddFile(file, stdin, inFolder)
	return source
}

// AddFile reads a file, and adds its objects and problems. With mayBeOther, it passes over a file that is no manifest.
func (in *Input) AddFile(file string, stdin io.Reader, mayBeOther bool) {
	in.Files = append(in.Files, RealPath(file))
	text, err := ReadText(file, stdin)
	if err != nil {
		in.Problems.Add(Unreadable(file, err))
		return
	}
	// A folder also holds workflows, lock files and the like, which may not even parse.
	if mayBeOther && !mentionsAPIVersion(text) {
		return
	}
	in.Add(DisplayName(file), text)
}

// Append adds all that another input holds.
func (in *Input) Append(other Input) {
	in.Objects = append(in.Objects, other.Objects...)
	in.Problems.Add(other.Problems...)
	in.Files = append(in.Files, other.Files...)
}

// RealPath returns the absolute path without symbolic links, or "" if there is no such file.
func RealPath(path string) string {
	absolute, _ := filepath.Abs(path)
	resolved, _ := filepath.EvalSymlinks(absolute)
	return resolved
}

// apiVersionInUTF16 is how the key appears in a UTF-16 file that has no byte order mark.
const apiVersionInUTF16 = "a\x00p\x00i\x00V\x00e\x00r\x00s\x00i\x00o\x00n"

// mentionsAPIVersion reports whether a file may be a manifest. One that was not decoded counts too,
// so that the parser rejects it and it is not silently skipped.
func mentionsAPIVersion(text []byte) bool {
	return bytes.Contains(text, []byte("apiVersion")) || bytes.Contains(text, []byte(apiVersionInUTF16))
}

// IsManyFiles reports whether Read takes the path for more than one file: a folder, or a kustomization.
func IsManyFiles(path string) bool {
	return IsFolder(path) || isKustomization(path)
}

// IsFolder reports whether the path names a folder.
func IsFolder(path string) bool {
	if path == Stdin {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Unreadable returns the finding for a file that ReadText could not read.
func Unreadable(path string, err error) finding.Finding {
	return unreadableInput(fileSubject(path), "cannot read it: "+err.Error(), "name a readable file")
}

func unreadableInput(subject finding.Subject, cause, fix string) finding.Finding {
	return finding.New(codes.UnreadableInput, subject, cause).WithFix(fix)
}

func fileSubject(path string) finding.Subject {
	return finding.Subject{Position: finding.Position{File: DisplayName(path)}}
}

// collect adds the objects in the value at a path of a document. It opens arrays and Lists,
// and skips whatever is not a Kubernetes object.
func (in *Input) collect(document *Document, value any, path []string) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			in.collect(document, item, childPath(path, strconv.Itoa(i)))
		}
	case map[string]any:
		in.collectObject(Object{
			Unstructured: &unstructured.Unstructured{Object: value},
			document:     document,
			path:         path,
		})
	}
}

func (in *Input) collectObject(object Object) {
	hasKind := object.GetKind() != ""
	hasAPIVersion := object.GetAPIVersion() != ""
	if !hasKind && !hasAPIVersion {
		return
	}

	if items, ok := listItems(object); ok {
		setItemTypes(object, items)
		in.collect(object.document, items, childPath(object.path, "items"))
		return
	}

	if hasKind && hasAPIVersion {
		var metadata checkedMetadata
		valid := Decode(object, &metadata, &in.Problems, "metadata")
		if valid && in.checkKind(object) {
			in.Objects = append(in.Objects, object)
		}
		return
	}

	// Files such as Chart.yaml also have one of the two keys, but they have no metadata.
	if _, ok := object.Object["metadata"]; ok {
		subject := finding.Subject{Position: object.Subject().Position}
		in.Problems.Add(unreadableInput(subject, "an object needs both apiVersion and kind", "add the missing one"))
	}
}

// checkedMetadata lists the fields whose types are checked on reading. The getters of Unstructured
// would silently return nothing for a wrong type.
type checkedMetadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// listItems returns the items of a List, or false for any other object.
// As in kubectl, whatever has an array of items is a List.
func listItems(object Object) ([]any, bool) {
	value, hasItems := object.Object["items"]
	if items, ok := value.([]any); ok {
		return items, true
	}
	// An empty List may be written with "items: null".
	return nil, hasItems && strings.HasSuffix(object.GetKind(), "List")
}

// setItemTypes fills in the kind and apiVersion that the API server omits from the items of a typed
// list, such as a PodList.
func setItemTypes(list Object, items []any) {
	itemKind, isList := strings.CutSuffix(list.GetKind(), "List")
	if !isList || itemKind == "" {
		return
	}
	for _, item := range items {
		fields, ok := item.(map[string]any)
		if ok && fields["kind"] == nil {
			fields["kind"] = itemKind
			fields["apiVersion"] = list.GetAPIVersion()
		}
	}
}

// knownKinds are those whose objects change what the plugin reports.
var knownKinds = []string{
	"Pod", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob", "Rollout",
	"Namespace", "Service", "ServiceAccount", "ConfigMap", "LimitRange", "NetworkPolicy", "AgentRuntime",
	"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
	"Kustomization", "HelmRelease", "Application", "ApplicationSet",
}

// checkKind reports a known kind in the wrong letter case, which the API server rejects.
func (in *Input) checkKind(object Object) bool {
	for _, known := range knownKinds {
		if kind := object.GetKind(); kind != known && strings.EqualFold(kind, known) {
			in.Problems.Add(unreadableInput(object.Subject("kind"), "Kubernetes has no kind "+kind, "write "+known))
			return false
		}
	}
	return true
}

// IsManifest reports whether the document is a Kubernetes object, and not values.
func (d *Document) IsManifest() bool {
	fields, _ := d.Value.(map[string]any)
	return fields["apiVersion"] != nil && fields["kind"] != nil
}
