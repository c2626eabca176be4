package token

import (
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/crds/auth"
)

type list = []string

func claimRule(path string, values ...string) auth.Rule {
	return auth.Rule{Claims: map[string][]string{path: values}}
}

func TestRuleFields(t *testing.T) {
	const scheduler = "system:serviceaccount:team2:scheduler"
	account := func(namespace, name string) changes {
		return changes{"sub": scheduler, "kubernetes.io": changes{"namespace": namespace, "serviceaccount": changes{"name": name}}}
	}
	twoClaims := auth.Rule{Claims: map[string][]string{"acr": {"1"}, "team": {"a", "b"}}}

	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Policy{})
		for name, test := range map[string]struct {
			rule   auth.Rule
			claims changes
			want   Reason
		}{
			"one of the clients":       {auth.Rule{Clients: list{"cli", "planner"}}, nil, accepted},
			"a client in another case": {auth.Rule{Clients: list{"Planner"}}, nil, CallerNotAllowed},
			"client_id without azp":    {auth.Rule{Clients: list{"cli"}}, changes{"azp": nil, "client_id": "cli"}, accepted},
			"client_id beside azp":     {auth.Rule{Clients: list{"cli"}}, changes{"client_id": "cli"}, CallerNotAllowed},
			"no client":                {auth.Rule{Clients: list{"planner"}}, changes{"azp": nil}, CallerNotAllowed},
			"the subject":              {auth.Rule{Subjects: list{"alice"}}, nil, accepted},
			"a longer subject":         {auth.Rule{Subjects: list{"alice"}}, changes{"sub": "alice2"}, CallerNotAllowed},
			"one field of two":         {auth.Rule{Clients: list{"planner"}, Subjects: list{"bob"}}, nil, CallerNotAllowed},

			"a ServiceAccount":          {auth.Rule{ServiceAccounts: list{"team2/scheduler"}}, account("team2", "scheduler"), accepted},
			"its namespace":             {auth.Rule{ServiceAccounts: list{"team2/*"}}, account("team2", "scheduler"), accepted},
			"a user who is named so":    {auth.Rule{ServiceAccounts: list{"team2/*"}}, changes{"sub": scheduler}, CallerNotAllowed},
			"a claim of another name":   {auth.Rule{ServiceAccounts: list{"team2/*"}}, account("team2", "other"), CallerNotAllowed},
			"a claim of another place":  {auth.Rule{ServiceAccounts: list{"team2/*"}}, account("team3", "scheduler"), CallerNotAllowed},
			"a claim against a subject": {auth.Rule{ServiceAccounts: list{"team3/*"}}, account("team3", "scheduler"), CallerNotAllowed},

			"all scopes":            {auth.Rule{Scopes: list{"profile", "openid"}}, nil, accepted},
			"scopes as a list":      {auth.Rule{Scopes: list{"tools"}}, changes{"scope": nil, "scp": list{"a", "tools"}}, accepted},
			"one scope of two":      {auth.Rule{Scopes: list{"openid", "tools"}}, nil, InsufficientScope},
			"a longer scope":        {auth.Rule{Scopes: list{"tools"}}, changes{"scope": "tools:read"}, InsufficientScope},
			"scopes and the client": {auth.Rule{Scopes: list{"tools"}, Clients: list{"cli"}}, nil, CallerNotAllowed},
			"scopes and a claim":    {auth.Rule{Scopes: list{"tools"}, Claims: twoClaims.Claims}, nil, CallerNotAllowed},

			"both claims":              {twoClaims, changes{"team": "b"}, accepted},
			"one claim of two":         {twoClaims, changes{"team": "b", "acr": "0"}, CallerNotAllowed},
			"an item of a list":        {claimRule("realm_access.roles", "admin", "offline_access"), nil, accepted},
			"no item of a list":        {claimRule("realm_access.roles", "admin"), nil, CallerNotAllowed},
			"dots in the first name":   {claimRule("kubernetes.io.namespace", "team2"), account("team2", "scheduler"), accepted},
			"a URL as the name":        {claimRule("https://example.com/roles", "a"), changes{"https://example.com/roles": list{"a"}}, accepted},
			"dots in the middle":       {claimRule("access.my.client.roles", "a"), changes{"access": changes{"my": changes{}, "my.client": changes{"roles": "a"}}}, accepted},
			"a boolean":                {claimRule("email_verified", "true"), nil, accepted},
			"the other boolean":        {claimRule("email_verified", "true"), changes{"email_verified": false}, CallerNotAllowed},
			"a number beyond a float":  {claimRule("id", "9007199254740993"), changes{"id": int64(9007199254740993)}, accepted},
			"the number next to it":    {claimRule("id", "9007199254740992"), changes{"id": int64(9007199254740993)}, CallerNotAllowed},
			"a word of a text":         {claimRule("team", "a"), changes{"team": "a b"}, CallerNotAllowed},
			"a missing claim":          {claimRule("team", "null", "false", "<nil>"), nil, CallerNotAllowed},
			"null":                     {claimRule("team", "null", "<nil>"), changes{"team": []any{nil}}, CallerNotAllowed},
			"the key of an object":     {claimRule("realm_access", "roles"), nil, CallerNotAllowed},
			"a list in a list":         {claimRule("team", "a"), changes{"team": []list{{"a"}}}, CallerNotAllowed},
			"a path through a list":    {claimRule("team.name", "a"), changes{"team": []changes{{"name": "a"}}}, CallerNotAllowed},
			"a path through a text":    {claimRule("sub.name", "alice"), nil, CallerNotAllowed},
			"a match that has expired": {auth.Rule{Subjects: list{"alice"}}, changes{"exp": in(-time.Hour)}, Expired},
			"no match for another":     {auth.Rule{Subjects: list{"bob"}}, changes{"aud": "another"}, WrongAudience},
		} {
			f.policy = Policy{Rules: []auth.Rule{test.rule}}
			token := f.Token(audience, test.claims)
			assert.Equal(t, test.want, f.reasonFor(token), name)
			assert.Equal(t, test.want, f.reasonFor(token), "%s, a second time", name)
		}
	})
}

