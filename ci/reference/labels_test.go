package main

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

func TestKeyLists(t *testing.T) {
	lists, err := keyLists([]byte(`package names

const Prefix = "example.io/"

const (
	// SizeLabel sets
	// the size.
	//
	// This paragraph is for programmers.
	SizeLabel = Prefix + "size"
	// ShapeLabel sets the shape.
	ShapeLabel = "other.io/shape"
)`))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{
		"SizeLabel": "- `example.io/size` sets the size.\n- `other.io/shape` sets the shape.",
	}, lists)
}

func TestKeyListsRejectsAKeyWithNoComment(t *testing.T) {
	_, err := keyLists([]byte(`package names; const (SizeLabel = "size")`))
	assert.ErrorContains(t, err, "SizeLabel needs a comment")
}

// This reads the engine's source, so that it also finds a key that is declared outside keysFile.
func TestEveryKeyOfTheEngineIsOnThePage(t *testing.T) {
	repository := os.DirFS("../..")
	page, err := labelsPage(repository)
	require.NoError(t, err)
	keyInSource := regexp.MustCompile(`(?:\bPrefix ?\+ ?"|"kagenti\.io/)([a-z][a-z0-9-]*)"`)

	var keys []string
	for _, folder := range []string{"server/inject", "crds"} {
		require.NoError(t, fs.WalkDir(repository, folder, func(file string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
				return err
			}
			source, err := fs.ReadFile(repository, file)
			for _, match := range keyInSource.FindAllStringSubmatch(string(source), -1) {
				keys = append(keys, names.Prefix+match[1])
			}
			return err
		}))
	}
	require.Subset(t, keys, []string{names.TypeLabel, "kagenti.io/auth-version"})

	for _, key := range keys {
		// The chart puts this one on its own webhook configuration.
		if key != names.CASecretAnnotation {
			assert.Contains(t, page, "- `"+key+"` ")
		}
	}
}
