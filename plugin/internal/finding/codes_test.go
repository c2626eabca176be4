package finding

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

func documented[C ~string](t *testing.T, page string) (codes []C) {
	text, err := os.ReadFile("../../../docs/" + page)
	require.NoError(t, err)
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\|").FindAllSubmatch(text, -1) {
		codes = append(codes, C(row[1]))
	}
	return codes
}

func TestTheDocsExplainEveryCode(t *testing.T) {
	assert.ElementsMatch(t, Codes, documented[Code](t, "checks.md"))
	assert.Subset(t, documented[inject.Code](t, "reason-codes.md"), inject.Codes())
}
