package compat

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestOnlyTheFirstColumnOfANewerRemovedTableCounts(t *testing.T) {
	changelog := strings.ReplaceAll(`
## 0.3.0 (not yet released)

The text names 'in-text'.

| Removed value | Use |
|---|---|
| 'first', 'second' | 'replacement' |

| Removed code | Use |
|---|---|
| 'other-kind' | |

## 0.2.0

| Removed value | Use |
|---|---|
| 'older' | |
`, "'", "`")

	names, err := removedNames(changelog, "0.2.0", "value")
	require.NoError(t, err)
	assert.Equal(t, []string{"first", "second"}, sets.List(names))

	_, err = removedNames(changelog, "0.3.0", "value")
	assert.EqualError(t, err, `the changelog has no section "0.3.0"`)
}

func TestGoneNamesAreTheOutermostOnes(t *testing.T) {
	released := sets.New("kept", "kept.key", "kept=choice", "gone", "gone.key", "gone[].key", "gone --flag", "gone-too")
	current := sets.New("kept", "new")

	assert.Equal(t, []string{"gone", "gone-too", "kept.key", "kept=choice"}, sets.List(goneNames(released, current)))
}

func TestValueNamesFollowReferencesListsAndEnums(t *testing.T) {
	names, err := valueNames([]byte(`{
		"definitions": {"toggle": {"properties": {"enabled": {"type": "boolean"}}}},
		"properties": {
			"guard": {"allOf": [{"$ref": "#/definitions/toggle"}]},
			"rules": {"items": {"properties": {"action": {"else": {"enum": ["deny"]}}}}}
		}}`))

	require.NoError(t, err)
	want := []string{"guard", "guard.enabled", "rules", "rules[].action", "rules[].action=deny"}
	assert.Equal(t, want, sets.List(names))
}
