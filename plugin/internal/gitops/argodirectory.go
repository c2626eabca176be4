package gitops

import (
	"bytes"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/gobwas/glob"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

var argoExtensions = []string{".yaml", ".yml", ".json", ".jsonnet"}

// directory is how an Application selects plain files.
type directory struct {
	Recurse                bool   `json:"recurse"`
	Include                string `json:"include"`
	Exclude                string `json:"exclude"`
	DisableExtensionFilter bool   `json:"disableExtensionFilter"`
}

func (d directory) selects(relative string) bool {
	matches := func(pattern string) bool {
		compiled, err := glob.Compile(pattern)
		return err == nil && compiled.Match(filepath.ToSlash(relative))
	}
	return (d.Include == "" || matches(d.Include)) && (d.Exclude == "" || !matches(d.Exclude))
}

func (a *applier) readDirectory(at field, root, folder string) error {
	var options directory
	manifests.Decode(a.Object, &options, &a.applied.Problems, at...)
	return filepath.WalkDir(folder+string(filepath.Separator), func(file string, entry fs.DirEntry, err error) error {
		relative, _ := filepath.Rel(folder, file) // It was found under that folder.
		isManifest := options.DisableExtensionFilter || slices.Contains(argoExtensions, filepath.Ext(file))
		switch {
		case err != nil || relative == ".":
			return err
		case entry.IsDir() && (!options.Recurse || entry.Name() == ".git"):
			return fs.SkipDir
		case !isManifest || !manifests.IsFile(file):
		case !manifests.LiesIn(root, file):
			return fmt.Errorf("%s leads out of the repository", file)
		case !options.selects(relative) || isMarkedToSkip(file):
			a.leftOut = append(a.leftOut, manifests.RealPath(file))
		case filepath.Ext(file) == ".jsonnet":
			a.unseenIn = append(a.unseenIn, a.argoNamespace())
			a.concernsUs = a.concernsUs || folderMentionsAgents(folder)
			a.notChecked(at, "the plugin does not run Jsonnet, such as "+relative, pipeInstead)
		default:
			a.applied.AddFile(file, nil, true)
		}
		return nil
	})
}

func isMarkedToSkip(file string) bool {
	text, _ := manifests.ReadText(file, nil) // Reading it again reports the error.
	return bytes.Contains(text, []byte("+argocd:skip-file-rendering"))
}
