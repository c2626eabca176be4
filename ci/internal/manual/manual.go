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

// Pages returns the pages under docs/, the README and ARCHITECTURE.md of a checkout.
func Pages(checkout fs.FS) ([]Page, error) {
	paths, err := fs.Glob(checkout, "docs/*.md")
	if err != nil {
		return nil, err
	}
	paths = append(paths, "README.md", "ARCHITECTURE.md")

	var pages []Page
	for _, path := range paths {
		text, err := fs.ReadFile(checkout, path)
		if err != nil {
			return nil, err
		}
		pages = append(pages, Page{Path: path, Text: string(text)})
	}
	return pages, nil
}

// CodeBlock is a fenced block of a page.
type CodeBlock struct {
	Code string
	// Output is the text block that directly follows the code. It is empty when the page shows no output.
	Output string
}

// CodeBlocks returns the page's blocks in one language, such as "sh" or "yaml".
func (p Page) CodeBlocks(language string) []CodeBlock {
	code := "```" + regexp.QuoteMeta(language) + "\n(.*?)```"
	optionalOutput := "(?:\n\n```text\n(.*?)```)?"
	pattern := regexp.MustCompile("(?s)" + code + optionalOutput)

	var blocks []CodeBlock
	for _, match := range pattern.FindAllStringSubmatch(p.Text, -1) {
		blocks = append(blocks, CodeBlock{Code: match[1], Output: match[2]})
	}
	return blocks
}
