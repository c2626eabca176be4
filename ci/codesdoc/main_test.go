package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func rendered(t *testing.T, output string) string {
	t.Helper()
	text, err := render(output)
	require.NoError(t, err)
	return string(text)
}

func TestTheGeneratedFilesAreCurrent(t *testing.T) {
	for _, output := range outputs {
		committed, err := os.ReadFile(filepath.Join("..", "..", output))
		require.NoError(t, err)
		assert.Equal(t, rendered(t, output), string(committed), "%s is stale: run make generate", output)
	}
}

// A misspelt section would leave an entry off the page.
func TestEachCodeIsOnThePageOnce(t *testing.T) {
	text := rendered(t, page)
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
