package reload

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAGoodFileReplacesTheInjector(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	write := func(content string) { require.NoError(t, os.WriteFile(path, []byte(content), 0o600)) }
	write("imagse: {}")
	_, err := New(path, "")
	require.ErrorContains(t, err, "imagse: unknown key")

	write("fsGroup: 1")
	r, err := New(path, "")
	require.NoError(t, err)
	good := r.Injector()
	for _, content := range []string{"fsGroup: 1", "", "fsGroup: 2\nimagse: {}", "images: {pullPolicy: Sometimes}"} {
		write(content)
		r.poll()
		assert.Same(t, good, r.Injector(), "%q", content)
	}
	require.NoError(t, os.Remove(path))
	r.poll()
	assert.Same(t, good, r.Injector())

	write("fsGroup: 2")
	r.poll()
	assert.NotSame(t, good, r.Injector())
}

func TestALaggingMountDoesNotUndoTheConfigMap(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(path, []byte("fsGroup: 1"), 0o600))
	r, err := New(path, "")
	require.NoError(t, err)
	r.config.announce([]byte("fsGroup: 2"), r.publish)
	r.config.announce([]byte("fsGroup: 3"), r.publish)
	newest := r.Injector()
	for _, content := range []string{"fsGroup: 2", "fsGroup: 3"} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		r.poll()
		assert.Same(t, newest, r.Injector(), content)
	}
}
