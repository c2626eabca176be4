package mirror

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// The values of a GitRepository's provider that matter here.
const (
	genericProvider = "generic"
	gitHubProvider  = "github"
)

// gitRepository is part of Flux's GitRepository.
type gitRepository struct {
	Metadata patch.Metadata    `json:"metadata"`
	Spec     gitRepositorySpec `json:"spec"`
}

type gitRepositorySpec struct {
	URL                string                       `json:"url"`
	Provider           string                       `json:"provider"`
	ServiceAccountName *string                      `json:"serviceAccountName"`
	SecretRef          *corev1.LocalObjectReference `json:"secretRef"`
	ProxySecretRef     *corev1.LocalObjectReference `json:"proxySecretRef"`
}

// RewriteGitRepository returns the edits that point a GitRepository, given as JSON, at the internal Git server.
func (m *Mirror) RewriteGitRepository(encoded []byte) (*patch.Builder, error) {
	var repository gitRepository
	if err := json.Unmarshal(encoded, &repository); err != nil {
		return nil, err
	}
	edits := patch.NewBuilder(&patch.Pod{Metadata: repository.Metadata})

	if m.Git.holds(repository.Spec.URL) {
		if repository.Spec.SecretRef == nil {
			m.setGitSecret(edits)
		}
		return edits, nil
	}

	source, err := url.Parse(repository.Spec.URL)
	if err != nil {
		return edits, nil //nolint:nilerr // No rule can match it, and Flux reports a malformed URL itself.
	}
	target, matched := m.Git.targetOf(source)
	if matched {
		edits.SetField("/spec/url", target)
		edits.SetAnnotation(names.OriginalURLAnnotation, source.Redacted())
		m.replaceGitAccess(edits, repository.Spec)
	}
	return edits, nil
}

// replaceGitAccess replaces or removes the fields that say how to reach the original server and log in to it.
func (m *Mirror) replaceGitAccess(edits *patch.Builder, spec gitRepositorySpec) {
	if spec.Provider != "" && spec.Provider != genericProvider {
		edits.RemoveField("/spec/provider")
	}
	// Flux's CRD allows a ServiceAccount only beside a cloud provider.
	if spec.ServiceAccountName != nil {
		edits.RemoveField("/spec/serviceAccountName")
	}
	if spec.ProxySecretRef != nil {
		edits.RemoveField("/spec/proxySecretRef")
	}

	// Flux rejects the Secret of a GitHub App under any other provider.
	hasAppSecret := spec.Provider == gitHubProvider && spec.SecretRef != nil
	if hasAppSecret && m.Git.SecretName == "" {
		edits.RemoveField("/spec/secretRef")
	}
	m.setGitSecret(edits)
}

func (m *Mirror) setGitSecret(edits *patch.Builder) {
	if m.Git.SecretName != "" {
		edits.SetField("/spec/secretRef", corev1.LocalObjectReference{Name: m.Git.SecretName})
	}
}

// gitSuffix is optional at the end of a repository's path.
const gitSuffix = ".git"

var defaultPorts = map[string]string{"http": "80", "https": "443", "ssh": "22"}

// gitURLParts captures a URL's scheme, host, port and path. The guard's Git policy splits the
// targets with the same expression, because it has no url.Parse and must give the same answers.
var gitURLParts = regexp.MustCompile(`(?s)^([a-z]+)://(?:[^/?#]*@)?([^/@]*?)(?::([0-9]+))?(/.*)?$`)

// gitAddress is a URL without its user, and with its port filled in.
type gitAddress struct {
	scheme string
	host   string
	port   string
	path   string
}

func parseGitAddress(text string) (address gitAddress, ok bool) {
	parts := gitURLParts.FindStringSubmatch(text)
	if parts == nil {
		return gitAddress{}, false
	}
	scheme := parts[1]
	return gitAddress{
		scheme: scheme,
		host:   parts[2],
		port:   cmp.Or(parts[3], defaultPorts[scheme]),
		path:   parts[4],
	}, true
}

// contains reports whether the other address is the same repository, or lies below this one.
func (a gitAddress) contains(other gitAddress) bool {
	sameServer := a.scheme == other.scheme && strings.EqualFold(a.host, other.host) && a.port == other.port
	path := strings.TrimSuffix(a.path, gitSuffix)
	return sameServer && (isUnder(other.path, path) || isUnder(other.path, path+gitSuffix))
}

// holds reports whether the URL lies under the target of a rule, however it is spelt.
func (c *GitConfig) holds(repositoryURL string) bool {
	repository, ok := parseGitAddress(repositoryURL)
	if !ok {
		return false
	}
	return slices.ContainsFunc(c.Rules, func(rule Rule) bool {
		target, ok := parseGitAddress(rule.To)
		return ok && target.contains(repository)
	})
}

// targetOf returns the URL that the rules give a repository.
func (c *GitConfig) targetOf(source *url.URL) (target string, matched bool) {
	rules := withLowerCaseHosts(c.Rules)
	path := source.EscapedPath()
	for _, host := range hostSpellings(source) {
		if rule, ok := ruleForRepository(rules, host, path); ok {
			return rule.To, true
		}
		if target, ok := applyRules(rules, host+path); ok {
			return target, true
		}
	}
	return "", false
}

func withLowerCaseHosts(rules []Rule) []Rule {
	rules = slices.Clone(rules)
	for i, rule := range rules {
		host, _, _ := strings.Cut(rule.From, "/")
		rules[i].From = strings.ToLower(host) + strings.TrimPrefix(rule.From, host)
	}
	return rules
}

// hostSpellings lists the ways in which a rule can name the URL's server. The URL's own comes first.
func hostSpellings(source *url.URL) []string {
	host := strings.ToLower(source.Host)
	defaultPort := defaultPorts[source.Scheme]
	switch source.Port() {
	case "":
		host = strings.TrimSuffix(host, ":")
		return []string{host, host + ":" + defaultPort}
	case defaultPort:
		return []string{host, strings.TrimSuffix(host, ":"+defaultPort)}
	default:
		return []string{host}
	}
}

// ruleForRepository finds a rule that names the whole repository, with or without its suffix.
func ruleForRepository(rules []Rule, host, path string) (rule Rule, found bool) {
	path = strings.TrimRight(path, "/")
	if path == "" {
		return Rule{}, false
	}
	withoutSuffix := strings.TrimSuffix(path, gitSuffix)
	for _, spelling := range []string{path, withoutSuffix, withoutSuffix + gitSuffix} {
		for _, rule := range rules {
			if rule.From == host+spelling {
				return rule, true
			}
		}
	}
	return Rule{}, false
}
