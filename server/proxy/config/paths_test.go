package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPathsMatch(t *testing.T) {
	paths := Paths{"/healthz", "/.well-known/**", "/public/*", "/v*/docs/**"}

	for _, path := range []string{
		"/healthz", "/.well-known/", "/.well-known/agent-card.json", "/.well-known/oauth-protected-resource/mcp",
		"/public/logo.png", "/public/", "/v1/docs/a/b", "/public/tasks:get",
	} {
		assert.True(t, paths.Match(path), path)
	}
	for _, path := range []string{
		"", "/", "healthz", "/healthz/", "/healthzx", "/HEALTHZ", "/mcp/healthz", "/.well-known", "/.well-knownx/a",
		"/public/a/b", "/v1/x/docs/a", "http://agent/healthz",
	} {
		assert.False(t, paths.Match(path), path)
	}
}

func TestOnlyCanonicalPathsMatch(t *testing.T) {
	everything := Paths{"/**"}
	assert.True(t, everything.Match("/"))
	assert.True(t, everything.Match("/a/.b/c..d/"))

	for _, path := range []string{
		"/mcp/../healthz", "/a/..", "/a/.", "/./a", "/a/.../b", "/a./b", "//a", "/a//b", "/a/%2e%2e/b", "/a%2fb", "/a%252fb",
		"/%61", `/a\b`, "/a/..;/b", "/a;b", "/a b", "/a\tb", "/a\x00", "/a#b", "/a?b", "/a/．．/b", "/a\xff", "*",
	} {
		assert.False(t, everything.Match(path), "%q", path)
	}
}

func TestCheckPattern(t *testing.T) {
	require.NoError(t, CheckPattern("/public/**"))
	require.ErrorContains(t, CheckPattern("healthz"), "does not start with /")
	require.ErrorContains(t, CheckPattern("/a["), "not a valid pattern")
	assert.ErrorContains(t, CheckPattern("/a\n"), "not a valid pattern")
}
