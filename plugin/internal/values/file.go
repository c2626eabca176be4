package values

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// valuesFile is what one -f names: documents of plain values, or objects.
type valuesFile struct {
	documents []*manifests.Document
	objects   []manifests.Object
}

// readFiles returns the layers of values that the -f flags give, the lowest first.
func (v *Values) readFiles(options Options, stdin io.Reader) ([]any, error) {
	var files []valuesFile
	var objects []manifests.Object
	for _, path := range options.ValueFiles {
		file := v.readFile(path, stdin)
		files = append(files, file)
		objects = append(objects, file.objects...)
	}
	ours := v.chooseRelease(objects)
	if len(files) == 0 {
		v.reportUnusedRelease(options.Manifests)
	}

	var layers []any
	for _, file := range files {
		layers = append(layers, v.addDocuments(file.documents)...)
		holdsOurs := func(object manifests.Object) bool { return object.Unstructured == ours.Unstructured }
		if ours == nil {
			continue
		}
		if !slices.ContainsFunc(file.objects, holdsOurs) {
			v.reportSecondRelease(ours, file.objects)
			continue
		}
		merged, err := v.readRelease(ours, slices.Concat(objects, options.Manifests))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ours.Subject().Object, err)
		}
		layers = append(layers, merged)
	}
	return layers, nil
}

func (v *Values) readFile(path string, stdin io.Reader) valuesFile {
	if manifests.IsManyFiles(path) {
		input := manifests.Read([]string{path}, stdin)
		v.Problems.Add(input.Problems...)
		return valuesFile{objects: input.Objects}
	}

	text, err := manifests.ReadText(path, stdin)
	if err != nil {
		v.Problems.Add(manifests.Unreadable(path, err))
		return valuesFile{}
	}
	name := manifests.DisplayName(path)
	if path == manifests.Stdin && len(bytes.TrimSpace(text)) == 0 {
		v.reportUnreadable(finding.Position{File: name},
			"it is empty",
			"check whether the command that wrote it failed; write {} for no values")
	}
	documents, problems := manifests.Documents(name, text)
	v.Problems.Add(problems...)
	if !slices.ContainsFunc(documents, isManifest) {
		return valuesFile{documents: documents}
	}

	var input manifests.Input
	input.AddDocuments(documents)
	v.Problems.Add(input.Problems...)
	for _, document := range documents {
		if !isManifest(document) {
			start, _ := document.Locate(nil)
			v.reportUnreadable(start, "these values share a file with manifests", "move them to a file of their own")
		}
	}
	return valuesFile{objects: input.Objects}
}

func isManifest(document *manifests.Document) bool {
	tree, _ := document.Value.(Tree)
	return tree["apiVersion"] != nil && tree["kind"] != nil
}

// addDocuments returns the layers of one values file, and reports what Helm would reject or ignore in it.
func (v *Values) addDocuments(documents []*manifests.Document) []any {
	var layers []any
	for i, document := range documents {
		start, _ := document.Locate(nil)
		if _, isTree := document.Value.(Tree); !isTree {
			v.reportUnreadable(start, "values must be a mapping", "write key: value pairs")
			continue
		}
		v.documents = append(v.documents, document)
		layers = append(layers, document.Value)

		if i > 0 {
			v.reportIgnored(finding.Subject{Position: start},
				"Helm 3 ignores all but the first document of a file; Helm 4 merges them, as this check does",
				"merge it into the first, or move it to its own file")
		}
		v.reportShadowed(document.ShadowedKeys())
	}
	return layers
}

// reportShadowed gives an error for a lost part of auth, because callers may then get in whom the file keeps out.
func (v *Values) reportShadowed(keys []manifests.Shadowed) {
	for _, key := range keys {
		severity := finding.Warning
		if slices.Contains(key.Path, "defaults") && (slices.Contains(key.Path, "auth") || key.Loses("auth")) {
			severity = finding.Error
		}
		v.Problems.Add(finding.New(codes.NoEffect, finding.Subject{Object: strings.Join(key.Path, "."), Position: key.At},
			"the same key appears again below, and replaces all of this one").
			WithSeverity(severity).
			WithFix("merge the two"))
	}
}

func (v *Values) reportUnreadable(position finding.Position, cause, fix string) {
	v.Problems.Add(finding.New(codes.UnreadableInput, finding.Subject{Position: position}, cause).WithFix(fix))
}

func (v *Values) reportIgnored(subject finding.Subject, cause, fix string) {
	v.Problems.Add(finding.New(codes.NoEffect, subject, cause).WithFix(fix))
}
