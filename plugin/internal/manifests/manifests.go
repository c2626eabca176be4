// Package manifests reads Kubernetes objects from YAML and JSON files, and records the line of each field.
package manifests

import (
	"bytes"
	"io"
	"os"
	"path/filepath"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// Input holds the objects that could be read, and a finding for everything that could not.
type Input struct {
	Objects  []Object
	Problems finding.List
}

// Read reads files, folders and Stdin, and builds the kustomizations among them. A path that holds no object is an error,
// because that usually means that the command before it in a pipe failed.
func Read(paths []string, stdin io.Reader) Input {
	reader := pathReader{stdin: stdin, alreadyRead: map[string]bool{}}
	for _, path := range paths {
		reader.readPath(path)
	}
	return reader.input
}

// Add parses the text of one file, and adds its objects and problems.
func (in *Input) Add(file string, text []byte) {
	documents, problems := Documents(file, text)
	in.Problems.Add(problems...)
	in.AddDocuments(documents)
}

func (in *Input) size() int {
	return len(in.Objects) + len(in.Problems)
}

// pathReader reads each file once, even when several paths lead to it.
type pathReader struct {
	stdin       io.Reader
	alreadyRead map[string]bool
	input       Input
}

func (r *pathReader) readPath(path string) {
	inFolder := isFolder(path)
	kustomizations, files := r.list(path, inFolder)

	sizeBefore := r.input.size()
	overlapsEarlierPath := false
	isNew := func(source string) bool {
		cleanPath := filepath.Clean(source)
		seen := r.alreadyRead[cleanPath]
		r.alreadyRead[cleanPath] = true
		overlapsEarlierPath = overlapsEarlierPath || seen
		return !seen
	}
	for _, file := range kustomizations {
		if isNew(file) {
			r.input.build(file)
		}
	}
	for _, file := range files {
		if isNew(file) {
			r.readFile(file, inFolder)
		}
	}

	if r.input.size() == sizeBefore && !overlapsEarlierPath {
		r.input.Problems.Add(unreadableInput(fileSubject(path),
			"it holds no Kubernetes object",
			"check the path, or whether the command that wrote it failed"))
	}
}

// list returns the kustomizations to build for a path, and the files to read as they are.
func (r *pathReader) list(path string, inFolder bool) (kustomizations, files []string) {
	if !inFolder {
		if isKustomization(path) {
			return []string{path}, nil
		}
		return nil, []string{path}
	}
	if own := kustomizationIn(path); own != "" {
		return []string{own}, nil
	}
	return sortOut(listFiles(path, &r.input.Problems))
}

func (r *pathReader) readFile(file string, inFolder bool) {
	text, err := ReadText(file, r.stdin)
	if err != nil {
		r.input.Problems.Add(Unreadable(file, err))
		return
	}
	// A folder also holds workflows, lock files and the like, which may not even parse.
	if inFolder && !mentionsAPIVersion(text) {
		return
	}
	r.input.Add(DisplayName(file), text)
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
	return isFolder(path) || isKustomization(path)
}

func isFolder(path string) bool {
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
