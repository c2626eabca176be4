package values

import (
	"bytes"
	"cmp"
	"io"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/gitops"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// valuesFile is what one -f names: documents of plain values, or sources of objects.
type valuesFile struct {
	documents []*manifests.Document
	sources   []*manifests.Source
}

// readFiles merges what the -f flags give. A release takes the place of the first flag that names objects.
func (v *Values) readFiles(options Options, stdin io.Reader) {
	others := cmp.Or(options.Manifests, new(gitops.Result))
	if len(options.ValueFiles) == 0 {
		v.reportUnusedRelease(others.Releases)
	}

	var files []valuesFile
	var paths []string
	var sources []*manifests.Source
	for _, path := range options.ValueFiles {
		file := v.readFile(path, stdin)
		files = append(files, file)
		if file.sources != nil {
			paths = append(paths, path)
			sources = append(sources, file.sources...)
		}
	}

	first := slices.IndexFunc(files, func(file valuesFile) bool { return file.sources != nil })
	for i, file := range files {
		v.Add(file.documents)
		if i != first {
			continue
		}
		input := gitops.Expand(paths, sources, others.Objects)
		// What was not checked elsewhere in the repository is no concern of the values.
		v.Problems.Add(lists.Filter(input.Problems, func(f finding.Finding) bool {
			return f.Code != codes.NotChecked || f.Doubt != finding.NoDoubt
		})...)
		if ours := v.chooseRelease(input); ours != nil {
			v.reportSecondRelease(ours, input.Releases, paths)
			v.readRelease(ours, options.ChartPath == "")
		}
		v.Choice.Releases = input.Releases
	}
	if first < 0 {
		v.Choice.Values = v.Tree
		v.Choice.Releases = readersOf(options.ValueFiles, v.Choice.Ours(others.OtherReleases))
	}
}

// readersOf returns the releases that take values from any of the files.
func readersOf(files []string, releases []*gitops.Release) []*gitops.Release {
	return lists.Filter(releases, func(r *gitops.Release) bool {
		read := r.Values(nil).Files
		return slices.ContainsFunc(files, func(file string) bool {
			isInChart := r.Folder != "" && manifests.LiesIn(r.Folder, file)
			return isInChart || slices.Contains(read, manifests.RealPath(file))
		})
	})
}

func (v *Values) readFile(path string, stdin io.Reader) valuesFile {
	if manifests.IsManyFiles(path) {
		return valuesFile{sources: manifests.Read([]string{path}, stdin)}
	}

	text, err := manifests.ReadText(path, stdin)
	if err != nil {
		v.Problems.Add(manifests.Unreadable(path, err))
		return valuesFile{}
	}
	name := manifests.DisplayName(path)
	if len(bytes.TrimSpace(text)) == 0 {
		v.reportEmpty(name, manifests.IsFile(path))
	}
	documents, problems := manifests.Documents(name, text)
	v.Problems.Add(problems...)
	if !slices.ContainsFunc(documents, (*manifests.Document).IsManifest) {
		return valuesFile{documents: documents}
	}

	source := &manifests.Source{File: path, Input: manifests.Input{Files: []string{manifests.RealPath(path)}}}
	source.AddDocuments(documents)
	for _, document := range documents {
		if !document.IsManifest() {
			start, _ := document.Locate(nil)
			v.ReportUnreadable(start, "these values share a file with manifests", "move them to a file of their own")
		}
	}
	return valuesFile{sources: []*manifests.Source{source}}
}

// reportEmpty stops the command only for a pipe, since Helm takes an empty file.
func (v *Values) reportEmpty(name string, isFile bool) {
	const fix = "check whether the command that wrote it failed; write {} for no values"
	position := finding.Position{File: name}
	if isFile {
		v.reportNotChecked(finding.Subject{Position: position}, "it is empty, so it sets no values", fix)
		return
	}
	v.ReportUnreadable(position, "it is empty", fix)
}
