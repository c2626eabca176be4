// Package manifests reads Kubernetes objects from files, in the forms that people have them.
package manifests

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// Input is what could be read, and what could not.
type Input struct {
	Objects  []Object
	Problems finding.List
}

// Read takes files, folders and "-". It is an error when one of them holds no
// object, since that usually means that the command before it in a pipe failed.
func Read(paths []string, stdin io.Reader) Input {
	var in Input
	seen := map[string]bool{}
	for _, path := range paths {
		files, named := []string{path}, true
		if info, err := os.Stat(path); path != Stdin && err == nil && info.IsDir() {
			files, named = in.walk(path), false
		}
		before, repeats := len(in.Objects)+len(in.Problems), false
		for _, file := range files {
			if seen[filepath.Clean(file)] {
				repeats = true
				continue
			}
			seen[filepath.Clean(file)] = true
			switch text, err := ReadText(file, stdin); {
			case err != nil:
				in.unreadable(file, err)
			// A folder also holds workflows, lock files and the like, which may not even parse.
			case named || bytes.Contains(text, []byte("apiVersion")):
				in.Add(DisplayName(file), text)
			}
		}
		if len(in.Objects)+len(in.Problems) == before && !repeats {
			in.Problems.Add(finding.Finding{
				Code:     finding.UnreadableInput,
				Severity: finding.Error,
				Subject:  subjectOf(path),
				Message:  "it holds no Kubernetes object",
				Fix:      "check the path, or whether the command that wrote it failed",
			})
		}
	}
	return in
}

// Add parses one file's text.
func (in *Input) Add(file string, text []byte) {
	documents, problems := Documents(file, text)
	in.Problems = append(in.Problems, problems...)
	for _, d := range documents {
		in.collect(d, d.Value, nil)
	}
}

func (in *Input) walk(root string) (files []string) {
	// The separator makes WalkDir enter a root that is a symbolic link.
	root += string(filepath.Separator)
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // each error is reported here
		switch {
		case err != nil:
			in.unreadable(path, withoutPath(err))
		case path == root:
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules" || holdsChartTemplates(path)):
			return fs.SkipDir
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
				files = append(files, path)
			}
		}
		return nil
	})
	return files
}

func holdsChartTemplates(folder string) bool {
	_, err := os.Stat(filepath.Join(filepath.Dir(folder), "Chart.yaml"))
	return filepath.Base(folder) == "templates" && !errors.Is(err, fs.ErrNotExist)
}

func (in *Input) unreadable(path string, err error) {
	in.Problems = append(in.Problems, Unreadable(path, err))
}

// Unreadable is the finding for a file that ReadText could not read.
func Unreadable(path string, err error) finding.Finding {
	return finding.Finding{
		Code: finding.UnreadableInput, Severity: finding.Error, Subject: subjectOf(path),
		Message: "cannot read it: " + err.Error(), Fix: "name a readable file",
	}
}

func subjectOf(path string) finding.Subject {
	return finding.Subject{Position: finding.Position{File: DisplayName(path)}}
}
