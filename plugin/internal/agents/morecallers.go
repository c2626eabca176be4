package agents

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// AdmitsLessThan reports whether the proxy may keep out a caller whom those rules would let in.
func (a *Access) AdmitsLessThan(rules []auth.Rule) bool {
	return len(a.beyond(rules, a.Allow)) > 0
}

// AdmitsMoreThan reports whether the proxy may let in a caller whom those rules would keep out.
func (a *Access) AdmitsMoreThan(rules []auth.Rule) bool {
	return len(a.beyond(a.Allow, rules)) > 0
}

// moreCallersThan returns the reasons for which it lets in a caller whom an earlier proxy kept out. Either may be nil.
func (a *Access) moreCallersThan(before *Access) Protection {
	if a == nil || before == nil {
		return nil
	}
	var found Protection
	// The callers of one issuer cannot be compared with those of another, unless rules have named them.
	isComparable := before.Allow != nil || before.TrustsCluster == a.TrustsCluster
	if wider := a.beyond(a.Allow, before.Allow); isComparable && len(wider) > 0 {
		found = append(found, ReasonFor(codes.RulesLoosened).With(strings.Join(describeRules(wider), "; ")))
	}
	if added := a.AudiencesBeyond(before); len(added) > 0 {
		found = append(found, ReasonFor(codes.AudienceAdded).With(strings.Join(added, ", ")))
	}
	return found
}

// AudiencesBeyond returns the further audiences that the other proxy does not accept.
func (a *Access) AudiencesBeyond(other *Access) []string {
	return slices.DeleteFunc(a.otherAudiences(), func(audience string) bool { return slices.Contains(other.Audiences, audience) })
}

// PathsBeyond returns the open paths that the other proxy may close.
func (a *Access) PathsBeyond(other *Access) []string {
	return slices.DeleteFunc(slices.Clone(a.OpenPaths), func(pattern string) bool {
		// These are the defaults of the two profiles, and a change of profile is no change of rules.
		isSameDefault := pattern == "/.well-known/**" && slices.Contains(other.OpenPaths, "/.well-known/*") && a.profile != other.profile
		return isSameDefault || covers(other.OpenPaths, pattern) || slices.Contains(a.meshPaths, pattern)
	})
}

// covers reports whether the patterns open every path that one pattern does.
func covers(patterns proxyconfig.Paths, pattern string) bool {
	isWider := func(limit string) bool {
		folder, isDeep := strings.CutSuffix(limit, "/**")
		return limit == pattern || isDeep && strings.HasPrefix(pattern, folder+"/")
	}
	// Match is false for a pattern with a wildcard.
	return slices.ContainsFunc(patterns, isWider) || patterns.Match(pattern)
}

// ToReview is the next Pod's LostSince, with the changes that a review must see and that a restart may apply unasked.
// A restart is also how a wrong issuer or a missing health path is corrected.
func (a *Agent) ToReview(earlier *Agent) Protection {
	lost := a.Next.LostSince(earlier.Next)
	now, before := a.Next.Access, earlier.Next.Access
	if now == nil || before == nil {
		return lost
	}
	if other := a.issuerSince(earlier); other != "" {
		lost = lost.Add(ReasonFor(codes.IssuerChanged).With(other))
	}
	if now.AcceptsClientID && !before.AcceptsClientID {
		lost = lost.Add(ReasonFor(codes.AudienceAdded).With("its client ID"))
	}
	if opened := now.openedSince(before); len(opened) > 0 && !lost.Has(codes.PathsOpen) && !lost.Has(codes.BypassAll) {
		lost = lost.Add(ReasonFor(codes.PathOpened).With(strings.Join(opened, ", ")))
	}
	if before.needsCertificate && !now.needsCertificate {
		lost = lost.Add(ReasonFor(codes.MTLSWeakened))
	}
	return lost
}

