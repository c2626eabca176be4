package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestWriteGitHub(t *testing.T) {
	t.Chdir(t.TempDir())
	inFile := newFinding(finding.Warning, "slow", "Pod a\n::error::100% ##[error]")
	inFile.Position = finding.Position{File: "a,b:c.yaml", Line: 3}
	inFlag := newFinding(finding.Error, codes.SingleReplica, "replicaCount")
	inFlag.Position = finding.Position{File: "--set"}

	var output strings.Builder
	require.NoError(t, (&Report{Findings: finding.List{inFlag, inFile}}).WriteGitHub(&output))

	url := codesURL + "#single-replica"
	assert.Equal(t, `::error title=single-replica::--set replicaCount: the cause. Fix: the fix (see `+url+`)
::warning title=slow,file=a%2Cb%3Ac.yaml,line=3::Pod a\n::error::100%25 ## [error]: the cause. Fix: the fix
1 error, 1 warning, 0 info, 0 skipped
`, output.String())
}

func TestGitHubGetsTenAnnotationsOfALevelAtMost(t *testing.T) {
	var findings finding.List
	add := func(count int, severity finding.Severity, code codes.Code) {
		for i := range count {
			findings.Add(newFinding(severity, code, fmt.Sprintf("::%02d 100%% ##[error]", i)))
		}
	}
	add(10, finding.Error, "broken")
	add(11, finding.Warning, "slow")
	add(1, finding.Warning, codes.ProtectionReduced)
	add(10, finding.Info, "odd")
	add(1, finding.Skipped, "unread")

	var output strings.Builder
	require.NoError(t, (&Report{Findings: findings}).WriteGitHub(&output))
	linesWith := func(prefix string) []string {
		return lists.Filter(strings.Split(output.String(), "\n"), func(line string) bool { return strings.HasPrefix(line, prefix) })
	}

	assert.Len(t, linesWith("::"), 30)
	assert.Len(t, linesWith("::error title=broken::"), 10, "ten need no summary")

	warnings := linesWith("::warning ")
	require.Len(t, warnings, 10)
	assert.Contains(t, warnings[0], "title=protection-reduced")
	assert.Equal(t, "::warning title=3 more warnings::3 more warnings follow in this step's log, since GitHub shows only 10: 3 slow",
		warnings[9])
	assert.Equal(t, []string{
		"warning [slow] ::08 100% ## [error]: the cause. Fix: the fix",
		"warning [slow] ::09 100% ## [error]: the cause. Fix: the fix",
		"warning [slow] ::10 100% ## [error]: the cause. Fix: the fix",
	}, linesWith("warning "))

	notices := linesWith("::notice ")
	require.Len(t, notices, 10, "two severities share that level")
	assert.Contains(t, notices[9], "2 more notices follow")
	assert.Contains(t, notices[9], ": 1 odd, 1 unread")
	assert.Len(t, linesWith("skipped [unread] "), 1)
}
