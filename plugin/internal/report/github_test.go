package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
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

	url := docsURL + "checks.md#single-replica"
	assert.Equal(t, `::error title=single-replica::--set replicaCount: the cause. Fix: the fix (see `+url+`)
::warning title=slow,file=a%2Cb%3Ac.yaml,line=3::Pod a\n::error::100%25 ## [error]: the cause. Fix: the fix
1 error, 1 warning, 0 info, 0 skipped
`, output.String())
}
