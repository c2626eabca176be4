// Command codesdoc writes the Go constants and the manual's pages of codes from the registry in server/inject/codes.
// Its argument is the folder that stands for the repository's root.
package main

import (
	"bytes"
	"cmp"
	"embed"
	"go/format"
	"log"
	"os"
	"path"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// outputs are the generated files. Each has a template of the same name.
var outputs = []string{
	"server/inject/codes/zz_generated.codes.go",
	"docs/checks.md",
	"docs/reason-codes.md",
	"docs/protection-reasons.md",
}

//go:embed *.tmpl
var templates embed.FS

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: codesdoc FOLDER")
	}
	for _, output := range outputs {
		if err := write(os.Args[1], output); err != nil {
			log.Fatal(err)
		}
	}
}

func write(root, output string) error {
	text, err := render(output)
	if err != nil {
		return err
	}
	file := filepath.Join(root, output)
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, text, 0o644)
}

func render(output string) ([]byte, error) {
	name := path.Base(output) + ".tmpl"
	functions := template.FuncMap{"section": inSection, "grade": withGrade}
	parsed, err := template.New(name).Funcs(functions).ParseFS(templates, name)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := parsed.Execute(&text, codes.All()); err != nil {
		return nil, err
	}
	if path.Ext(output) == ".go" {
		return format.Source(text.Bytes())
	}
	return text.Bytes(), nil
}

// inSection returns the entries of a section. Those that findings link to on another page come last.
func inSection(section string) []codes.Entry {
	var own, shared []codes.Entry
	for _, entry := range codes.All() {
		switch section {
		case entry.Section:
			own = append(own, entry)
		case entry.Also.Section:
			entry.Text = entry.Also
			shared = append(shared, entry)
		}
	}
	return append(own, shared...)
}

// withGrade returns the reasons of a grade, with the meaning and the fix that they have as such.
func withGrade(grade string) []codes.Entry {
	var reasons []codes.Entry
	for _, entry := range codes.All() {
		if entry.Protection.Grade != grade {
			continue
		}
		entry.Meaning = cmp.Or(entry.Protection.Meaning, entry.Meaning)
		if fix := entry.Protection.Fix; fix != "" {
			entry.Fix = strings.ToUpper(fix[:1]) + fix[1:] + "."
		}
		reasons = append(reasons, entry)
	}
	return reasons
}
