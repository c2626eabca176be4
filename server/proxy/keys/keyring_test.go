package keys

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests run on synctest's clock, so a sleep takes no time.

var errDown = errors.New("connection refused")

// fakeSource has one key, unless it has an error.
type fakeSource struct {
	mutex   sync.Mutex
	keyID   string
	err     error
	fetches int
}

func (f *fakeSource) set(keyID string, err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.keyID, f.err = keyID, err
}

func (f *fakeSource) count() int {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.fetches
}

func (f *fakeSource) fetch(context.Context) ([]jose.JSONWebKey, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.fetches++
	if f.err != nil {
		return nil, f.err
	}
	return []jose.JSONWebKey{{KeyID: f.keyID}}, nil
}

func hang(ctx context.Context) ([]jose.JSONWebKey, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func run(t *testing.T, sources ...Source) *Keyring {
	keyring := New("https://issuer.example", sources...)
	go keyring.Run(t.Context())
	synctest.Wait()
	return keyring
}

func pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func keyIDs(set *Set) []string {
	var ids []string
	for _, key := range set.Keys {
		ids = append(ids, key.KeyID)
	}
	return ids
}

func TestWithdrawnKeyGoesWithTheNextRefresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &fakeSource{keyID: "old"}
		keyring := run(t, Source{Fetch: source.fetch})
		first := keyring.Current()

		pass(refreshInterval)
		assert.Same(t, first, keyring.Current(), "the same keys keep the token cache")

		source.set("new", nil)
		pass(refreshInterval)
		assert.Equal(t, []string{"new"}, keyIDs(keyring.Current()))
		assert.Equal(t, 3, source.count())
	})
}

func TestRefreshFetchesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &fakeSource{keyID: "old"}
		keyring := run(t, Source{Fetch: source.fetch}, Source{Fetch: hang, IsOptional: true})
		pass(refetchDelay)
		source.set("new", nil)

		start := time.Now()
		assert.Equal(t, []string{"new"}, keyIDs(keyring.Refresh(t.Context())))
		assert.Zero(t, time.Since(start))
	})
}

func TestRefreshWithinTheDelayFetchesWhenItIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &fakeSource{keyID: "old"}
		keyring := run(t, Source{Fetch: source.fetch})
		source.set("new", nil)

		assert.Equal(t, []string{"old"}, keyIDs(keyring.Refresh(t.Context())))
		pass(refetchDelay)
		assert.Equal(t, []string{"new"}, keyIDs(keyring.Current()))
	})
}

func TestStrangersCannotFloodTheIssuer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &fakeSource{keyID: "key"}
		keyring := run(t, Source{Fetch: source.fetch})

		for range 600 {
			keyring.Refresh(t.Context())
			pass(100 * time.Millisecond)
		}

		assert.Equal(t, 1+int(time.Minute/refetchDelay), source.count())
	})
}

func TestRefreshDoesNotWaitForAHangingIssuer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keyring := run(t, Source{Fetch: hang})

		start := time.Now()
		keyring.Refresh(t.Context())
		assert.Equal(t, maxRefreshWait, time.Since(start))

		pass(fetchTimeout)
		assert.ErrorIs(t, keyring.State().LastError, context.DeadlineExceeded)
	})
}

func TestIssuerThatIsDownAtTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &fakeSource{err: errDown}
		keyring := run(t, Source{Fetch: source.fetch})
		pass(time.Hour)
		assert.Equal(t, 0, keyring.State().Keys)
		require.ErrorIs(t, keyring.State().LastError, errDown)

		source.set("key", nil)
		pass(maxRetryDelay)
		assert.Equal(t, 1, keyring.State().Keys)
		assert.NoError(t, keyring.State().LastError)
	})
}

func TestKeysOutliveAnOutageForALimitedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &fakeSource{keyID: "key"}
		keyring := run(t, Source{Fetch: source.fetch})
		source.set("", errDown)

		pass(maxKeyAge)
		assert.Equal(t, []string{"key"}, keyIDs(keyring.Current()))
		assert.Equal(t, maxKeyAge, keyring.State().Age)
		require.ErrorIs(t, keyring.State().LastError, errDown)

		pass(maxRetryDelay)
		assert.Empty(t, keyring.Current().Keys)
	})
}

func TestEmptyKeySetWithdrawsEveryKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &fakeSource{keyID: "key"}
		keyring := run(t, Source{Fetch: source.fetch})
		source.set("", errNoSigningKey)

		pass(refreshInterval)

		assert.Empty(t, keyring.Current().Keys)
	})
}

func TestOptionalSourceCountsOnceItHasGivenKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inCluster := &fakeSource{keyID: "in-cluster"}
		public := &fakeSource{err: errDown}
		keyring := run(t, Source{Fetch: inCluster.fetch}, Source{Fetch: public.fetch, IsOptional: true})
		require.NoError(t, keyring.State().LastError)

		public.set("public", nil)
		pass(refreshInterval)
		assert.Equal(t, []string{"in-cluster", "public"}, keyIDs(keyring.Current()))

		public.set("", errDown)
		pass(refreshInterval)
		assert.ErrorIs(t, keyring.State().LastError, errDown)
	})
}
