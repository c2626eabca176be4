package manifests

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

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
