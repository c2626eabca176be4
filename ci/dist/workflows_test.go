package main

import (
	"go/version"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestWorkflowsUseTheLatestPatchOfTheModulesGo(t *testing.T) {
	goDirective := regexp.MustCompile(`(?m)^go (\S+)$`).FindStringSubmatch(readFile(t, testenv.Path("go.mod")))
	require.NotNil(t, goDirective)
	majorAndMinor := strings.TrimPrefix(version.Lang("go"+goDirective[1]), "go")

	for _, name := range []string{"checks.yaml", "release.yaml", "vulncheck.yaml"} {
		t.Run(name, func(t *testing.T) {
			workflow := readFile(t, testenv.Path(".github", "workflows", name))
			assert.Contains(t, workflow, "go-version: "+majorAndMinor+".x\n")
			assert.Contains(t, workflow, "check-latest: true\n")
			assert.NotContains(t, workflow, "go-version-file")
		})
	}
}

func TestTheWorkflowRunsTheTargetsOfCIRun(t *testing.T) {
	// Only the cluster of the end-to-end tests differs.
	script := strings.ReplaceAll(readFile(t, testenv.Path(".ci", "run")), "CLUSTER=node", "CLUSTER=kind")
	var targets []string
	for _, match := range regexp.MustCompile(`(?m)^make (.+)$`).FindAllStringSubmatch(script, -1) {
		targets = append(targets, match[1])
	}

	workflow := readFile(t, testenv.Path(".github", "workflows", "checks.yaml"))
	assert.Contains(t, workflow, "target: ["+strings.Join(targets, ", ")+"]\n")
}
