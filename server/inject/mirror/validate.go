package mirror

import (
	"net/url"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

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
