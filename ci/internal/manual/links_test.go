package manual

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const checkoutRoot = "../../.."

// link points at a file of the checkout, and perhaps at a heading in it.
type link struct {
	path   string
	anchor string
}

// localLinkPattern matches ](FILE#ANCHOR), where either part may be absent. A URL has a colon, and does not match.
var localLinkPattern = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)

// localLinks returns the page's links, with paths that are relative to the root of the checkout.
func localLinks(page Page) []link {
	var links []link
	for _, match := range localLinkPattern.FindAllStringSubmatch(page.Text, -1) {
		target := link{path: page.Path, anchor: match[2]}
		if match[1] != "" {
			target.path = path.Join(path.Dir(page.Path), match[1])
		}
		links = append(links, target)
	}
	return links
}

var notInAnchorPattern = regexp.MustCompile(`[^\w -]`)

// anchors returns the names that GitHub gives to the page's headings.
func anchors(page Page) []string {
	var names []string
	for _, heading := range headings(page.Text) {
		words := notInAnchorPattern.ReplaceAllString(strings.ToLower(heading), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

// pagesByPath reads the pages of this checkout.
func pagesByPath(t *testing.T) map[string]Page {
	t.Helper()
	pages, err := Pages(os.DirFS(checkoutRoot))
	require.NoError(t, err)

	byPath := map[string]Page{}
	for _, page := range pages {
		byPath[page.Path] = page
	}
	return byPath
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages := pagesByPath(t)
	for _, page := range pages {
		t.Run(page.Path, func(t *testing.T) {
			for _, target := range localLinks(page) {
				assert.FileExists(t, filepath.Join(checkoutRoot, target.path))
				if target.anchor == "" {
					continue
				}
				assert.Contains(t, anchors(pages[target.path]), target.anchor, "link to %s", target.path)
			}
		})
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	pages := pagesByPath(t)
	listed := []string{"README.md"}
	for _, target := range localLinks(pages["README.md"]) {
		listed = append(listed, target.path)
	}

	for _, page := range pages {
		assert.Contains(t, listed, page.Path)
	}
}

// pageInSourcePattern matches a page that a message, a template or a comment names, with any anchor.
var pageInSourcePattern = regexp.MustCompile(`(?:docs/|ManualURL\(")([a-z/-]+\.md)(?:#([\w-]+))?`)

func TestThePagesThatTheProductNamesExist(t *testing.T) {
	pages := pagesByPath(t)
	checkout := os.DirFS(checkoutRoot)
	named := 0
	check := func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(file, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(checkout, file)
		for _, match := range pageInSourcePattern.FindAllStringSubmatch(string(text), -1) {
			named++
			page, exists := pages["docs/"+match[1]]
			assert.True(t, exists, "%s names %s", file, match[0])
			if anchor := match[2]; anchor != "" {
				assert.Contains(t, anchors(page), anchor, "%s names %s", file, match[0])
			}
		}
		return err
	}

	for _, folder := range []string{"chart", "crds", "docs/examples", "plugin", "server"} {
		require.NoError(t, fs.WalkDir(checkout, folder, check))
	}

	assert.Greater(t, named, 20)
}

func TestTheManualStaysShort(t *testing.T) {
	words := 0
	for _, page := range pagesByPath(t) {
		if strings.HasPrefix(page.Path, "docs/") {
			words += len(strings.Fields(page.Text))
		}
	}
	assert.Less(t, words, 28_000, "cut something, or move it into a comment beside the code")
}
