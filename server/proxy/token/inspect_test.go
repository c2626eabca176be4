package token

import (
	"crypto/ed25519"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
	"github.com/kagenti/kagenti-webhook/server/proxy/keys"
)

func firstRefusal(inspection *Inspection) *Refusal {
	for _, result := range inspection.Results {
		if result.Refusal != nil {
			return result.Refusal
		}
	}
	return nil
}

// The property: for a token with any mix of faults, Inspect refuses as Verify does.
// With less knowledge it refuses no token that Verify accepts, and does not pass every check.
func TestInspectAgreesWithVerify(t *testing.T) {
	ours := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	theirs := ed25519.NewKeyFromSeed([]byte(strings.Repeat("x", ed25519.SeedSize)))
	signers := []jose.SigningKey{{Algorithm: jose.EdDSA, Key: theirs}, {Algorithm: jose.HS256, Key: make([]byte, 32)}}
	policies := []Policy{
		{},
		{ClusterNamespace: "team1"},
		{Rules: []auth.Rule{}},
		{Rules: []auth.Rule{{Clients: list{"cli"}}, {Subjects: list{"alice"}, Scopes: list{"tools"}}}},
		{Rules: []auth.Rule{{ServiceAccounts: list{"team1/*"}}, claimRule("realm_access.roles", "offline_access")}},
	}

	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Policy{}, jose.JSONWebKey{Key: ours.Public()})
		faults := []changes{
			{"iss": "https://other.example"}, {"iss": nil}, {"aud": "another"}, {"aud": nil},
			{"exp": nil}, {"exp": "never"}, {"exp": in(-time.Hour)}, {"nbf": in(time.Hour)},
			{"typ": "ID"}, {"cnf": changes{}}, {"sub": "a\nb"}, {"groups": strings.Repeat("a", maxTokenSize)},
			{"azp": "cli"}, {"scope": "tools"}, {"realm_access": nil}, {"sub": "system:serviceaccount:team1:a"},
		}
		random := rand.New(rand.NewPCG(7, 1))
		reasons := map[Reason]bool{}

		for round := range 600 {
			claims := changes{}
			for range random.IntN(4) {
				maps.Copy(claims, faults[random.IntN(len(faults))])
			}
			signer := jose.SigningKey{Algorithm: jose.EdDSA, Key: ours}
			if random.IntN(6) == 0 {
				signer = signers[random.IntN(len(signers))]
			}
			token := issuertest.Sign(signer, "JWT", f.Claims(audience, claims))
			if random.IntN(12) == 0 {
				token = token[:random.IntN(len(token))]
			}
			keyring := f.keyring
			if random.IntN(30) == 0 {
				keyring = keys.New(issuerURL)
			}
			policy := policies[random.IntN(len(policies))]

			_, want := NewVerifier(keyring, list{audience}, policy).Verify(t.Context(), token)

			known := Inspect(token, Expected{Issuer: issuerURL, Keys: keyring.Current(), Audiences: list{audience}, Policy: policy}, time.Now())
			require.Equal(t, want, firstRefusal(known), "round %d", round)
			if want != nil {
				reasons[want.Reason] = true
				continue
			}
			reasons[accepted] = true
			var undecided []Check
			partly := Inspect(token, Expected{HasMoreAudiences: true, Policy: policy}, time.Now())
			for i, result := range partly.Results {
				require.False(t, known.Results[i].IsUndecided, "round %d", round)
				if result.IsUndecided {
					undecided = append(undecided, result.Check)
				}
			}
			require.Nil(t, firstRefusal(partly), "round %d", round)
			require.Equal(t, []Check{IssuerCheck, SignatureCheck, AudienceCheck}, undecided)
		}
		assert.Len(t, reasons, 14, "every reason, and acceptance")
	})
}

func TestInspectGivesEachRulesFirstFailingField(t *testing.T) {
	token := issuertest.New(issuerURL).Token(audience, nil)
	valuesFor := func(rules ...auth.Rule) []Value {
		results := Inspect(token, Expected{Policy: Policy{Rules: rules}}, time.Now()).Results
		return results[len(results)-1].Values
	}
	cli := auth.Rule{Clients: list{"cli"}, Subjects: list{"bob"}}

	assert.Equal(t, []Value{
		{Field: "allow[0].clients", Has: list{"planner"}, Wants: list{"cli"}},
		{Field: "allow[1].claims.realm_access.roles", Has: list{"offline_access", "uma_authorization"}, Wants: list{"admin"}},
		{Field: "allow[2].scopes", Has: list{"openid", "profile"}, Wants: list{"tools"}},
	}, valuesFor(cli, claimRule("realm_access.roles", "admin"), auth.Rule{Subjects: list{"alice"}, Scopes: list{"tools"}}))
	assert.Equal(t, []Value{{Field: "allow[1].subjects", Has: list{"alice"}, Wants: list{"alice", "bob"}}},
		valuesFor(cli, auth.Rule{Subjects: list{"alice", "bob"}}), "only the rule that matches")
}
