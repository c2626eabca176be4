package checks

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// checkTable is the table test of one check.
type checkTable struct {
	check Check
	// base applies to every case, before the case's own options.
	base []option
	// skippedWithout are the sources that, when unread, make the check report only that.
	skippedWithout []cluster.Source
	cases          []checkCase
}

type checkCase struct {
	name  string
	given []option
	// want is in the order of finding.List.Sorted. It is empty for a healthy snapshot.
	want []expected
	// omitted is true if the check is left out of the checklist.
	omitted bool
	// noEvidence is part of the reason for which a check without findings does not pass.
	noEvidence string
}

// expected describes a finding. The message and the fix need only contain the given text.
type expected struct {
	code     codes.Code
	severity finding.Severity
	object   string
	message  string
	fix      string
	// affected and culprit are compared only if they are set.
	affected []string
	culprit  string
}

// skippedFor describes the finding for unread(source).
func skippedFor(source cluster.Source) expected {
	return expected{
		code:     codes.NotChecked,
		severity: finding.Skipped,
		object:   string(source),
		message:  "could not be read: no answer",
		fix:      "run this again",
	}
}

const warnWithin = 30 * day

// everyAgentSource lists the sources that every check on agents needs.
var everyAgentSource = []cluster.Source{
	cluster.SourceInstalls,
	cluster.SourceServerConfig,
	cluster.SourceNamespaces,
	cluster.SourceAgents,
	cluster.SourceRuntimes,
}

func (table checkTable) run(t *testing.T) {
	isHealthy := func(c checkCase) bool { return len(c.want) == 0 && !c.omitted && c.noEvidence == "" }
	require.True(t, slices.ContainsFunc(table.cases, isHealthy), "the table has no healthy case")
	require.ElementsMatch(t, table.skippedWithout, table.check.needs)

	cases := slices.Clone(table.cases)
	for _, source := range table.skippedWithout {
		given := []option{unread(source)}
		if source == cluster.SourceInstalls {
			given = append(given, notInstalled)
		}
		name := "skipped without " + string(source)
		cases = append(cases, checkCase{name: name, given: given, want: []expected{skippedFor(source)}})
	}

	for i := range cases {
		cases[i].given = slices.Concat(table.base, cases[i].given)
	}
	runCases(t, table.check, cases...)
}

// runCases runs the check on each case.
func runCases(t *testing.T, check Check, cases ...checkCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := newSnapshot(t, c.given...)
			sections := Run(agents.New(s, pluginVersion), warnWithin, []Group{{Checks: []Check{check}}})
			if c.omitted {
				assert.Empty(t, sections)
				return
			}
			require.Len(t, sections, 1)
			assertFindings(t, c.want, sections[0].Findings.Sorted())
			if c.noEvidence == "" {
				assert.Empty(t, sections[0].NoEvidence)
			}
			assert.Contains(t, sections[0].NoEvidence, c.noEvidence)
		})
	}
}

func assertFindings(t *testing.T, want []expected, found finding.List) {
	require.Len(t, found, len(want))
	for i, f := range found.Sorted() {
		require.NotEmpty(t, want[i].message, "the case expects no message")
		require.NotEmpty(t, want[i].fix, "the case expects no fix")
		assert.Equal(t, want[i].code, f.Code)
		assert.Equal(t, want[i].severity, f.Severity)
		assert.Equal(t, want[i].object, f.Object)
		assert.Contains(t, f.Message, want[i].message)
		assert.Contains(t, f.Fix, want[i].fix)
		if want[i].affected != nil {
			assert.Equal(t, want[i].affected, objectsOf(f.Affected))
		}
		if want[i].culprit != "" {
			assert.Equal(t, want[i].culprit, f.Culprit.Object)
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

var (
	checkDeclaration = regexp.MustCompile(`(?m)^var (\w+) = Check\{\n\tName: +"[a-z-]+",\n\tTitle: +"(.*)",$`)
	tableDeclaration = regexp.MustCompile(`(?m)^\tcheckTable\{\n\t\tcheck: +(\w+),$`)
)

// This reads the source, so that it gives the same answer whichever other tests are run.
func TestEveryCheckIsRegisteredAndHasATableTest(t *testing.T) {
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	var declaredTitles []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, declaration := range checkDeclaration.FindAllStringSubmatch(string(source), -1) {
			declaredTitles = append(declaredTitles, declaration[2])
			testFile := strings.TrimSuffix(file, ".go") + "_test.go"
			assert.Contains(t, checksTestedIn(t, testFile), declaration[1], "%s needs a checkTable for it", testFile)
		}
	}

	registeredTitles := sets.New[string]()
	for _, group := range slices.Concat(Doctor, Audit, Certs) {
		for _, check := range group.Checks {
			registeredTitles.Insert(check.Title)
		}
	}
	assert.ElementsMatch(t, declaredTitles, sets.List(registeredTitles))
}

func checksTestedIn(t *testing.T, testFile string) []string {
	source, err := os.ReadFile(testFile)
	require.NoError(t, err, "each check needs a test file beside it")
	var names []string
	for _, table := range tableDeclaration.FindAllStringSubmatch(string(source), -1) {
		names = append(names, table[1])
	}
	return names
}

func TestRunKeepsTheOrderOfGroupsAndChecks(t *testing.T) {
	groups := []Group{
		{Name: "First", Checks: []Check{timeoutCheck, crdCheck, wildcardsCheck}},
		{Name: "Second", Checks: []Check{typosCheck}},
	}
	want := []finding.Section{
		{Name: "timeouts", Group: "First", Title: timeoutCheck.Title},
		{Name: "wildcards", Group: "First", Title: wildcardsCheck.Title},
		{Name: "typos", Group: "Second", Title: typosCheck.Title},
	}
	assert.Equal(t, want, Run(agents.New(newSnapshot(t, mutating("a")), pluginVersion), warnWithin, groups))
}

func TestChecksHaveDistinctNames(t *testing.T) {
	names := sets.New[string]()
	for _, group := range Doctor {
		for _, check := range group.Checks {
			assert.False(t, names.Has(check.Name), check.Name)
			names.Insert(check.Name)
		}
	}
}

// A new check must say what it needs as evidence, or be added here.
func TestAnEmptyClusterPassesOnlyTheChecksThatItIsEvidenceFor(t *testing.T) {
	var passed []string
	for _, section := range Run(agents.New(newSnapshot(t), pluginVersion), warnWithin, Doctor) {
		if section.Result() == finding.Passed {
			passed = append(passed, section.Name)
		}
	}
	assert.Equal(t, []string{"kubernetes-version", "other-injectors", "typos"}, passed)
}

func TestNoCheckPassesWithoutASourceThatItReads(t *testing.T) {
	for _, group := range Doctor {
		for _, check := range group.Checks {
			for _, source := range slices.Concat(check.needs, check.alsoReads) {
				t.Run(check.Name+" without "+string(source), func(t *testing.T) {
					s := newSnapshot(t, installed(), server("kagenti", "Deployment", 2), kagentiAgent,
						configured(portCaptureConfig), oldCluster, unread(source))

					sections := Run(agents.New(s, pluginVersion), warnWithin, []Group{{Checks: []Check{check}}})

					require.Len(t, sections, 1)
					assert.Contains(t, sections[0].Findings, finding.Unread(source, s.Unread[source]))
				})
			}
		}
	}
}

// oldCluster makes every check apply.
var oldCluster = edit(func(s *cluster.Snapshot) { s.ServerVersion = "v1.30.0" })
