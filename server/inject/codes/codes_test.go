package codes

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryEntryIsComplete(t *testing.T) {
	reporters := []Reporter{BySkip, ByRefusal, ByWarning, ByError, ByGuard, ByPlugin, ByProtection}
	for _, entry := range All() {
		t.Run(string(entry.Code), func(t *testing.T) {
			assert.Regexp(t, `^[a-z]+(-[a-z]+)*$`, entry.Code)
			assert.Regexp(t, `^[A-Z]\w+$`, entry.Name)
			assert.NotEmpty(t, entry.ReportedBy)
			assert.Subset(t, reporters, entry.ReportedBy)
			assert.Contains(t, []string{"server-down", "", "symptom", "risk"}, entry.Stage)

			assert.NotEmpty(t, entry.Severities)
			assert.Subset(t, []string{"error", "warning", "info", "skipped"}, entry.Severities)

			assert.Regexp(t, `^.+\.$`, entry.Meaning, "meaning must be sentences on one line")
			assert.Regexp(t, `^.+\.$`, entry.Fix, "fix must be sentences on one line")
			if entry.Protection != (Protection{}) || entry.IsReportedBy(ByProtection) {
				assertProtectionIsComplete(t, entry)
			}
		})
	}
}

func assertProtectionIsComplete(t *testing.T, entry Entry) {
	t.Helper()
	assert.Contains(t, []string{"full", "partial", "unknown", "none"}, entry.Protection.Grade)
	if !entry.IsReportedBy(BySkip) {
		assert.NotEmpty(t, entry.Protection.Cause)
		assert.NotEmpty(t, entry.Protection.Fix)
	}
}

func TestNoCodeIsRegisteredTwice(t *testing.T) {
	seen := map[Code]bool{}
	for _, entry := range All() {
		assert.False(t, seen[entry.Code], "%s is registered twice", entry.Code)
		seen[entry.Code] = true
	}
}

func TestLookup(t *testing.T) {
	entry, found := Lookup(SingleReplica)
	require.True(t, found)
	assert.Equal(t, "webhooks", entry.Section)
	assert.Equal(t, []string{"warning", "info"}, entry.Severities)

	_, found = Lookup("no-such-code")
	assert.False(t, found)
}

func TestIsFromWebhook(t *testing.T) {
	for code, want := range map[Code]bool{
		HostNetwork:      true,
		DuplicateRuntime: true,
		SingleReplica:    false,
		ProxyMissing:     false,
		"no-such-code":   false,
	} {
		assert.Equal(t, want, IsFromWebhook(code), code)
	}
}

func TestEveryCodeIsUsed(t *testing.T) {
	constant := regexp.MustCompile(`\bcodes\.(\w+)`)
	inGo := slices.Concat(capturesUnder(t, "server", constant, ".go"), capturesUnder(t, "plugin", constant, ".go"))
	inChart := codesInTheChart(t)
	for _, entry := range All() {
		isUsed := slices.Contains(inGo, entry.Name) || slices.Contains(inChart, string(entry.Code))
		assert.True(t, isUsed, "nothing reports %s", entry.Code)
	}
}

func TestTheChartGivesExactlyTheGuardsCodes(t *testing.T) {
	var registered []string
	for _, entry := range All() {
		if entry.IsReportedBy(ByGuard) {
			registered = append(registered, string(entry.Code))
		}
	}
	assert.ElementsMatch(t, registered, codesInTheChart(t))
}

// codesInTheChart returns the codes with which the guard's messages start.
func codesInTheChart(t *testing.T) []string {
	t.Helper()
	messageStart := regexp.MustCompile(`(?m)(?:^ *|['"])\[([a-z]+(?:-[a-z]+)*)\] `)
	return capturesUnder(t, "chart/templates", messageStart, ".yaml", ".tpl")
}

// capturesUnder returns what the pattern captures in the files under a folder of the repository, except in tests.
func capturesUnder(t *testing.T, folder string, pattern *regexp.Regexp, extensions ...string) []string {
	t.Helper()
	repository := os.DirFS("../../..")
	var captured []string
	err := fs.WalkDir(repository, folder, func(file string, _ fs.DirEntry, err error) error {
		if err != nil || !slices.Contains(extensions, path.Ext(file)) || strings.HasSuffix(file, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(repository, file)
		for _, match := range pattern.FindAllSubmatch(text, -1) {
			captured = append(captured, string(match[1]))
		}
		return err
	})
	require.NoError(t, err)
	slices.Sort(captured)
	return slices.Compact(captured)
}
