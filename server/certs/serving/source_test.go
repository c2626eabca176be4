package serving

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/keyutil"

	"github.com/kagenti/kagenti-webhook/server/internal/metrics/metricstest"
)

func TestFileSourceServesTheFiles(t *testing.T) {
	leaf, err := newTestCASet(t, testTime, time.Hour).newest.issue(testHosts, testTime, time.Minute)
	require.NoError(t, err)
	key, err := keyutil.MarshalPrivateKeyToPEM(leaf.PrivateKey)
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.crt"), bundle{leaf.Leaf}.encodePEM(), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))

	source, err := NewFileSource(dir)

	require.NoError(t, err)
	require.NoError(t, source.Ready())
	served, err := source.GetCertificate(nil)
	require.NoError(t, err)
	assert.Equal(t, leaf.Certificate, served.Certificate)
	expiry := metricstest.Series{
		Name:   "kagenti_webhook_certificate_expiry_timestamp_seconds",
		Labels: map[string]string{"certificate": "serving"},
	}
	assert.InDelta(t, leaf.Leaf.NotAfter.Unix(), expiry.Value(t), 0)
}

func TestFileSourceFailsWithoutTheFiles(t *testing.T) {
	dir := t.TempDir()

	_, err := NewFileSource(dir)

	assert.ErrorContains(t, err, dir+" must hold a matching tls.crt and tls.key")
}
