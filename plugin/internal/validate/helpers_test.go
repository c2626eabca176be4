package validate

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
)

// validateText runs every check, as "validate -f -" does with that text and those options.
func validateText(t *testing.T, text string, options values.Options) Result {
	t.Helper()
	options.ValueFiles = []string{manifests.Stdin}
	v, err := values.Load(options, strings.NewReader(text))
	require.NoError(t, err)
	result, err := Values(v, values.DefaultNamespace)
	require.NoError(t, err)
	return result
}

// allFindings runs every check.
func allFindings(t *testing.T, text string) finding.List {
	t.Helper()
	return validateText(t, text, values.Options{}).Findings
}

var (
	sharedChart  = sync.OnceValue(values.Embedded)
	sharedSchema = sync.OnceValues(func() (*chartSchema, error) {
		return parseSchema(sharedChart().Schema)
	})
)

// findingsBeforeRendering runs the checks that need no rendering, on a chart and schema that are loaded once.
// It is many times faster than allFindings, which matters under the race detector.
func findingsBeforeRendering(t *testing.T, text string) finding.List {
	t.Helper()
	schema, err := sharedSchema()
	require.NoError(t, err)
	v := &values.Values{Chart: sharedChart()}
	require.NoError(t, yaml.Unmarshal([]byte(text), &v.User))

	c := newChecker(v, schema)
	require.NoError(t, c.checkValues())
	return c.findings.Sorted()
}

// fixCase is a set of values with one problem, and the same values after following its fix.
type fixCase struct {
	name   string
	faulty string
	fixed  string
	// want is the finding's "SEVERITY CODE KEY".
	want string
	// wantText is part of its message or fix.
	wantText string
	// fullRun also loads the values as a file and renders the chart, which is slower.
	fullRun bool
}

// runFixCases checks that each problem gives exactly one finding, and that its fix leaves none.
func runFixCases(t *testing.T, cases []fixCase) {
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			check := findingsBeforeRendering
			if test.fullRun {
				check = allFindings
			}

			findings := check(t, test.faulty)
			require.Len(t, findings, 1)
			found := findings[0]
			assert.Equal(t, test.want, fmt.Sprintf("%s %s %s", found.Severity, found.Code, found.Object))
			assert.Contains(t, found.Message+". "+found.Fix, test.wantText)

			assert.Empty(t, check(t, test.fixed), "after the fix")
		})
	}
}
