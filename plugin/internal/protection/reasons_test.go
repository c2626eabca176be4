package protection

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheManualListsEachReasonWithItsGrade(t *testing.T) {
	page, err := os.ReadFile(filepath.Join("..", "..", "..", "docs", "status.md"))
	require.NoError(t, err)

	for _, reason := range []Reason{
		NoProxy, Excluded, NoInjector, NotInjected, Refused, AnswersWithoutToken, portExcluded, portUnprotected,
		bypassAll, pathsOpen, PortCaptureUnproved, MovedPortOpen, NotProved, dottedPathsOpen, keysNeverRefreshed,
		MeshUnchecked, NotKnown, retired, RulesOutdated, AuthUnusable,
	} {
		assert.Contains(t, string(page), "| `"+string(reason.Code)+"` | "+string(reason.grade)+" |")
	}
}
