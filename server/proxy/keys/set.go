package keys

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"
)

const (
	maxKeys = 100
	// A shorter RSA key can be broken, and a longer one lets strangers spend our CPU.
	minRSABits = 2048
	maxRSABits = 8192
)

// Set is the keys that are trusted at one moment. It is never modified, so a new Set means that they have changed.
type Set struct {
	Keys []jose.JSONWebKey
}

// HasSigned takes keys only from the set, and never from the token's own header.
func (s *Set) HasSigned(signed *jose.JSONWebSignature) bool {
	header := signed.Signatures[0].Header
	return slices.ContainsFunc(s.Keys, func(key jose.JSONWebKey) bool {
		if header.KeyID != "" && key.KeyID != "" && header.KeyID != key.KeyID {
			return false
		}
		if key.Algorithm != "" && key.Algorithm != header.Algorithm {
			return false
		}
		_, err := signed.Verify(key.Key)
		return err == nil
	})
}

// errNoSigningKey is the issuer's own word that no key is valid. Unlike an outage, it withdraws the earlier keys.
var errNoSigningKey = errors.New("it has no usable signing key: RSA of 2048 to 8192 bits, ECDSA or Ed25519")

// keySetDocument is a JWK Set. Its keys are decoded one by one, so that one of an unknown type spoils no other.
type keySetDocument struct {
	// Keys is nil only if it is missing. Some issuers write an empty list as null.
	Keys json.RawMessage `json:"keys"`
}

func (d keySetDocument) signingKeys() ([]jose.JSONWebKey, error) {
	var list []json.RawMessage
	if json.Unmarshal(d.Keys, &list) != nil {
		return nil, errors.New(`it has no list named "keys", so it is not a key set`)
	}
	if len(list) > maxKeys {
		return nil, fmt.Errorf("it has %d keys, and the limit is %d", len(list), maxKeys)
	}
	var keys []jose.JSONWebKey
	for _, encoded := range list {
		if key, ok := decodeSigningKey(encoded); ok {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errNoSigningKey
	}
	return keys, nil
}

func decodeSigningKey(encoded json.RawMessage) (key jose.JSONWebKey, ok bool) {
	// The library does not read key_ops.
	var permitted struct {
		Operations []string `json:"key_ops"`
	}
	if json.Unmarshal(encoded, &permitted) != nil || json.Unmarshal(encoded, &key) != nil {
		return key, false
	}
	if key.Use != "" && key.Use != "sig" {
		return key, false
	}
	if permitted.Operations != nil && !slices.Contains(permitted.Operations, "verify") {
		return key, false
	}

	switch public := key.Key.(type) {
	case *rsa.PublicKey:
		bits := public.N.BitLen()
		return key, minRSABits <= bits && bits <= maxRSABits
	case *ecdsa.PublicKey, ed25519.PublicKey:
		return key, true
	}
	// With a published symmetric or private key, anyone could sign.
	return key, false
}
