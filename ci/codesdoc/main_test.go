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

// A misspelt section or grade would leave an entry off its page.
func TestEachCodeIsOnThePagesOfItsReporters(t *testing.T) {
	belongsOn := map[string]func(codes.Entry) bool{
		"checks.md":             func(e codes.Entry) bool { return e.IsReportedBy(codes.ByPlugin) },
		"reason-codes.md":       func(e codes.Entry) bool { return codes.IsFromWebhook(e.Code) || e.IsReportedBy(codes.ByGuard) },
		"protection-reasons.md": func(e codes.Entry) bool { return e.Protection != codes.Protection{} },
	}
	for page, belongs := range belongsOn {
		text := rendered(t, "docs/"+page)
		for _, entry := range codes.All() {
			want := 0
			if entry.Page == page || belongs(entry) {
				want = 1
			}
			assert.Equal(t, want, strings.Count(text, "\n### "+string(entry.Code)+"\n"), "headings of %s in %s", entry.Code, page)
		}
	}
}
