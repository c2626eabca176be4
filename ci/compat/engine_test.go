//go:build compat

package compat

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/compat/internal/driver/protocol"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const (
	driverPackage = "./ci/compat/internal/driver"
	// differencesShown keeps the output readable when one mistake changes every Pod.
	differencesShown = 5
)

func TestTheEngineGivesTheReleasedPods(t *testing.T) {
	released := releasedTree(t)
	current := currentTree()

	require.NoError(t, os.RemoveAll(released.path(driverPackage)))
	require.NoError(t, os.CopyFS(released.path(driverPackage), os.DirFS(current.path(driverPackage))))
	releasedDriver := released.build(t, driverPackage)
	currentDriver := current.build(t, driverPackage)

	cases := slices.Concat(exampleCases(t, released, current), generatedCases(t), configCases(t))
	releasedResults := runDriver(t, releasedDriver, cases.forReleased())

	resubmitted := resubmittedCases(t, cases, releasedResults)
	cases = append(cases, resubmitted...)
	releasedResults = append(releasedResults, runDriver(t, releasedDriver, resubmitted.forReleased())...)
	currentResults := runDriver(t, currentDriver, cases.forCurrent())

	var differences []difference
	for i, pair := range cases {
		differences = append(differences, compareResults(pair.current, releasedResults[i], currentResults[i])...)
	}
	unexpected, unused := applyExceptions(differences, engineExceptions)
	reportDifferences(t, unexpected)
	for _, e := range unused {
		t.Errorf("The exception %q matches no difference. Remove it, or generate a Pod that shows it.", e.name)
	}
	for _, e := range engineExceptions {
		assert.NotEmpty(t, e.reason, "the exception %q needs a reason", e.name)
	}

	t.Logf("Compared %d cases.", len(cases))
	assertCasesReachEveryResult(t, released, releasedResults)
}

func runDriver(t *testing.T, driver string, cases []protocol.Case) []protocol.Result {
	t.Helper()
	var input bytes.Buffer
	encoder := json.NewEncoder(&input)
	for _, testCase := range cases {
		require.NoError(t, encoder.Encode(testCase))
	}

	command := exec.CommandContext(t.Context(), driver)
	command.Stdin = &input
	output := testenv.Run(command)
	require.Zero(t, output.ExitCode, "%s failed: %s", driver, output.Stderr)

	results := make([]protocol.Result, len(cases))
	decoder := json.NewDecoder(strings.NewReader(output.Stdout))
	for i := range results {
		require.NoError(t, decoder.Decode(&results[i]))
	}
	return results
}

// reportDifferences shows the first difference in each field, up to a limit, with the input that causes it.
func reportDifferences(t *testing.T, differences []difference) {
	t.Helper()
	countByField := map[string]int{}
	for _, d := range differences {
		countByField[d.field]++
		if countByField[d.field] > 1 || len(countByField) > differencesShown {
			continue
		}
		input, err := json.Marshal(d.input)
		require.NoError(t, err)
		t.Errorf("%s\nInput: %.6000s", d, input)
	}
	if len(differences) > 0 {
		t.Errorf("Differences by field: %v\nList a deliberate one in ci/compat/exceptions_test.go.", countByField)
	}
}

var codeInNotice = regexp.MustCompile(`"\[([a-z-]+)\] `)

// assertCasesReachEveryResult fails when the inputs are too narrow for their agreement to prove much.
func assertCasesReachEveryResult(t *testing.T, released tree, results []protocol.Result) {
	t.Helper()
	seen := map[string]bool{}
	for _, result := range results {
		assert.NotContains(t, result, "panic")
		for field, value := range result {
			if strings.HasSuffix(field, ".outcome") {
				seen[strings.Trim(string(value), `"`)] = true
			}
			if strings.HasSuffix(field, ".reasons") || strings.HasSuffix(field, ".warnings") {
				for _, match := range codeInNotice.FindAllSubmatch(value, -1) {
					seen[string(match[1])] = true
				}
			}
		}
	}

	reached := slices.Sorted(maps.Keys(seen))
	assert.Subset(t, reached, []string{"injected", "completed", "mirrored", "unchanged", "skipped", "refused"})
	assert.Subset(t, reached, engineCodes(t, released))
}

func engineCodes(t *testing.T, tr tree) []string {
	t.Helper()
	output := testenv.Run(exec.CommandContext(t.Context(), tr.build(t, driverPackage), "codes"))
	require.NoError(t, output.Err)
	return strings.Fields(output.Stdout)
}
