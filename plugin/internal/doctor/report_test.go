package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
)

func TestWebhooksFromFilesDrawANoteFromKubernetes137(t *testing.T) {
	notesAt := func(serverVersion string) []string {
		return notesOn(&cluster.Snapshot{Platform: cluster.Platform{ServerVersion: serverVersion}})
	}

	assert.Empty(t, notesAt(""), "manifests have no API server")
	assert.Empty(t, notesAt("v1.36.4"))
	require.Len(t, notesAt("v1.37.0-gke.1"), 1)
	assert.Contains(t, notesAt("v1.37.0")[0], "from its own files")
}
