package main

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

func fileWith(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestClientIDAsPeopleSaveIt(t *testing.T) {
	for _, content := range []string{"weather", "weather\n", "\ufeffweather\r\n"} {
		audiences, err := readAudiences(&config.Config{Audiences: []string{audience}, ClientIDFile: fileWith(t, content)})

		require.NoError(t, err)
		assert.Equal(t, []string{audience, "weather"}, audiences)
	}

	_, err := readAudiences(&config.Config{ClientIDFile: fileWith(t, "\n")})
	assert.ErrorContains(t, err, "is empty; put the client's ID into the key client-id.txt")
}

func TestChangedClientIDIsApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &config.Config{Audiences: []string{audience}, ClientIDFile: fileWith(t, "new")}
		p := &proxy{config: c, verifier: token.NewVerifier(nil, []string{audience, "old"}, token.Policy{})}
		go p.followClientID(t.Context())
		audiencesLater := func() []string {
			time.Sleep(clientIDInterval) // This is synctest's clock.
			synctest.Wait()
			return p.verifier.Audiences()
		}

		assert.Equal(t, []string{audience, "new"}, audiencesLater())
		require.NoError(t, os.Remove(c.ClientIDFile))
		assert.Equal(t, []string{audience}, audiencesLater())
	})
}
