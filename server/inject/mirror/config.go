// Package mirror points images, and Flux's Git URLs, at internal copies.
package mirror

import (
	"crypto/sha256"
	"net/url"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// Scope says which images of an agent or tool Pod are rewritten.
type Scope string

// The scopes.
const (
	// ScopeSidecars is only what the webhook adds.
	ScopeSidecars Scope = "sidecars"
	// ScopePod is every image.
	ScopePod Scope = "pod"
)

// Config is mirror in config.yaml.
//
// Its JSON is part of a Pod's revision, so a new field needs omitzero, or every mirrored Pod is outdated.
type Config struct {
	// Registry takes every image that no rule matches, under its own registry's name.
	Registry string `json:"registry"`
	Rules    []Rule `json:"rules"`
	// Keep lists prefixes that are internal already.
	Keep        []string `json:"keep"`
	Scope       Scope    `json:"scope"`
	PullSecrets []string `json:"pullSecrets"`
	// Namespaces are those in which every Pod is rewritten, agent or not.
	Namespaces []string `json:"namespaces"`
	// Enforce is for the chart's guard policy.
	Enforce bool      `json:"enforce"`
	Git     GitConfig `json:"git"`
}

// GitConfig says how to rewrite Flux GitRepositories.
type GitConfig struct {
	Rules      []Rule `json:"rules"`
	SecretName string `json:"secretName"`
}

// Rule replaces one prefix with another.
type Rule struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Enabled reports whether any image is rewritten.
func (c *Config) Enabled() bool {
	return c.Registry != "" || len(c.Rules) > 0
}

// CoversNamespace reports whether every Pod and GitRepository of the namespace is rewritten.
func (c *Config) CoversNamespace(namespace string) bool {
	return slices.Contains(c.Namespaces, namespace)
}

// CoversWholePod is false when only what the webhook adds is rewritten.
func (c *Config) CoversWholePod(namespace string) bool {
	return c.Enabled() && (c.Scope == ScopePod || c.CoversNamespace(namespace))
}

// digest covers only the fields that decide what an image becomes and how it is pulled.
func (c *Config) digest() [sha256.Size]byte {
	return sha256.Sum256(patch.Marshal(Config{
		Registry:    c.Registry,
		Rules:       c.Rules,
		Keep:        c.Keep,
		PullSecrets: c.PullSecrets,
	}))
}

// holds reports whether the image's name lies in the mirror.
func (c *Config) holds(name string) bool {
	if c.Registry != "" && isUnder(name, c.Registry) {
		return true
	}
	return isUnderATarget(name, c.Rules)
}

// isUnder reports whether name is prefix, or lies below it.
func isUnder(name, prefix string) bool {
	rest, hasPrefix := strings.CutPrefix(name, prefix)
	return hasPrefix && (rest == "" || rest[0] == '/')
}

func isUnderATarget(name string, rules []Rule) bool {
	return slices.ContainsFunc(rules, func(rule Rule) bool {
		return isUnder(name, rule.To)
	})
}

// applyRules replaces the longest prefix that matches.
func applyRules(rules []Rule, name string) (rewritten string, matched bool) {
	var longest Rule
	for _, rule := range rules {
		if isUnder(name, rule.From) && len(rule.From) > len(longest.From) {
			longest = rule
		}
	}
	if longest.From == "" {
		return "", false
	}
	return longest.To + strings.TrimPrefix(name, longest.From), true
}

// Validate reports what could not be applied, or would give two sources one name.
func (c *Config) Validate(at problem.Path) {
	if c.Scope != ScopeSidecars && c.Scope != ScopePod {
		at.Child("scope").Reportf("%q is not %s or %s", c.Scope, ScopeSidecars, ScopePod)
	}
	c.validateImageRules(at)
	for _, prefix := range c.Keep {
		validatePrefix(prefix, at.Child("keep"))
	}
	for _, secret := range c.PullSecrets {
		at.Child("pullSecrets").Validate(secret, validation.IsDNS1123Subdomain)
	}
	for _, namespace := range c.Namespaces {
		at.Child("namespaces").Validate(namespace, validation.IsDNS1123Label)
	}

	expectsMirror := c.Enforce || c.Scope == ScopePod || len(c.Namespaces) > 0 || len(c.PullSecrets) > 0
	if expectsMirror && !c.Enabled() && len(c.Git.Rules) == 0 {
		at.Reportf("names no mirror; set mirror.registry or mirror.rules")
	}
	c.validateGit(at.Child("git"))
}

func (c *Config) validateImageRules(at problem.Path) {
	var targets []string
	if c.Registry != "" {
		validatePrefix(c.Registry, at.Child("registry"))
		targets = append(targets, c.Registry)
	}

	sources := map[string]bool{}
	for i, rule := range c.Rules {
		at := at.Child("rules").Index(i)
		validatePrefix(rule.From, at.Child("from"))
		validatePrefix(rule.To, at.Child("to"))

		overlapping := slices.IndexFunc(targets, func(target string) bool {
			return overlap(rule.To, target)
		})
		if overlapping >= 0 {
			at.Child("to").Reportf("%s and %s overlap, so two images could get one name; give each a path of its own",
				rule.To, targets[overlapping])
		}
		targets = append(targets, rule.To)

		if sources[rule.From] {
			at.Child("from").Reportf("two rules are for %s", rule.From)
		}
		sources[rule.From] = true
	}
}

// validatePrefix parses an image below the prefix. A name that comes back changed had no
// host, so that the parser took its first part for a Docker Hub user.
func validatePrefix(prefix string, at problem.Path) {
	image := prefix + "/a/b"
	parsed, err := reference.ParseNamed(image)
	if err != nil || parsed.Name() != image {
		at.Reportf("%q is not a registry with an optional path, as in docker.io/library or registry.example:5000/mirror",
			prefix)
	}
}

func overlap(a, b string) bool {
	return isUnder(a, b) || isUnder(b, a)
}

func (c *Config) validateGit(at problem.Path) {
	if len(c.Git.Rules) > 0 && len(c.Namespaces) == 0 {
		at.Child("rules").Reportf("they apply only in mirror.namespaces, which is empty")
	}
	if c.Git.SecretName != "" {
		at.Child("secretName").Validate(c.Git.SecretName, validation.IsDNS1123Subdomain)
	}
	for i, rule := range c.Git.Rules {
		at := at.Child("rules").Index(i)
		if !isHostAndPath(rule.From) {
			at.Child("from").Reportf("%q is not a host with an optional path, as in github.com/team", rule.From)
		}
		if !isGitURL(rule.To) {
			at.Child("to").Reportf("%q is not a URL such as https://git.example/github, with no final slash", rule.To)
		}
		overlapsEarlier := slices.ContainsFunc(c.Git.Rules[:i], func(earlier Rule) bool {
			return earlier.From == rule.From || overlap(earlier.To, rule.To)
		})
		if overlapsEarlier {
			at.Child("to").Reportf("it overlaps an earlier rule; give each source a path of its own")
		}
	}
}

func isHostAndPath(text string) bool {
	parsed, err := url.Parse("https://" + text)
	if err != nil || parsed.Host == "" {
		return false
	}
	hasEmptySegment := strings.Contains(text+"/", "//")
	return parsed.Host+parsed.Path == text && !hasEmptySegment
}

func isGitURL(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" {
		return false
	}
	return slices.Contains([]string{"https", "http", "ssh"}, parsed.Scheme) && !strings.HasSuffix(text, "/")
}
