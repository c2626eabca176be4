package token

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

const maxOtherIssuerSize = 200

// counts is what the status says of tokens. The metrics cannot serve: they count any token on an open path as open-path.
type counts struct {
	// allowed is outside the mutex, so that rightful callers never wait for it.
	allowed atomic.Uint64

	mutex       sync.Mutex
	forbidden   uint64
	refused     map[string]uint64
	otherIssuer string
}

func (c *counts) add(refusal *Refusal) {
	if refusal == nil {
		c.allowed.Add(1)
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if refusal.IsByPolicy() {
		c.forbidden++
		return
	}
	if c.refused == nil {
		c.refused = map[string]uint64{}
	}
	c.refused[string(refusal.Reason)]++
}

func (c *counts) setOtherIssuer(issuer string) {
	issuer = issuer[:min(len(issuer), maxOtherIssuerSize)]
	c.mutex.Lock()
	defer c.mutex.Unlock()
	// The cut may have split a character.
	c.otherIssuer = strings.ToValidUTF8(issuer, "")
}

// Status sums up the tokens that Verify has seen.
func (v *Verifier) Status() config.TokenStatus {
	c := &v.counts
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return config.TokenStatus{
		Valid:       c.allowed.Load() + c.forbidden,
		Forbidden:   c.forbidden,
		Refused:     maps.Clone(c.refused),
		OtherIssuer: c.otherIssuer,
	}
}
