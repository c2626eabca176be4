// Package mirror points images, and Flux's Git URLs, at internal copies.
package mirror

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/inject/patch"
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
