package integration

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const day = 24 * time.Hour

// eventually retries the check until it passes, and ends the test if that takes a minute.
func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, time.Minute, 100*time.Millisecond)
}

// tempFile writes a YAML file that lasts as long as the test, and returns its path.
func tempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// readFile returns a file's text. The path is relative to the root of the checkout.
func readFile(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(testenv.Path(path...))
	require.NoError(t, err)
	return string(content)
}

// toJSON encodes a value, and fails the test if it cannot.
func toJSON[T any](t require.TestingT, value T) []byte {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return text
}

// encoded joins PEM blocks and encodes them in base64, as a Secret or a caBundle holds them.
func encoded(pem ...[]byte) string {
	return base64.StdEncoding.EncodeToString(bytes.Join(pem, nil))
}
