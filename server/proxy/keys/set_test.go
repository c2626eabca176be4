package keys

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"math/big"
	"slices"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func encodeKey(t *testing.T, key jose.JSONWebKey) json.RawMessage {
	encoded, err := key.MarshalJSON()
	require.NoError(t, err)
	return encoded
}

func documentOf(t *testing.T, list []json.RawMessage) (document keySetDocument) {
	encoded, err := json.Marshal(map[string]any{"keys": list})
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &document))
	return document
}

// rsaKeyOf has the right size, and is good for nothing else.
func rsaKeyOf(bits int) *rsa.PublicKey {
	return &rsa.PublicKey{N: new(big.Int).SetBit(big.NewInt(1), bits-1, 1), E: 65537}
}

func TestOnlyPublicSigningKeysAreUsed(t *testing.T) {
	ecdsaKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	ed25519Key, _, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	list := []json.RawMessage{
		json.RawMessage(`{"kid": "unknown type", "kty": "AKP", "alg": "ML-DSA-44", "pub": "AAAA"}`),
		json.RawMessage(`"no object"`),
		slices.Concat([]byte(`{"key_ops": ["encrypt"],`), encodeKey(t, jose.JSONWebKey{KeyID: "key_ops", Key: rsaKeyOf(2048)})[1:]),
	}
	for _, key := range []jose.JSONWebKey{
		{KeyID: "encryption", Key: rsaKeyOf(2048), Use: "enc"},
		{KeyID: "short", Key: rsaKeyOf(2047)},
		{KeyID: "long", Key: rsaKeyOf(8193)},
		{KeyID: "symmetric", Key: []byte("a secret that anyone can now read")},
		{KeyID: "private", Key: ecdsaKey},
		{KeyID: "rsa", Key: rsaKeyOf(2048), Use: "sig", Algorithm: "RS256"},
		{KeyID: "ecdsa", Key: &ecdsaKey.PublicKey},
		{KeyID: "ed25519", Key: ed25519Key},
	} {
		list = append(list, encodeKey(t, key))
	}

	keys, err := documentOf(t, list).signingKeys()

	require.NoError(t, err)
	assert.Equal(t, []string{"rsa", "ecdsa", "ed25519"}, keyIDs(&Set{Keys: keys}))
}

func TestUnusableKeySets(t *testing.T) {
	for _, empty := range [][]json.RawMessage{{}, nil} {
		_, err := documentOf(t, empty).signingKeys()
		require.ErrorIs(t, err, errNoSigningKey)
	}

	// An error page in JSON must not withdraw the keys.
	_, err := keySetDocument{}.signingKeys()
	require.ErrorContains(t, err, "not a key set")

	_, err = documentOf(t, make([]json.RawMessage, maxKeys+1)).signingKeys()
	require.ErrorContains(t, err, "it has 101 keys, and the limit is 100")
}
