package gitops

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// gitTop returns the top of the Git checkout that holds a folder, or "".
func gitTop(folder string) string {
	for _, ancestor := range ancestors(folder) {
		if _, err := os.Stat(filepath.Join(ancestor, ".git")); err == nil {
			return ancestor
		}
	}
	return ""
}

// ancestors returns a folder and those above it, short of the file system's root, by way of the path that was given.
func ancestors(folder string) []string {
	all := []string{folder}
	for {
		folder = filepath.Join(folder, "..")
		if absolute, err := filepath.Abs(folder); err != nil || filepath.Dir(absolute) == absolute {
			return all
		}
		all = append(all, folder)
	}
}

// rootFor returns the folder at which a path or a pattern in the applier's repository starts, or "".
func (a *applier) rootFor(inRepository string) string {
	// An object from a pipe may be an old one, whose files are not those of the working tree.
	if info, err := os.Lstat(a.file); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	folder := filepath.Dir(a.file)
	if top := gitTop(folder); top != "" {
		return top
	}

	// A copy without .git starts at the outermost folder that has the path. Every folder has the path ".".
	inRepository = path.Clean(inRepository)
	if isPattern(inRepository) {
		inRepository, _ = doublestar.SplitPattern(inRepository)
	}
	hasPath := func(root string) bool { return manifests.LiesIn(root, filepath.Join(root, inRepository)) }
	if inRepository == "." {
		hasPath = func(root string) bool { return root == folder || a.isInPaths(root) }
	}
	for _, root := range slices.Backward(ancestors(folder)) {
		if hasPath(root) {
			return root
		}
	}
	return ""
}

func isPattern(path string) bool {
	return strings.ContainsAny(path, "*?[")
}

// locate returns the top of the checkout, and the file or folder at a path in it. Both are "" if there is none.
func (a *applier) locate(inRepository string) (root, found string) {
	inRepository = strings.TrimPrefix(inRepository, "/")
	root = a.rootFor(inRepository)
	found = filepath.Join(root, inRepository)
	if root == "" || !manifests.LiesIn(root, found) {
		return "", ""
	}
	return root, found
}

// repository is where an applier takes files from.
type repository struct {
	// name is that of Flux's source.
	name string
	// url is empty if the input does not show it.
	url      string
	revision string
	// artifact names an OCIRepository or a Bucket, which is taken to be a copy of the checkout.
	artifact string
}

// isElsewhere reports whether the checkout is known to be of another repository. It compares only the last parts of
// the URLs, so that a fork or a mirror counts as the same.
func (a *applier) isElsewhere(from repository) bool {
	top := gitTop(filepath.Dir(a.file))
	if top == "" || from.url == "" || from.artifact != "" || strings.Contains(from.url, manifests.UnknownValue) {
		return false
	}
	if _, isRead := a.remotes[top]; !isRead {
		a.remotes[top] = remoteNames(top)
	}
	return len(a.remotes[top]) > 0 && !slices.Contains(a.remotes[top], repositoryName(from.url))
}

// remoteNames returns the repositories of a checkout's remotes. A clone of a local folder tells nothing.
func remoteNames(top string) []string {
	output, _ := exec.Command("git", "-C", top, "config", "--get-regexp", `^remote\..*\.url$`).Output() // It may have none.
	var names []string
	for line := range strings.Lines(string(output)) {
		if _, url, _ := strings.Cut(strings.TrimSpace(line), " "); strings.Contains(url, "@") || strings.Contains(url, "://") {
			names = append(names, repositoryName(url))
		}
	}
	return names
}

var schemeAndUser = regexp.MustCompile(`^([a-z+]+://)?([^/@]*@)?`)

// hostAndPath is the same for the usual spellings of a repository's URL.
func hostAndPath(url string) string {
	url = schemeAndUser.ReplaceAllString(strings.ToLower(url), "")
	url = strings.TrimSuffix(strings.TrimRight(url, "/"), ".git")
	return strings.ReplaceAll(url, ":", "/")
}

func repositoryName(url string) string {
	return path.Base(hostAndPath(url))
}

// folderIn returns the checkout's top and its folder for a path of that repository, or "" for both.
func (a *applier) folderIn(from repository, inRepository string, at field) (root, folder string) {
	root, folder = a.locate(inRepository)
	// An artifact may be made from any folder, so its top says nothing.
	isTopOfArtifact := from.artifact != "" && folder == root
	if !manifests.IsFolder(folder) || isTopOfArtifact || a.isElsewhere(from) {
		return "", ""
	}
	a.folders = append(a.folders, folder)
	a.readFrom = append(a.readFrom, cmp.Or(hostAndPath(from.url), from.name))
	if pin := from.pin(); pin != "" {
		a.applied.Problems.Add(readInPlaceOf(a.Subject(at...), pin))
	}
	return root, folder
}

// pin names what the applier reads, unless that is the main line of the repository.
func (r repository) pin() string {
	switch {
	case r.artifact != "":
		return strings.TrimSpace(r.artifact + " " + r.revision)
	case slices.Contains([]string{"", "HEAD", "main", "master"}, strings.TrimPrefix(r.revision, "refs/heads/")):
		return ""
	default:
		return "the revision " + r.revision
	}
}

func readInPlaceOf(subject finding.Subject, what string) finding.Finding {
	return finding.NotChecked(subject, finding.DoubtIfChanged, "the checkout is read in place of "+what,
		"none is needed if they are the same; otherwise run the command in a checkout of that")
}

// reportNotInCheckout is for a path for which folderIn found no folder.
func (a *applier) reportNotInCheckout(from repository, inRepository, namespace string, at field) {
	a.unseenIn = append(a.unseenIn, namespace)
	cause := fmt.Sprintf("what it applies is not checked, because the checkout has no folder %.200s", inRepository)
	fix := "name this object's own file, in a checkout that has that folder"
	if from.artifact != "" || a.isElsewhere(from) {
		cause = fmt.Sprintf("what it applies is not checked, because it comes from %.200s", cmp.Or(from.artifact, from.url))
		fix = "run the command on that source too; if it is this repository, add its URL with git remote add"
	}
	a.mayApplyAnyFile = a.mayApplyAnyFile || !a.isElsewhere(from)
	a.notChecked(at, cause, fix)
}

func folderMentionsAgents(folder string) bool {
	return anyFileIn(folder, manifests.MentionsAgents)
}

// anyFileIn looks at every file, since a plugin or a template may be in any language.
func anyFileIn(folder string, matches func(text []byte) bool) bool {
	isFound := false
	_ = filepath.WalkDir(manifests.RealPath(folder), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case isFound:
			return fs.SkipAll
		case err == nil && entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case err == nil && entry.Type().IsRegular():
			text, _ := manifests.ReadBytes(path, nil) // What is unreadable says nothing.
			isFound = matches(text)
		}
		return nil
	})
	return isFound
}
