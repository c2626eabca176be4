package manifests

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// Stdin is the path that means standard input.
const Stdin = "-"

// DisplayName returns a path as it appears in findings.
func DisplayName(path string) string {
	if path == Stdin {
		return finding.StdinFile
	}
	return path
}

// ReadText returns the text of a file, or of standard input, as UTF-8 with Unix line ends.
// As in kubectl, a file is UTF-8 unless its byte order mark says that it is UTF-16.
func ReadText(path string, stdin io.Reader) ([]byte, error) {
	data, err := ReadBytes(path, stdin)
	if err != nil {
		return nil, err
	}

	// Invalid UTF-8 is passed through, not replaced, so that the parser can report its line.
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}

	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	// Joining files with cat leaves their byte order marks in the middle.
	text = bytes.ReplaceAll(text, []byte("\n\uFEFF"), []byte("\n"))
	return text, nil
}

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB; split it", maxFileSize>>20)

// ReadBytes returns a file, or standard input, as it is.
func ReadBytes(path string, stdin io.Reader) ([]byte, error) {
	data, err := readBytes(path, stdin)
	return data, withoutPath(err)
}

func readBytes(path string, stdin io.Reader) ([]byte, error) {
	if path == Stdin {
		return readLimited(stdin)
	}

	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	// A regular file can be rejected without reading it. A pipe has no size.
	info, err := file.Stat()
	if err == nil && info.Size() > maxFileSize {
		return nil, errTooLarge
	}
	return readLimited(file)
}

// readLimited reads to the end, or returns errTooLarge once it has read more than maxFileSize.
func readLimited(source io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(source, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > maxFileSize {
		return nil, errTooLarge
	}
	return data, nil
}

// withoutPath removes the file's name from an error, because the finding already carries it.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

var manifestExtensions = []string{".yaml", ".yml", ".json"}

// ListFiles returns the YAML and JSON files under a folder, and reports the subfolders that it cannot list.
func ListFiles(root string, problems *finding.List) []string {
	// The separator makes WalkDir enter a root that is a symbolic link.
	root += string(filepath.Separator)

	var files []string
	// WalkDir cannot fail, because every error becomes a finding.
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			problems.Add(Unreadable(path, withoutPath(err)))
		case path == root:
			// The user named this folder, so it is read whatever it is called.
		case entry.IsDir() && isSkippedFolder(path):
			return fs.SkipDir
		case isManifestFile(path):
			files = append(files, path)
		}
		return nil
	})
	return files
}

// isSkippedFolder reports whether a folder is hidden, holds dependencies, or holds a chart's templates.
func isSkippedFolder(folder string) bool {
	name := filepath.Base(folder)
	if name == "templates" {
		chartFile := filepath.Join(filepath.Dir(folder), "Chart.yaml")
		_, err := os.Stat(chartFile)
		return !errors.Is(err, fs.ErrNotExist)
	}
	return strings.HasPrefix(name, ".") || name == "node_modules"
}

// isManifestFile reports whether a path is a YAML or JSON file. A named pipe is not, because reading it
// could block. A broken link is, so that reading it reports the error.
func isManifestFile(path string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	if !slices.Contains(manifestExtensions, extension) && filepath.Base(path) != "Kustomization" {
		return false
	}
	info, err := os.Stat(path)
	return err != nil || info.Mode().IsRegular()
}

// LiesIn reports whether a path exists, and is the folder or lies under it once symbolic links are followed.
func LiesIn(folder, path string) bool {
	relative, err := filepath.Rel(RealPath(folder), RealPath(path))
	return err == nil && filepath.IsLocal(relative) && RealPath(path) != ""
}

// IsFile reports whether a path is a regular file, or a link to one.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
