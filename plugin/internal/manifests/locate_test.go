package manifests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// sampleDocument starts on line 2 of its file, so that lines of the document and of the file differ.
func sampleDocument(t *testing.T) *Document {
	t.Helper()
	documents, problems := Documents("a.yaml", []byte(`# 1
---
base: &base
  inherited: 4
  overridden: 5
list:
  - 7
  - key: 8
alias: *base
merged:
  <<: *base
  overridden: 12
nested:
  twice: 14
  twice: 15
`))
	require.Empty(t, problems)
	require.Len(t, documents, 1)
	return documents[0]
}

func TestLocate(t *testing.T) {
	document := sampleDocument(t)
	tests := []struct {
		name      string
		path      string
		wantLine  int
		wantSteps int
	}{
		{name: "key", path: "base.inherited", wantLine: 4, wantSteps: 2},
		{name: "key in a list item", path: "list.1.key", wantLine: 8, wantSteps: 3},
		{name: "through an alias", path: "alias.inherited", wantLine: 4, wantSteps: 2},
		{name: "through a merge key", path: "merged.inherited", wantLine: 4, wantSteps: 2},
		{name: "own key over a merged one", path: "merged.overridden", wantLine: 12, wantSteps: 2},
		{name: "last of two equal keys", path: "nested.twice", wantLine: 15, wantSteps: 2},
		{name: "absent key", path: "nested.absent", wantLine: 13, wantSteps: 1},
		{name: "index out of range", path: "list.2", wantLine: 6, wantSteps: 1},
		{name: "key under a scalar", path: "list.0.key", wantLine: 7, wantSteps: 2},
		{name: "absent first key", path: "absent", wantLine: 3, wantSteps: 0},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			position, steps := document.Locate(strings.Split(test.path, "."))
			assert.Equal(t, finding.Position{File: "a.yaml", Line: test.wantLine}, position)
			assert.Equal(t, test.wantSteps, steps)
		})
	}
}

func TestShadowedKeys(t *testing.T) {
	found := sampleDocument(t).ShadowedKeys()
	require.Len(t, found, 1)
	assert.Equal(t, []string{"nested", "twice"}, found[0].Path)
	assert.Equal(t, finding.Position{File: "a.yaml", Line: 14}, found[0].At)
}

func TestSubjectGivesTheLineOfEachObject(t *testing.T) {
	tests := []struct {
		name     string
		text     string
		wantLine int
	}{
		{name: "second YAML document", text: bothPods, wantLine: 11},
		{name: "CRLF", text: strings.ReplaceAll(bothPods, "\n", "\r\n"), wantLine: 11},
		{name: "second value of a JSON stream", text: podAJSON + "\n\n" + podBJSON, wantLine: 3},
		{name: "second item of a List", text: jsonList("List", podAJSON, "\n"+podBJSON), wantLine: 2},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			objects := readString(test.text).Objects
			require.Len(t, objects, 2)
			assert.True(t, objects[1].Is("", "Pod"))
			assert.False(t, objects[1].Is("apps", "Pod"))

			want := finding.About("Pod", "", "b")
			want.Position = finding.Position{File: "stdin", Line: test.wantLine}
			assert.Equal(t, want, objects[1].Subject("metadata", "name"))
		})
	}
}

func TestOnlyALargeDocumentKeepsItsTree(t *testing.T) {
	const fields = "---\n# A comment.\na:\n  b: 1\n  b: 2\n"
	documents, problems := Documents("a.yaml", []byte(fields+fields+"c: "+strings.Repeat("x", maxReparsedSize)))
	require.Empty(t, problems)
	require.Len(t, documents, 2)
	assert.Nil(t, documents[0].keptTree)
	assert.NotNil(t, documents[1].keptTree)

	for i, document := range documents {
		start, _ := document.Locate(nil)
		field, _ := document.Locate([]string{"a", "b"})
		assert.Equal(t, []int{5*i + 3, 5*i + 5}, []int{start.Line, field.Line})
		assert.Len(t, document.ShadowedKeys(), 1)
	}
}
