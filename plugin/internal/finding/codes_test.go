package finding

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// codeEntry matches an entry of the manual: the code as a heading, a paragraph, perhaps a severity, and a fix.
var codeEntry = regexp.MustCompile(`(?m)^### (.*)(\n\n.+\n\n(?:- \*\*Severity:\*\* .+\n- )?\*\*Fix:\*\* .+)?`)

// codesOutsideTheEngine come from the server's internal packages and from the chart's guard.
var codesOutsideTheEngine = []codes.Code{
	"not-a-pod-create", "too-many-items", codes.OwnerUnreadable, "service-account-failed", "agent-runtimes-over-limit",
	"agent-runtimes-unknown", "starting", "internal-error", "overloaded", "unknown-caller",
	"proxy-missing", "proxy-config-changed", "proxy-image-changed", "privileged-debug-container", "outside-mirror",
}

func documentedCodes(t *testing.T, page string) []codes.Code {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "..", "docs", page))
	require.NoError(t, err)

	var found []codes.Code
	for _, entry := range codeEntry.FindAllStringSubmatch(string(text), -1) {
		assert.NotEmpty(t, entry[2], "the entry of %s needs a paragraph and a fix", entry[1])
		found = append(found, codes.Code(entry[1]))
	}
	return found
}

func TestTheDocsExplainEveryCodeAndNoOther(t *testing.T) {
	assert.ElementsMatch(t, codes.OfPlugin, documentedCodes(t, "checks.md"))
	assert.ElementsMatch(t, slices.Concat(codes.OfEngine, codesOutsideTheEngine), documentedCodes(t, "reason-codes.md"))
}
