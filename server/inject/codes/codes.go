// Package codes is the registry of every code that the webhook, the guard and the plugin report.
//
// A code is one entry in a YAML file of this folder. From those entries, make generate writes the Go constants, and
// docs/reference/codes.md.
package codes

import (
	"embed"
	"fmt"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Code is the stable name of a reason or a finding, the same in messages, logs, metrics and docs.
type Code string

// Reporter says who gives a code, and as what.
type Reporter string

// The first four are the webhook's answers.
const (
	BySkip    Reporter = "skip"
	ByRefusal Reporter = "refusal"
	ByWarning Reporter = "warning"
	ByError   Reporter = "error"
	ByGuard   Reporter = "guard"
	// ByPlugin is for the plugin's own findings, and not for the webhook's codes that it passes on.
	ByPlugin Reporter = "plugin"
	// ByProtection is for a code that is only the reason of a protection grade.
	ByProtection Reporter = "protection"
)

// Entry is what the registry knows about a code.
type Entry struct {
	Code Code `yaml:"code"`
	// Name is the name of the Go constant.
	Name       string     `yaml:"name"`
	ReportedBy []Reporter `yaml:"reportedBy"`
	// Severities lists those that a finding with this code can have, the usual one first.
	Severities []string `yaml:"severities"`
	// Stage orders findings of one severity: "server-down", "" for a cause, "symptom" or "risk".
	Stage string `yaml:"stage"`

	// Section is the anchor of the heading above the entry in the manual.
	Section string `yaml:"section"`
	// Meaning and Fix are the entry's text in the manual, in sentences of Markdown. Meaning also describes the code's
	// SARIF rule, so it must be clear without Fix.
	Meaning string `yaml:"meaning"`
	Fix     string `yaml:"fix"`

	// Protection is empty unless the code is the reason of a protection grade.
	Protection Protection `yaml:"protection"`
}

// Protection describes a code as the reason of a protection grade.
type Protection struct {
	// Grade is the best that a workload with this reason can have: "full", "partial", "unknown" or "none".
	Grade string `yaml:"grade"`
	// Cause and Fix are the plain text that the plugin prints. They are empty for a skip that brings its own.
	Cause string `yaml:"cause"`
	Fix   string `yaml:"fix"`
}

// Lookup returns a code's entry. The caller must not change its slices.
func Lookup(code Code) (Entry, bool) {
	entry, found := entriesByCode()[code]
	return entry, found
}

// All returns every entry, in the order of the files.
func All() []Entry {
	return slices.Clone(entries())
}

// IsFromWebhook reports whether the webhook of this release can answer with the code.
func IsFromWebhook(code Code) bool {
	entry, _ := Lookup(code)
	return entry.IsReportedBy(BySkip, ByRefusal, ByWarning, ByError)
}

// IsReportedBy reports whether any of the reporters gives the code.
func (e Entry) IsReportedBy(reporters ...Reporter) bool {
	return slices.ContainsFunc(reporters, func(r Reporter) bool { return slices.Contains(e.ReportedBy, r) })
}

//go:embed *.yaml
var files embed.FS

// entries parses the files on first use. The server needs only the constants, so it never does.
var entries = sync.OnceValue(func() []Entry {
	var all []Entry
	for _, name := range []string{"checks.yaml", "reason-codes.yaml", "protection-reasons.yaml"} {
		parsed, err := parse(name)
		if err != nil {
			// The files are embedded, so make generate and the tests meet this first.
			panic(fmt.Sprintf("server/inject/codes/%s: %v", name, err))
		}
		all = append(all, parsed...)
	}
	return all
})

var entriesByCode = sync.OnceValue(func() map[Code]Entry {
	byCode := make(map[Code]Entry, len(entries()))
	for _, entry := range entries() {
		byCode[entry.Code] = entry
	}
	return byCode
})

func parse(name string) ([]Entry, error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	decoder := yaml.NewDecoder(file)
	decoder.KnownFields(true)
	var parsed []Entry
	if err := decoder.Decode(&parsed); err != nil {
		return nil, err
	}
	return parsed, nil
}
