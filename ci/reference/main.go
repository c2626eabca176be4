// Command reference writes the manual's pages of values, labels, AgentRuntime fields and codes.
// It also writes the chart's README, and the Go constants of the codes.
//
// Run it in the repository's root. Its argument is the folder to write to, which stands for that root.
// It reads the CRD from that folder, so that the page follows what controller-gen has just written there.
package main

import (
	"embed"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"text/template"
)

//go:embed *.tmpl
var templateFiles embed.FS

var templateFunctions = template.FuncMap{"section": inSection, "label": label}

var templates = template.Must(template.New("").Funcs(templateFunctions).Option("missingkey=error").ParseFS(templateFiles, "*.tmpl"))

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: reference FOLDER")
	}
	folder := os.Args[1]
	repository := os.DirFS(".")

	pages := []struct {
		file     string
		generate func(root fs.FS) (string, error)
		source   fs.FS
	}{
		{"docs/reference/values.md", valuesPage, repository},
		{"docs/reference/labels.md", labelsPage, repository},
		{"docs/reference/agentruntime.md", agentRuntimePage, os.DirFS(folder)},
		{codesPageFile, codesPage, repository},
		{codeConstantsFile, codeConstants, repository},
		{"chart/README.md", chartReadme, repository},
	}
	for _, page := range pages {
		text, err := page.generate(page.source)
		if err != nil {
			log.Fatalf("%s: %v", page.file, err)
		}
		if err := writeFile(filepath.Join(folder, page.file), text); err != nil {
			log.Fatal(err)
		}
	}
}

func writeFile(file, text string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, []byte(text), 0o644)
}

func render(templateName string, data any) (string, error) {
	var text strings.Builder
	err := templates.ExecuteTemplate(&text, templateName, data)
	return text.String(), err
}

// writeRow writes a row of a Markdown table. The detail is a value's default or a field's type.
func writeRow(out io.Writer, path, detail, meaning string) {
	// A bare pipe ends a cell, even inside a code span.
	escaper := strings.NewReplacer("|", `\|`)
	fmt.Fprintf(out, "| `%s` | %s | %s |\n", path, escaper.Replace(detail), escaper.Replace(meaning))
}

// firstParagraph returns the part of a doc comment that goes on a page, as one line.
func firstParagraph(comment string) string {
	paragraph, _, _ := strings.Cut(comment, "\n\n")
	return strings.Join(strings.Fields(paragraph), " ")
}
