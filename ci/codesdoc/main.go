// Command codesdoc writes the Go constants and the manual's page of codes from the registry in server/inject/codes.
// Its argument is the folder that stands for the repository's root.
package main

import (
	"bytes"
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

const page = "docs/reference/codes.md"

// outputs are the generated files. Each has a template of the same name.
var outputs = []string{"server/inject/codes/zz_generated.codes.go", page}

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
	functions := template.FuncMap{"section": inSection, "label": label}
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

func inSection(section string) []codes.Entry {
	var entries []codes.Entry
	for _, entry := range codes.All() {
		if entry.Section == section {
			entries = append(entries, entry)
		}
	}
	return entries
}

// label returns the words with which an entry starts, such as "Error, grade none".
func label(entry codes.Entry) string {
	grade := entry.Protection.Grade
	if entry.IsReportedBy(codes.ByProtection) {
		return "Grade " + grade
	}
	if grade == "" {
		return kind(entry)
	}
	return kind(entry) + ", grade " + grade
}

// kind returns what the webhook or the guard does to the Pod, or else the code's usual severity.
func kind(entry codes.Entry) string {
	switch {
	case entry.IsReportedBy(codes.BySkip):
		return "Skip"
	case entry.IsReportedBy(codes.ByRefusal) && entry.IsReportedBy(codes.ByWarning):
		return "Refusal or warning"
	case entry.IsReportedBy(codes.ByRefusal):
		return "Refusal"
	case entry.IsReportedBy(codes.ByGuard):
		return "Denial"
	}
	severity := entry.Severities[0]
	return strings.ToUpper(severity[:1]) + severity[1:]
}
