package mirror

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

func validated(t *testing.T, text string) (*Config, problem.Problems) {
	t.Helper()
	config := &Config{Scope: ScopeSidecars}
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), config))
	var problems problem.Problems
	config.Validate(problem.Root(&problems).Child("mirror"))
	return config, problems
}

func TestLocate(t *testing.T) {
	config, problems := validated(t, `
registry: m.example/all
keep: [m.example/apps]
rules:
  - {from: docker.io, to: m.example/hub}
  - {from: docker.io/team, to: "m.example:5000/team"}
`)
	require.Empty(t, problems)
	mirror := New(config)

	digest := "@sha256:" + strings.Repeat("a", 64)
	for source, want := range map[string]string{
		"nginx":                       "m.example/hub/library/nginx",
		"index.docker.io/a/b:1":       "m.example/hub/a/b:1",
		"team/app:1" + digest:         "m.example:5000/team/app:1" + digest,
		"teammate/app":                "m.example/hub/teammate/app",
		"quay.example/a":              "m.example/all/quay.example/a",
		"quay.example:5000/a:5000":    "m.example/all/quay.example_5000/a:5000",
		"quay.example/5000/a":         "m.example/all/quay.example/5000/a",
		"quay.example-5000/a":         "m.example/all/quay.example-5000/a",
		"localhost/a":                 "m.example/all/localhost/a",
		"[::1]:5000/a":                "m.example/all/ipv6_5b3a3a315d3a35303030/a",
		"m.example/hubris/a":          "m.example/all/m.example/hubris/a",
		"m.example/apps/a":            "",
		"m.example/hub/library/nginx": "",
		"Not An Image":                "",
	} {
		assert.Equal(t, want, mirror.Locate(source).Target, source)
		assert.Empty(t, mirror.Locate(want).Target, "%s is not rewritten again", want)
	}
}

func TestMirrorsThatCannotWork(t *testing.T) {
	const gitRules = "namespaces: [a], git: {rules: "
	for fields, want := range map[string]string{
		"rules: [{from: docker.io, to: m.example}, {from: ghcr.io, to: m.example/ghcr}]": "two images could get one name",
		"registry: m.example/a, rules: [{from: docker.io, to: m.example/a}]":             "two images could get one name",
		"rules: [{from: ghcr.io, to: m.example/a}, {from: ghcr.io, to: m.example/b}]":    "two rules are for ghcr.io",
		"rules: [{from: library, to: m.example}]":                                        "is not a registry",
		"registry: 'https://m.example'":                                                  "is not a registry",
		"scope: all":                                                                     "is not sidecars or pod",
		"pullSecrets: [a]":                                                               "names no mirror",
		"git: {rules: [{from: github.com, to: 'https://git.example'}]}":                  "mirror.namespaces, which is empty",
		gitRules + "[{from: 'https://github.com', to: git.example}]}":                    "is not a host",
		gitRules + "[{from: github.com, to: git.example}]}":                              "is not a URL",
		gitRules + "[{from: a.io, to: 'ssh://g/a'}, {from: b.io, to: 'ssh://g/a/b'}]}":   "overlaps an earlier rule",
	} {
		_, problems := validated(t, "{"+fields+"}")
		assert.ErrorContains(t, problems, want, fields)
	}
}
