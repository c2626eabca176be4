package manifests

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABuiltObjectIsPlacedAtTheLongestNameWithinItsOwn(t *testing.T) {
	read := func(text string) []Object {
		var input Input
		input.Add("a.yaml", []byte(text))
		require.Empty(t, input.Problems)
		return input.Objects
	}
	secret := "---\n{apiVersion: v1, kind: Secret, metadata: {name: x-ab}}\n"
	file := newSourceFile(read(configMapNamed("a") + configMapNamed("cd") + configMapNamed("ab") + configMapNamed("a") + secret))

	for name, wantLine := range map[string]int{"a": 2, "x-a-z": 2, "x-ab": 6, "ab-cd": 4, "other": 0} {
		source, found := file.sourceOf(read(configMapNamed(name))[0])
		require.Equal(t, wantLine > 0, found, name)
		if found {
			assert.Equal(t, wantLine, source.Subject().Line, name)
		}
	}
}
