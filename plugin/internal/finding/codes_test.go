package finding

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

// codeRow matches a row of a Markdown table whose first cell is a code.
var codeRow = regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\|")

func documentedCodes(t *testing.T, page string) []Code {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "..", "docs", page))
	require.NoError(t, err)

	var codes []Code
	for _, row := range codeRow.FindAllSubmatch(text, -1) {
		codes = append(codes, Code(row[1]))
	}
	return codes
}

func TestTheDocsExplainEveryCode(t *testing.T) {
	assert.ElementsMatch(t, Codes, documentedCodes(t, "checks.md"))
	assert.Subset(t, documentedCodes(t, "reason-codes.md"), inject.Codes())
}
