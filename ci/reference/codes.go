package main

import (
	"go/format"
	"io/fs"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

const (
	codesPageFile     = "docs/reference/codes.md"
	codeConstantsFile = "server/inject/codes/zz_generated.codes.go"
)

// codesPage returns the page of codes. It reads no file, since the registry is embedded.
func codesPage(fs.FS) (string, error) {
	return render("codes.md.tmpl", codes.All())
}

// codeConstants returns the Go constants of the same registry.
func codeConstants(fs.FS) (string, error) {
	text, err := render("zz_generated.codes.go.tmpl", codes.All())
	if err != nil {
		return "", err
	}
	formatted, err := format.Source([]byte(text))
	return string(formatted), err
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
