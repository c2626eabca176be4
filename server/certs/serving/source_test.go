package serving

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/keyutil"

	"github.com/kagenti/kagenti-webhook/server/internal/metrics/metricstest"
)

// writeCertificate writes a new certificate's tls.crt and tls.key.
func writeCertificate(t *testing.T, dir string) *tls.Certificate {
	leaf, err := newTestCASet(t, testTime, time.Hour).newest.issue(testHosts, testTime, time.Minute)
	require.NoError(t, err)
	key, err := keyutil.MarshalPrivateKeyToPEM(leaf.PrivateKey)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.crt"), bundle{leaf.Leaf}.encodePEM(), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
	return leaf
}

func TestFileSourceKeepsTheLastGoodFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		first := writeCertificate(t, dir)
		source, err := NewFileSource(dir)
		require.NoError(t, err)
		go func() { assert.NoError(t, source.Start(t.Context())) }()
		synctest.Wait()
		servedAfterAPoll := func() [][]byte {
			<-time.After(filePollInterval) // Time is simulated.
			synctest.Wait()
			served, err := source.GetCertificate(nil)
			require.NoError(t, err)
			return served.Certificate
		}

		require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.key"), []byte("damaged"), 0o600))
		assert.Equal(t, first.Certificate, servedAfterAPoll())

		second := writeCertificate(t, dir)
		assert.Equal(t, second.Certificate, servedAfterAPoll())
	})
}

func TestFileSourceServesTheFiles(t *testing.T) {
	dir := t.TempDir()
	leaf := writeCertificate(t, dir)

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
