package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestTheGeneratedCodesAreCurrent(t *testing.T) {
	for file, generate := range map[string]func(fs.FS) (string, error){codesPageFile: codesPage, codeConstantsFile: codeConstants} {
		committed, err := os.ReadFile(filepath.Join("..", "..", file))
		require.NoError(t, err)
		text, err := generate(nil)
		require.NoError(t, err)
		assert.Equal(t, text, string(committed), "%s is stale: run make generate", file)
	}
}

// A misspelt section would leave an entry off the page.
func TestEachCodeIsOnThePageOnce(t *testing.T) {
	text, err := codesPage(nil)
	require.NoError(t, err)
	for _, entry := range codes.All() {
		assert.Equal(t, 1, strings.Count(text, "\n### "+string(entry.Code)+"\n"), "headings of %s", entry.Code)
	}
}

// A section's introduction says what happens to the Pod, so it must be true of each code under it.
func TestEachCodeIsInTheSectionOfItsReporter(t *testing.T) {
	sectionOf := map[codes.Reporter]string{
		codes.BySkip:       "skips",
		codes.ByRefusal:    "refusals",
		codes.ByWarning:    "warnings",
		codes.ByError:      "errors",
		codes.ByGuard:      "denials-by-the-guard",
		codes.ByProtection: "protection-reasons",
	}
	for _, entry := range codes.All() {
		var allowed []string
		for _, reporter := range entry.ReportedBy {
			if section, found := sectionOf[reporter]; found {
				allowed = append(allowed, section)
			}
		}
		if len(allowed) > 0 {
			assert.Contains(t, allowed, entry.Section, entry.Code)
		}
	}
}

func TestLabel(t *testing.T) {
	for code, want := range map[codes.Code]string{
		codes.SingleReplica:     "Warning",
		codes.PodsNotInjected:   "Error, grade none",
		codes.InjectionDisabled: "Skip, grade none",
		codes.MeshUnsupported:   "Refusal",
		codes.PortClosed:        "Refusal or warning",
		codes.ProxyMissing:      "Denial",
		codes.PathsOpen:         "Grade partial",
	} {
		entry, _ := codes.Lookup(code)
		assert.Equal(t, want, label(entry), code)
	}
}
