// Package checktest builds snapshots for the tests of the checks, and runs their tables.
package checktest

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// Table is the table test of one check.
type Table struct {
	Check checks.Check
	// Base applies to every case, before the case's own options.
	Base []Option
	// SkippedWithout are the sources that, when unread, make the check report only that.
	SkippedWithout []cluster.Source
	Cases          []Case
}

type Case struct {
	Name  string
	Given []Option
	// Want is in the order of finding.List.Sorted. It is empty for a healthy snapshot.
	Want []Expected
	// Omitted is true if the check is left out of the checklist.
	Omitted bool
	// NoEvidence is part of the reason for which a check without findings does not pass.
	NoEvidence string
}

// Expected describes a finding. The message and the fix need only contain the given text.
type Expected struct {
	Code     codes.Code
	Severity finding.Severity
	Object   string
	Message  string
	Fix      string
	// Affected and culprit are compared only if they are set.
	Affected []string
	Culprit  string
}

// SkippedFor describes the finding for unread(source).
func SkippedFor(source cluster.Source) Expected {
	return Expected{
		Code:     codes.NotChecked,
		Severity: finding.Skipped,
		Object:   string(source),
		Message:  "could not be read: no answer",
		Fix:      "run this again",
	}
}

const WarnWithin = 30 * 24 * time.Hour

// EveryAgentSource lists the sources that every check on agents needs.
var EveryAgentSource = []cluster.Source{
	cluster.SourceInstalls,
	cluster.SourceServerConfig,
	cluster.SourceNamespaces,
	cluster.SourceAgents,
	cluster.SourceRuntimes,
}

func (table Table) Run(t *testing.T) {
	isHealthy := func(c Case) bool { return len(c.Want) == 0 && !c.Omitted && c.NoEvidence == "" }
	require.True(t, slices.ContainsFunc(table.Cases, isHealthy), "the table has no healthy case")
	require.ElementsMatch(t, table.SkippedWithout, table.Check.Needs)

	cases := slices.Clone(table.Cases)
	for _, source := range table.SkippedWithout {
		given := []Option{Unread(source)}
		if source == cluster.SourceInstalls {
			given = append(given, NotInstalled)
		}
		name := "skipped without " + string(source)
		cases = append(cases, Case{Name: name, Given: given, Want: []Expected{SkippedFor(source)}})
	}

	for i := range cases {
		cases[i].Given = slices.Concat(table.Base, cases[i].Given)
	}
	RunCases(t, table.Check, cases...)
}

// RunCases runs the check on each case.
func RunCases(t *testing.T, check checks.Check, cases ...Case) {
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			s := NewSnapshot(t, c.Given...)
			sections := checks.Run(agents.New(s, PluginVersion), WarnWithin, []checks.Group{{Checks: []checks.Check{check}}})
			if c.Omitted {
				assert.Empty(t, sections)
				return
			}
			require.Len(t, sections, 1)
			assertFindings(t, c.Want, sections[0].Findings.Sorted())
			if c.NoEvidence == "" {
				assert.Empty(t, sections[0].NoEvidence)
			}
			assert.Contains(t, sections[0].NoEvidence, c.NoEvidence)
		})
	}
}

func assertFindings(t *testing.T, want []Expected, found finding.List) {
	require.Len(t, found, len(want))
	for i, f := range found.Sorted() {
		require.NotEmpty(t, want[i].Message, "the case expects no message")
		require.NotEmpty(t, want[i].Fix, "the case expects no fix")
		assert.Equal(t, want[i].Code, f.Code)
		assert.Equal(t, want[i].Severity, f.Severity)
		entry, _ := codes.Lookup(f.Code)
		assert.Contains(t, entry.Severities, string(f.Severity), "the registry must list each severity of %s", f.Code)
		assert.Equal(t, want[i].Object, f.Object)
		assert.Contains(t, f.Message, want[i].Message)
		assert.Contains(t, f.Fix, want[i].Fix)
		if want[i].Affected != nil {
			assert.Equal(t, want[i].Affected, objectsOf(f.Affected))
		}
		if want[i].Culprit != "" {
			assert.Equal(t, want[i].Culprit, f.Culprit.Object)
		}
	}
}

func objectsOf(subjects []finding.Subject) []string {
	var objects []string
	for _, subject := range subjects {
		objects = append(objects, subject.Object)
	}
	return objects
}

// OldCluster makes every check apply.
var OldCluster = Edit(func(s *cluster.Snapshot) { s.ServerVersion = "v1.30.0" })
