// Package token decides whether a bearer token lets its caller in.
package token

import (
	"context"
	"crypto/sha256"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/json"
	"k8s.io/utils/lru"

	"github.com/kagenti/kagenti-webhook/server/proxy/keys"
)

// docs/reference/limits.md states these limits.
const (
	maxTokenSize = 16 << 10
	cachedTokens = 2048
	// maxCachedClaimsSize keeps the cache under about 3 MiB. A token with more is verified each time.
	maxCachedClaimsSize = 1 << 10
)

// Verifier checks tokens against one issuer. It is safe for concurrent use.
type Verifier struct {
	keyring   *keys.Keyring
	audiences atomic.Pointer[[]string]
	policy    Policy
	// cache maps the SHA-256 of a token to a *verified, so that it holds no token.
	cache  *lru.Cache
	counts counts
}

// verified is a token with a good signature. Its time and audience are checked anew for each request.
type verified struct {
	// keys is the set that verified it. The result does not hold for any other set.
	keys   *keys.Set
	claims claims
	caller Caller
	// denial is nil if the policy lets the caller in. Requests share it, so it is never modified.
	denial *Refusal
}

// NewVerifier returns a Verifier with an empty cache.
func NewVerifier(keyring *keys.Keyring, audiences []string, policy Policy) *Verifier {
	v := &Verifier{keyring: keyring, policy: policy, cache: lru.New(cachedTokens)}
	v.SetAudiences(audiences)
	return v
}

// Issuer returns the iss claim that a token must have.
func (v *Verifier) Issuer() string {
	return v.keyring.Issuer
}

// Audiences returns those of which a token must name one. Do not modify the list.
func (v *Verifier) Audiences() []string {
	return *v.audiences.Load()
}

// SetAudiences replaces them, for cached tokens too.
func (v *Verifier) SetAudiences(audiences []string) {
	v.audiences.Store(&audiences)
}

// CheckKeys returns a refusal while no token can be checked.
func (v *Verifier) CheckKeys() *Refusal {
	return checkKeys(v.keyring.Current())
}

func checkKeys(set *keys.Set) *Refusal {
	if len(set.Keys) == 0 {
		return Refusef(NoKeys, "the proxy has none of the issuer's signing keys; its status says why")
	}
	return nil
}

// Verify returns a nil Refusal only for a token that lets its caller in. A refused token has a Caller
// only if its signature is good, for the log. Verify may wait a moment for new keys.
func (v *Verifier) Verify(ctx context.Context, token string) (Caller, *Refusal) {
	caller, refusal := v.verify(ctx, token)
	// A caller that has no token may still send the scheme.
	if token != "" {
		v.counts.add(refusal)
	}
	return caller, refusal
}

// verify has the order of the checks, which Inspect must have too.
func (v *Verifier) verify(ctx context.Context, token string) (Caller, *Refusal) {
	if refusal := v.CheckKeys(); refusal != nil {
		return Caller{}, refusal
	}
	if refusal := checkSize(token); refusal != nil {
		return Caller{}, refusal
	}

	result, refusal := v.verifyOnce(ctx, token)
	if refusal != nil {
		return Caller{}, refusal
	}
	return result.caller, v.checkClaims(result)
}

// verifyOnce is verifySignature behind the cache.
func (v *Verifier) verifyOnce(ctx context.Context, token string) (*verified, *Refusal) {
	digest := sha256.Sum256([]byte(token))
	cached, _ := v.cache.Get(digest)
	if result, isCached := cached.(*verified); isCached && result.keys == v.keyring.Current() {
		return result, nil
	}

	result, refusal := v.verifySignature(ctx, token)
	if refusal == nil && result.size() <= maxCachedClaimsSize {
		v.cache.Add(digest, result)
	}
	return result, refusal
}

// verifySignature also makes the checks whose results can be cached.
func (v *Verifier) verifySignature(ctx context.Context, token string) (*verified, *Refusal) {
	signed, decoded, err := parse(token)
	if refusal := checkParsed(err); refusal != nil {
		return nil, refusal
	}
	set := v.keyring.Current()
	// This comes first, so that another issuer's tokens cause no fetch.
	if refusal := decoded.checkIssuer(v.keyring.Issuer); refusal != nil {
		// Without the signature, a stranger could write anything into the status.
		if decoded.Issuer != "" && set.HasSigned(signed) {
			v.counts.setOtherIssuer(decoded.Issuer)
		}
		return nil, refusal
	}

	if refusal := checkSignature(signed, set); refusal != nil {
		// An issuer may also change a key and keep its ID, or give no IDs.
		refreshed := v.keyring.Refresh(ctx)
		if refreshed == set || !refreshed.HasSigned(signed) {
			return nil, refusal
		}
		set = refreshed
	}

	if refusal := decoded.checkType(signed.Signatures[0].Header); refusal != nil {
		return nil, refusal
	}
	if refusal := decoded.checkRequired(); refusal != nil {
		return nil, refusal
	}
	// The cache keeps only what checkClaims reads.
	result := &verified{keys: set, caller: decoded.caller()}
	result.denial = v.policy.check(result.caller, signed.UnsafePayloadWithoutVerification())
	result.claims.Audience = decoded.Audience
	result.claims.Expiry = decoded.Expiry
	result.claims.NotBefore = decoded.NotBefore
	result.claims.IssuedAt = decoded.IssuedAt
	return result, nil
}

func checkSize(token string) *Refusal {
	if len(token) > maxTokenSize {
		return Refusef(TooLarge, "the token is over the limit of %d KiB", maxTokenSize>>10)
	}
	return nil
}

// checkParsed takes the error of parse, and does not repeat it, since it may quote the token.
func checkParsed(err error) *Refusal {
	if _, isOtherAlgorithm := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); isOtherAlgorithm {
		return Refusef(UnsupportedAlgorithm, "the token must be an access token that is signed with RSA, ECDSA or Ed25519")
	}
	if err != nil {
		return Refusef(Malformed, "the token is not a signed JWT with claims of the standard types")
	}
	return nil
}

func checkSignature(signed *jose.JSONWebSignature, set *keys.Set) *Refusal {
	if !set.HasSigned(signed) {
		return Refusef(BadSignature, "no current key of the issuer signed the token; get a new one")
	}
	return nil
}

// parse works in a goroutine of its own. Deeply nested JSON grows a stack by 1 MiB, which a connection's goroutine would keep.
func parse(token string) (signed *jose.JSONWebSignature, decoded claims, err error) {
	var parser sync.WaitGroup
	parser.Go(func() {
		// net/http recovers only in its own goroutines.
		defer func() {
			if recover() != nil {
				err = errors.New("the parser panicked")
			}
		}()
		signed, err = jose.ParseSignedCompact(token, keys.Algorithms)
		if err != nil {
			return
		}
		err = json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &decoded)
	})
	parser.Wait()
	return signed, decoded, err
}

func (v *verified) size() int {
	size := len(v.caller.Subject) + len(v.caller.Client) + len(v.caller.Scopes)
	for _, audience := range v.claims.Audience {
		const stringHeaderSize = 16
		size += stringHeaderSize + len(audience)
	}
	if v.denial != nil {
		size += len(v.denial.Message) + len(v.denial.Scope) + len(v.denial.Detail)
	}
	return size
}

func (v *Verifier) checkClaims(result *verified) *Refusal {
	if refusal := result.claims.checkTime(time.Now()); refusal != nil {
		return refusal
	}
	if refusal := result.claims.checkAudience(v.Audiences()); refusal != nil {
		return refusal
	}
	return result.denial
}
