// Package keys finds an issuer's signing keys, and keeps them current.
package keys

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/go-jose/go-jose/v4"
)

// docs/issuer.md states these times.
const (
	// refreshInterval bounds how long a withdrawn key keeps working.
	refreshInterval = 2 * time.Minute
	// refetchDelay is the least time between fetches that callers cause, so that strangers cannot flood the issuer.
	refetchDelay = 5 * time.Second
	// maxKeyAge is how long the last keys outlive an outage of the issuer.
	maxKeyAge = 12 * time.Hour

	firstRetryDelay = 250 * time.Millisecond
	maxRetryDelay   = 10 * time.Second
	fetchTimeout    = 10 * time.Second
	// maxRefreshWait bounds how long a request waits for a fetch.
	maxRefreshWait = 3 * time.Second
)

var (
	goodFetches   = metrics.NewCounter(`kagenti_proxy_key_fetches_total{result="ok"}`)
	failedFetches = metrics.NewCounter(`kagenti_proxy_key_fetches_total{result="failed"}`)
)

// FetchFunc returns an issuer's current signing keys.
type FetchFunc func(context.Context) ([]jose.JSONWebKey, error)

// Source is one place where an issuer publishes keys.
type Source struct {
	Fetch FetchFunc
	// IsOptional is for a place that may not exist. Its failures count only once it has given keys.
	IsOptional bool
}

// Keyring holds the keys of all its sources. It is safe for concurrent use.
type Keyring struct {
	// Issuer is the iss claim of the tokens that the keys sign.
	Issuer string

	current atomic.Pointer[Set]
	created time.Time

	// mutex guards the state of each source.
	mutex   sync.Mutex
	sources []*sourceState
}

type sourceState struct {
	Source
	// wanted holds a request for an early fetch.
	wanted chan struct{}
	// done is closed, and replaced, when a fetch ends.
	done       chan struct{}
	isFetching bool
	lastStart  time.Time

	keys      []jose.JSONWebKey
	fetchedAt time.Time
	lastError error
}

// New returns a Keyring that is empty until Run has fetched keys.
func New(issuer string, sources ...Source) *Keyring {
	k := &Keyring{Issuer: issuer, created: time.Now()}
	k.current.Store(&Set{})
	for _, source := range sources {
		k.sources = append(k.sources, &sourceState{Source: source, wanted: make(chan struct{}, 1), done: make(chan struct{})})
	}
	return k
}

// Current returns the keys that are trusted now.
func (k *Keyring) Current() *Set {
	return k.current.Load()
}

// Run keeps the keys current until the context ends.
func (k *Keyring) Run(ctx context.Context) {
	var sources sync.WaitGroup
	for _, source := range k.sources {
		sources.Go(func() { k.follow(ctx, source) })
	}
	sources.Wait()
}

func (k *Keyring) follow(ctx context.Context, source *sourceState) {
	retryDelay := firstRetryDelay
	for ctx.Err() == nil {
		started := time.Now()
		delay := refreshInterval
		if k.fetch(ctx, source) == nil {
			retryDelay = firstRetryDelay
		} else {
			delay = retryDelay
			retryDelay = min(2*retryDelay, source.maxRetryDelay())
		}

		due := time.After(delay)
		select {
		case <-source.wanted:
			select {
			case <-time.After(refetchDelay - time.Since(started)):
			case <-due:
			case <-ctx.Done():
			}
		case <-due:
		case <-ctx.Done():
		}
	}
}

func (s *sourceState) maxRetryDelay() time.Duration {
	if s.IsOptional {
		return refreshInterval
	}
	return maxRetryDelay
}

func (k *Keyring) fetch(ctx context.Context, source *sourceState) error {
	k.mutex.Lock()
	source.isFetching = true
	source.lastStart = time.Now()
	k.mutex.Unlock()

	fetchCtx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	keys, err := source.Fetch(fetchCtx)
	if ctx.Err() != nil {
		return ctx.Err()
	}

	k.mutex.Lock()
	defer k.mutex.Unlock()
	source.record(keys, err)
	k.publish()
	source.isFetching = false
	close(source.done)
	source.done = make(chan struct{})
	return err
}

// record logs only a change, since an outage can last for thousands of fetches.
func (s *sourceState) record(keys []jose.JSONWebKey, err error) {
	if err == nil {
		goodFetches.Inc()
		if s.lastError != nil || !reflect.DeepEqual(keys, s.keys) {
			slog.Info("fetched the signing keys", "keys", len(keys))
		}
		s.keys, s.fetchedAt, s.lastError = keys, time.Now(), nil
		return
	}
	if s.IsOptional && s.keys == nil {
		s.lastError = nil
		return
	}

	failedFetches.Inc()
	hadKeys := s.keys != nil
	if errors.Is(err, errNoSigningKey) || time.Since(s.fetchedAt) > maxKeyAge {
		s.keys = nil
	}
	if s.lastError == nil || s.lastError.Error() != err.Error() || hadKeys && s.keys == nil {
		slog.Warn("cannot fetch the signing keys", "error", err, "keysKept", len(s.keys))
	}
	s.lastError = err
}

// publish keeps the Set if its keys are the same. Cached tokens then stay valid, and hold no old copies.
func (k *Keyring) publish() {
	set := &Set{}
	for _, source := range k.sources {
		set.Keys = append(set.Keys, source.keys...)
	}
	if !reflect.DeepEqual(set, k.Current()) {
		k.current.Store(set)
	}
}

// Refresh asks for an early fetch, because a token may have a new key, and returns the keys after it.
// Within refetchDelay of the last fetch it does not wait, and the fetch happens when that delay is over.
func (k *Keyring) Refresh(ctx context.Context) *Set {
	ctx, cancel := context.WithTimeout(ctx, maxRefreshWait)
	defer cancel()
	before := k.Current()
	for _, done := range k.requestFetches() {
		select {
		case <-done:
		case <-ctx.Done():
		}
		// A later source may be out of reach.
		if k.Current() != before {
			break
		}
	}
	return k.Current()
}

// requestFetches returns the end of each fetch that runs now, or is about to.
func (k *Keyring) requestFetches() []chan struct{} {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	var ends []chan struct{}
	for _, source := range k.sources {
		select {
		case source.wanted <- struct{}{}:
		default:
		}
		if source.isFetching || time.Since(source.lastStart) >= refetchDelay {
			ends = append(ends, source.done)
		}
	}
	return ends
}

// State describes a Keyring for the proxy's status.
type State struct {
	Keys int
	// Age is the time since the oldest of the keys was fetched. With no keys, it is the time since there were any.
	Age time.Duration
	// LastError is nil if the last fetches worked.
	LastError error
}

// State returns the state now.
func (k *Keyring) State() State {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	var state State
	lastFetch := k.created
	for _, source := range k.sources {
		state.LastError = errors.Join(state.LastError, source.lastError)
		if source.fetchedAt.After(lastFetch) {
			lastFetch = source.fetchedAt
		}
		if source.keys != nil {
			state.Keys += len(source.keys)
			state.Age = max(state.Age, time.Since(source.fetchedAt))
		}
	}
	if state.Keys == 0 {
		state.Age = time.Since(lastFetch)
	}
	return state
}
