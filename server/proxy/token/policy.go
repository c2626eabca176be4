package token

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-jose/go-jose/v4/json"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// maxExplainedRules keeps a refusal small enough for the log and the cache.
const maxExplainedRules = 10

// Policy says which of the callers with a valid token are let in. The zero value admits them all.
type Policy struct {
	// Rules is config.Config.Allow.
	Rules []auth.Rule
	// ClusterNamespace is the Pod's, and is set only if the cluster is the issuer.
	ClusterNamespace string
}

// PolicyOf returns the policy that a configuration asks for.
func PolicyOf(c *config.Config) Policy {
	policy := Policy{Rules: c.Allow}
	if c.Issuer.Cluster != nil {
		policy.ClusterNamespace = c.Issuer.Cluster.Namespace
	}
	return policy
}

// check returns nil for a caller that may call. The payload's signature must have been verified.
func (p Policy) check(caller Caller, payload []byte) *Refusal {
	c := p.candidate(caller, payload)
	if p.Rules != nil {
		return checkRules(p.Rules, c)
	}
	if c.isFromCluster && !c.isServiceAccount(p.ClusterNamespace+"/*") {
		return Refusef(CallerNotAllowed, "only ServiceAccounts of the namespace %s may call", p.ClusterNamespace)
	}
	return nil
}

func checkRules(rules []auth.Rule, c *candidate) *Refusal {
	failedFields := make([]string, len(rules))
	for i := range rules {
		failedFields[i] = c.failedField(&rules[i])
		if failedFields[i] == "" {
			return nil
		}
	}

	if i := slices.Index(failedFields, scopesField); i >= 0 {
		scope := strings.Join(rules[i].Scopes, " ")
		refusal := Refusef(InsufficientScope, "the token must have the scopes %s", scope)
		refusal.Scope = scope
		refusal.Detail = fmt.Sprintf("the token fails only allow[%d].scopes", i)
		return refusal
	}
	refusal := Refusef(CallerNotAllowed, "the token is valid, but no rule allows this caller; the proxy's log says why")
	refusal.Detail = explain(failedFields)
	return refusal
}

// explain takes the field that failed in each rule.
func explain(failedFields []string) string {
	if len(failedFields) == 0 {
		return "allow is empty, which admits nobody"
	}
	var paths []string
	for i, field := range failedFields {
		if i == maxExplainedRules {
			paths = append(paths, fmt.Sprintf("and %d more", len(failedFields)-i))
			break
		}
		paths = append(paths, fmt.Sprintf("allow[%d].%s", i, field))
	}
	return "the token fails " + strings.Join(paths, ", ")
}

// candidate is a token that is being compared with the rules.
type candidate struct {
	Caller
	isFromCluster bool
	payload       []byte
	// decoded is the payload, once a rule has needed it.
	decoded map[string]any
}

func (p Policy) candidate(caller Caller, payload []byte) *candidate {
	return &candidate{Caller: caller, payload: payload, isFromCluster: p.ClusterNamespace != ""}
}

const scopesField = "scopes"

// failedField names the first field that the token does not fit, and is empty if the rule matches.
// Scopes come last, so that they are named only if nothing else fails.
func (c *candidate) failedField(rule *auth.Rule) string {
	if rule.Clients != nil && !slices.Contains(rule.Clients, c.Client) {
		return "clients"
	}
	if rule.ServiceAccounts != nil && !slices.ContainsFunc(rule.ServiceAccounts, c.isServiceAccount) {
		return "serviceAccounts"
	}
	if rule.Subjects != nil && !slices.Contains(rule.Subjects, c.Subject) {
		return "subjects"
	}
	for _, path := range slices.Sorted(maps.Keys(rule.Claims)) {
		if !hasClaim(c.claims(), path, rule.Claims[path]) {
			return "claims." + path
		}
	}
	for _, scope := range rule.Scopes {
		if !slices.Contains(strings.Split(c.Scopes, " "), scope) {
			return scopesField
		}
	}
	return ""
}

// isServiceAccount takes NAMESPACE/NAME or NAMESPACE/*.
func (c *candidate) isServiceAccount(pattern string) bool {
	namespace, wantedName, _ := strings.Cut(pattern, "/")
	name, isInNamespace := strings.CutPrefix(c.Subject, "system:serviceaccount:"+namespace+":")
	if !isInNamespace || name == "" || wantedName != "*" && wantedName != name {
		return false
	}
	if c.isFromCluster {
		return true
	}
	// Another issuer may have a user who is named like a ServiceAccount.
	kubernetes, _ := c.claims()["kubernetes.io"].(map[string]any)
	account, _ := kubernetes["serviceaccount"].(map[string]any)
	return kubernetes["namespace"] == namespace && account["name"] == name
}

// claims is empty for a payload that has a key twice in one object, since the app might read the other one.
func (c *candidate) claims() map[string]any {
	if c.decoded != nil {
		return c.decoded
	}
	decoder := json.NewDecoder(bytes.NewReader(c.payload))
	decoder.SetNumberType(json.UnmarshalJSONNumber)
	if decoder.Decode(&c.decoded) != nil {
		c.decoded = map[string]any{}
	}
	return c.decoded
}

// hasClaim reports whether the claim at a dotted path has one of the values.
func hasClaim(object map[string]any, path string, values []string) bool {
	return slices.ContainsFunc(claimValues(object, path), func(value string) bool { return slices.Contains(values, value) })
}

// claimValues returns the claim at a dotted path, or the items of that list, as text. It leaves out null, objects and inner lists.
// A dot may also be part of a name, as in kubernetes.io, so each is tried both ways.
func claimValues(object map[string]any, path string) []string {
	var values []string
	for i := range len(path) {
		if path[i] != '.' {
			continue
		}
		if inner, isObject := object[path[:i]].(map[string]any); isObject {
			values = append(values, claimValues(inner, path[i+1:])...)
		}
	}
	items, isList := object[path].([]any)
	if !isList {
		items = []any{object[path]}
	}
	for _, item := range items {
		switch item := item.(type) {
		case string:
			values = append(values, item)
		case json.Number:
			values = append(values, item.String())
		case bool:
			values = append(values, strconv.FormatBool(item))
		}
	}
	return values
}