func TestRulesReplaceTheClustersNamespace(t *testing.T) {
	policy := Policy{ClusterNamespace: "team1", Rules: []auth.Rule{{ServiceAccounts: list{"team2/scheduler", "team3/*"}}}}
	for subject, isAllowed := range map[string]bool{
		"system:serviceaccount:team2:scheduler":  true,
		"system:serviceaccount:team3:any":        true,
		"system:serviceaccount:team1:planner":    false,
		"system:serviceaccount:team2:scheduler2": false,
		"system:serviceaccount:team30:any":       false,
		"system:serviceaccount:team3:":           false,
		"team2/scheduler":                        false,
	} {
		assert.Equal(t, isAllowed, policy.check(Caller{Subject: subject}, nil) == nil, subject)
	}
}

func TestRefusalExplainsItselfOnlyToTheLog(t *testing.T) {
	check := func(rules ...auth.Rule) *Refusal {
		policy := Policy{Rules: append([]auth.Rule{}, rules...)}
		return policy.check(Caller{Subject: "alice", Scopes: "read"}, []byte(`{}`))
	}
	planner := auth.Rule{Clients: list{"planner"}, Scopes: list{"plans"}}
	writer := auth.Rule{Scopes: list{"read", "write"}}

	assert.Equal(t, &Refusal{
		Reason:  CallerNotAllowed,
		Message: "the token is valid, but no rule allows this caller; the proxy's log says why",
		Detail:  "the token fails allow[0].clients, allow[1].claims.realm_access.roles",
	}, check(planner, claimRule("realm_access.roles", "admin")))
	assert.Equal(t, &Refusal{
		Reason:  InsufficientScope,
		Message: "the token must have the scopes read write",
		Scope:   "read write",
		Detail:  "the token fails only allow[1].scopes",
	}, check(planner, writer))
	assert.Nil(t, check(writer, auth.Rule{Subjects: list{"alice"}}))
	assert.Equal(t, "allow is empty, which admits nobody", check().Detail)
	assert.Regexp(t, `allow\[9\]\.clients, and 90 more$`, check(slices.Repeat([]auth.Rule{planner}, 100)...).Detail)
}

func TestClaimThatIsGivenTwiceNeverMatches(t *testing.T) {
	policy := Policy{Rules: []auth.Rule{claimRule("access.role", "admin")}}

	assert.Nil(t, policy.check(Caller{}, []byte(`{"access": {"role": "admin"}}`)))
	assert.NotNil(t, policy.check(Caller{}, []byte(`{"access": {"role": "admin", "role": "guest"}}`)))
	assert.NotNil(t, policy.check(Caller{}, []byte(`{"access": {"role": "guest", "role": "admin"}}`)))
}

func TestCachedTokenIsJudgedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Policy{Rules: []auth.Rule{claimRule("team", "a")}})
		token := f.Token(audience, nil)

		_, first := f.Verify(t.Context(), token)
		_, second := f.Verify(t.Context(), token)

		require.NotNil(t, first)
		assert.Same(t, first, second)
	})
}

// The property: a path finds exactly the values whose names, joined with dots, spell it.
func TestClaimPaths(t *testing.T) {
	random := rand.New(rand.NewPCG(26, 1))
	name := func() string { return list{"a", "b", "a.b", "b.a", "a.a.b", ""}[random.IntN(6)] }
	var randomObject func(prefix string, depth int, paths map[string]bool) map[string]any
	randomObject = func(prefix string, depth int, paths map[string]bool) map[string]any {
		object := map[string]any{}
		for range 4 {
			key := name()
			switch {
			case object[key] != nil:
			case depth > 0 && random.IntN(2) == 0:
				object[key] = randomObject(prefix+key+".", depth-1, paths)
			case random.IntN(3) == 0:
				object[key] = "another"
			default:
				object[key] = "wanted"
				paths[prefix+key] = true
			}
		}
		return object
	}

	for range 500 {
		paths := map[string]bool{}
		claims := randomObject("", 2, paths)
		for path := range paths {
			require.True(t, hasClaim(claims, path, list{"wanted"}), "%s in %v", path, claims)
		}
		for _, path := range (list{name(), name() + "." + name(), name() + "." + name() + "." + name()}) {
			require.Equal(t, paths[path], hasClaim(claims, path, list{"wanted"}), "%s in %v", path, claims)
		}
	}
}