// issuerSince names what its next Pod trusts and the earlier one did not, or returns "".
func (a *Agent) issuerSince(earlier *Agent) string {
	now, before := a.Next.Access, earlier.Next.Access
	// Only the built-in proxy's URL is never a default, and the profiles have different ones.
	isChosen := now.profile == before.profile || now.profile == names.BuiltinProfile && now.keysURL != ""
	switch {
	case now.issuer != before.issuer:
		return now.issuer
	case now.keysURL != before.keysURL && isChosen:
		return "keys from " + cmp.Or(now.keysURL, "discovery")
	case now.issuer != namespaceIssuer:
		return ""
	}
	name := a.InNamespace(names.PlatformConfigMap)
	data, earlierData := a.fleet.ConfigMaps[name], earlier.fleet.ConfigMaps[name]
	for _, key := range []string{proxyconfig.IssuerKey, proxyconfig.KeycloakURLKey, proxyconfig.KeycloakRealmKey} {
		if data != nil && data[key] != earlierData[key] {
			return key + "=" + data[key]
		}
	}
	return ""
}

// openedSince names the requests that needed a token, and no longer do.
func (a *Access) openedSince(before *Access) []string {
	opened := a.PathsBeyond(before)
	for _, pattern := range a.bypassPaths {
		if !slices.Contains(opened, pattern) && !covers(before.bypassPaths, pattern) && a.profile == before.profile {
			opened = append(opened, "every method on "+pattern)
		}
	}
	if a.admitsPreflights && !before.admitsPreflights {
		opened = append(opened, "CORS preflights")
	}
	return opened
}

// beyond returns each of the rules that is not within a single one of the limits.
func (a *Access) beyond(rules, limits []auth.Rule) []auth.Rule {
	return slices.DeleteFunc(slices.Clone(a.orDefault(rules)), func(rule auth.Rule) bool {
		byAccounts := a.withAccountsOfSubjects(rule)
		return slices.ContainsFunc(a.orDefault(limits), func(limit auth.Rule) bool {
			return isWithin(rule, limit) || isWithin(byAccounts, limit)
		})
	})
}

// withAccountsOfSubjects gives the rule the ServiceAccounts that its subjects stand for, if they all stand for one.
func (a *Access) withAccountsOfSubjects(rule auth.Rule) auth.Rule {
	// Another issuer may have a user who is named like a ServiceAccount.
	if !a.TrustsCluster {
		return rule
	}
	var accounts []string
	for _, subject := range rule.Subjects {
		account, isAccount := strings.CutPrefix(subject, accountSubjectPrefix)
		if !isAccount {
			return rule
		}
		accounts = append(accounts, strings.Replace(account, ":", "/", 1))
	}
	rule.ServiceAccounts = accounts
	return rule
}

// accountSubjectPrefix is followed by NAMESPACE:NAME in the subject of a ServiceAccount's token.
const accountSubjectPrefix = "system:serviceaccount:"

// orDefault spells out what the proxy does without rules. The empty rule matches everyone.
func (a *Access) orDefault(rules []auth.Rule) []auth.Rule {
	switch {
	case rules != nil:
		return rules
	case a.TrustsCluster:
		return []auth.Rule{{ServiceAccounts: []string{a.namespace + "/*"}}}
	default:
		return []auth.Rule{{}}
	}
}

// isWithin reports whether every token that matches the rule matches the limit too.
func isWithin(rule, limit auth.Rule) bool {
	for claim, values := range limit.Claims {
		if !isNarrower(rule.Claims[claim], values) {
			return false
		}
	}
	accounts := slices.Clone(rule.ServiceAccounts)
	for i, account := range accounts {
		if wildcard := path.Dir(account) + "/*"; slices.Contains(limit.ServiceAccounts, wildcard) {
			accounts[i] = wildcard
		}
	}
	return isNarrower(rule.Clients, limit.Clients) && isNarrower(rule.Subjects, limit.Subjects) &&
		isNarrower(accounts, limit.ServiceAccounts) && sets.New(rule.Scopes...).HasAll(limit.Scopes...)
}

// isNarrower compares lists of which any item may match. A nil list matches anything.
func isNarrower(list, limit []string) bool {
	return limit == nil || list != nil && sets.New(limit...).HasAll(list...)
}
