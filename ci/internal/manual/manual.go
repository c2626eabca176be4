// Package manual reads the project's Markdown pages, so that tests can check their links and run their examples.
package manual

import (
	"io/fs"
	"regexp"
)

// Page is one Markdown file.
type Page struct {
	// Path is relative to the root of the checkout, with forward slashes.
	Path string
	Text string
}

// Pages returns a checkout's manual, its README and its pages for contributors.
func Pages(checkout fs.FS) ([]Page, error) {
	var paths []string
	for _, pattern := range []string{"docs/*.md", "docs/reference/*.md", ".github/*.md"} {
		matches, err := fs.Glob(checkout, pattern)
		if err != nil {
			return nil, err
		}
		paths = append(paths, matches...)
	}
	paths = append(paths, "README.md", "ARCHITECTURE.md")

	var pages []Page
	for _, path := range paths {
		page, err := ReadPage(checkout, path)
		if err != nil {
			return nil, err
		}
		pages = append(pages, page)
	}
	return pages, nil
}

// ReadPage returns one page, by its path from the root of the checkout.
func ReadPage(checkout fs.FS, path string) (Page, error) {
	text, err := fs.ReadFile(checkout, path)
	return Page{Path: path, Text: string(text)}, err
}

// CodeBlock is a fenced block of a page.
type CodeBlock struct {
	// Heading is the last heading before the block.
	Heading string
	Code    string
	// Output is the text block that directly follows the code. It is empty when the page shows no output.
	Output string
}

// CodeBlocks returns the page's blocks whose opening fence has that text, such as "sh" or "yaml".
func (p Page) CodeBlocks(language string) []CodeBlock {
	code := "```" + regexp.QuoteMeta(language) + "\n(.*?)```"
	optionalOutput := "(?:\n\n```text\n(.*?)```)?"
	pattern := regexp.MustCompile("(?s)" + code + optionalOutput)

	var blocks []CodeBlock
	positions := pattern.FindAllStringIndex(p.Text, -1)
	for i, match := range pattern.FindAllStringSubmatch(p.Text, -1) {
		block := CodeBlock{Code: match[1], Output: match[2]}
		earlier := headings(p.Text[:positions[i][0]])
		if len(earlier) > 0 {
			block.Heading = earlier[len(earlier)-1]
		}
		blocks = append(blocks, block)
	}
	return blocks
}

var (
	fencedBlockPattern = regexp.MustCompile("(?s)```.*?```")
	headingPattern     = regexp.MustCompile(`(?m)^#+ (.+)$`)
)

// headings returns the headings of a Markdown text, in order.
func headings(text string) []string {
	// A comment in a code block looks like a heading.
	prose := fencedBlockPattern.ReplaceAllString(text, "")

	var found []string
	for _, match := range headingPattern.FindAllStringSubmatch(prose, -1) {
		found = append(found, match[1])
	}
	return found
}
