package inject

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/validation"
)

type mirrorConfig struct {
	// Registry takes every image that no rule matches, under its own registry's name.
	Registry string       `json:"registry"`
	Rules    []mirrorRule `json:"rules"`
	// Keep lists prefixes that are internal already.
	Keep        []string `json:"keep"`
	Scope       string   `json:"scope"`
	PullSecrets []string `json:"pullSecrets"`
	Namespaces  []string `json:"namespaces"`
	// Enforce is for the chart's guard policy.
	Enforce bool `json:"enforce"`
	Git     struct {
		Rules      []mirrorRule `json:"rules"`
		SecretName string       `json:"secretName"`
	} `json:"git"`

	// The rest is filled in by validate.
	targets []string
	digest  [sha256.Size]byte
}

type mirrorRule struct {
	From string `json:"from"`
	To   string `json:"to"`
}

const (
	scopeSidecars = "sidecars"
	scopePod      = "pod"
)

func (m *mirrorConfig) active() bool { return len(m.targets) > 0 }

// under is true when name is prefix, or lies below it.
func under(name, prefix string) bool {
	rest, found := strings.CutPrefix(name, prefix)
	return found && (rest == "" || rest[0] == '/')
}

func (m *mirrorConfig) validate(report reporter) {
	if m.Scope != scopeSidecars && m.Scope != scopePod {
		report("mirror.scope", "%q is not %s or %s", m.Scope, scopeSidecars, scopePod)
	}
	prefix := func(report reporter, key, text string) {
		// The parser would take a first part that is not a host for a Docker Hub user.
		if name, err := reference.ParseNamed(text + "/a/b"); err != nil || name.Name() != text+"/a/b" {
			report(key, "%q is not a registry with an optional path, as in docker.io/library or registry.example:5000/mirror", text)
		}
	}
	target := func(report reporter, key, text string) {
		prefix(report, key, text)
		if at := slices.IndexFunc(m.targets, func(other string) bool { return under(text, other) || under(other, text) }); at >= 0 {
			report(key, "%s and %s overlap, so two images could get one name; give each a path of its own", text, m.targets[at])
		}
		m.targets = append(m.targets, text)
	}
	if m.Registry != "" {
		target(report, "mirror.registry", m.Registry)
	}
	for i, rule := range m.Rules {
		report := report.under("mirror.rules", i)
		prefix(report, "from", rule.From)
		target(report, "to", rule.To)
		if slices.ContainsFunc(m.Rules[:i], func(other mirrorRule) bool { return other.From == rule.From }) {
			report("from", "two rules are for %s", rule.From)
		}
	}
	for _, kept := range m.Keep {
		prefix(report, "mirror.keep", kept)
	}
	for _, secret := range m.PullSecrets {
		report.form("mirror.pullSecrets", secret, validation.IsDNS1123Subdomain)
	}
	for _, namespace := range m.Namespaces {
		report.form("mirror.namespaces", namespace, validation.IsDNS1123Label)
	}
	if !m.active() && len(m.Git.Rules) == 0 && (m.Enforce || len(m.Namespaces)+len(m.PullSecrets) > 0 || m.Scope == scopePod) {
		report("mirror", "names no mirror; set mirror.registry or mirror.rules")
	}
	m.validateGit(report)
	m.digest = sha256.Sum256(encode(mirrorConfig{Registry: m.Registry, Rules: m.Rules, Keep: m.Keep, PullSecrets: m.PullSecrets}))
}

func (m *mirrorConfig) validateGit(report reporter) {
	if len(m.Git.Rules) > 0 && len(m.Namespaces) == 0 {
		report("mirror.git.rules", "they apply only in mirror.namespaces, which is empty")
	}
	if m.Git.SecretName != "" {
		report.form("mirror.git.secretName", m.Git.SecretName, validation.IsDNS1123Subdomain)
	}
	for i, rule := range m.Git.Rules {
		report := report.under("mirror.git.rules", i)
		if from, err := url.Parse("https://" + rule.From); err != nil || from.Host == "" || from.Host+from.Path != rule.From || strings.Contains(rule.From+"/", "//") {
			report("from", "%q is not a host with an optional path, as in github.com/team", rule.From)
		}
		if to, err := url.Parse(rule.To); err != nil || to.Host == "" || !slices.Contains([]string{"https", "http", "ssh"}, to.Scheme) || strings.HasSuffix(rule.To, "/") {
			report("to", "%q is not a URL such as https://git.example/github, with no final slash", rule.To)
		}
		if slices.ContainsFunc(m.Git.Rules[:i], func(other mirrorRule) bool {
			return other.From == rule.From || under(rule.To, other.To) || under(other.To, rule.To)
		}) {
			report("to", "it overlaps an earlier rule; give each source a path of its own")
		}
	}
}

// apply replaces the longest matching prefix.
func apply(rules []mirrorRule, name string) (result string, matched bool) {
	longest := 0
	for _, rule := range rules {
		if under(name, rule.From) && len(rule.From) > longest {
			result, longest = rule.To+name[len(rule.From):], len(rule.From)
		}
	}
	return result, longest > 0
}

// folderFor turns a registry's address into one part of a path. No host has an
// underscore, so two registries never get the same one.
func folderFor(registry string) string {
	if strings.HasPrefix(registry, "[") {
		return "ipv6_" + hex.EncodeToString([]byte(registry))
	}
	return strings.ReplaceAll(strings.ToLower(registry), ":", "_")
}
