package mirror

import (
	"encoding/json"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

const gitRulesForTests = `[
  {from: github.com/team, to: "https://git.example/team"},
  {from: github.com/team/app, to: "https://git.example/app"},
  {from: github.com/other/lib.git, to: "ssh://git@git.example/lib.git"},
  {from: GitLab.example, to: "https://git.example/gitlab"},
  {from: "gitea.example:22", to: "https://git.example/gitea"},
  {from: "gitea.example:2222", to: "https://git.example/gitea-2222"}]`

// rewrittenSpec returns a GitRepository's spec after the mirror, and checks that a second call changes nothing.
func rewrittenSpec(t *testing.T, secretName, spec string) map[string]any {
	t.Helper()
	git := "{secretName: '" + secretName + "', rules: " + gitRulesForTests + "}"
	config, problems := validated(t, "{namespaces: [a], git: "+git+"}")
	require.Empty(t, problems)
	mirror := New(config)

	repository, err := yaml.YAMLToJSON([]byte("{metadata: {name: a}, spec: {" + spec + "}}"))
	require.NoError(t, err)
	edits, err := mirror.RewriteGitRepository(repository)
	require.NoError(t, err)
	if edits.Edits() > 0 {
		patch, err := jsonpatch.DecodePatch(edits.Patch())
		require.NoError(t, err)
		repository, err = patch.Apply(repository)
		require.NoError(t, err)
	}

	edits, err = mirror.RewriteGitRepository(repository)
	require.NoError(t, err)
	assert.Zero(t, edits.Edits(), "the second call")

	var decoded struct{ Spec map[string]any }
	require.NoError(t, json.Unmarshal(repository, &decoded))
	return decoded.Spec
}

func TestEverySpellingOfAGitURLIsMirrored(t *testing.T) {
	for source, want := range map[string]string{
		"ssh://git@github.com:22/team/a":        "https://git.example/team/a",
		"https://github.com:443/team/a.git":     "https://git.example/team/a.git",
		"http://a:b@GITHUB.com:80/team/a":       "https://git.example/team/a",
		"https://github.com:/team/a":            "https://git.example/team/a",
		"https://github.com/team/app":           "https://git.example/app",
		"https://github.com/team/app/":          "https://git.example/app",
		"https://github.com/team/app.git":       "https://git.example/app",
		"ssh://git@github.com:22/team/app.git/": "https://git.example/app",
		"https://github.com/team/app.github":    "https://git.example/team/app.github",
		"https://github.com/other/lib":          "ssh://git@git.example/lib.git",
		"https://gitlab.example/a":              "https://git.example/gitlab/a",
		"ssh://gitea.example/a":                 "https://git.example/gitea/a",
		"ssh://gitea.example:22/a":              "https://git.example/gitea/a",
		"ssh://gitea.example:2222/a":            "https://git.example/gitea-2222/a",
	} {
		t.Run(source, func(t *testing.T) {
			assert.Equal(t, want, rewrittenSpec(t, "", "url: '"+source+"'")["url"])
		})
	}
}

func TestOnlyAnInternalGitURLGetsTheSecret(t *testing.T) {
	for url, wantInternal := range map[string]bool{
		"https://user@GIT.example:443/team/a":        true,
		"https://git.example/app.git":                true,
		"ssh://git.example:22/lib":                   true,
		"http://git.example/team/a":                  false,
		"https://git.example:8443/team/a":            false,
		"https://git.example/teammate":               false,
		"https://git.example@outside.example/team/a": false,
		"https://outside.example#@git.example/team":  false,
		"https://github.com:22/team/a":               false,
		"https://github.com/Team/a":                  false,
		"https://gitea.example/a":                    false,
	} {
		t.Run(url, func(t *testing.T) {
			spec := rewrittenSpec(t, "git", "url: '"+url+"'")
			assert.Equal(t, url, spec["url"])
			assert.Equal(t, wantInternal, spec["secretRef"] != nil)
		})
	}
}

func TestAccessToTheOriginalGitServerIsDropped(t *testing.T) {
	const (
		outside   = "url: 'https://github.com/team/a', "
		inside    = "url: 'https://git.example/team/a', "
		ownSecret = "secretRef: {name: own}, "
		ourSecret = "secretRef: {name: git}, "
	)
	tests := []struct {
		name       string
		secretName string
		spec       string
		want       string
	}{
		{
			name:       "a GitHub App",
			secretName: "git",
			spec:       outside + ownSecret + "provider: github",
			want:       inside + ourSecret,
		},
		{
			name: "a GitHub App with no Secret to replace it",
			spec: outside + ownSecret + "provider: github",
			want: inside,
		},
		{name: "a cloud identity", spec: outside + "provider: azure, serviceAccountName: a", want: inside},
		{name: "a proxy", spec: outside + ownSecret + "proxySecretRef: {name: a}", want: inside + ownSecret},
		{name: "the generic provider", spec: outside + "provider: generic", want: inside + "provider: generic"},
		{
			name:       "fields that were written for the internal server",
			secretName: "git",
			spec:       inside + ownSecret + "provider: github, proxySecretRef: {name: a}",
			want:       inside + ownSecret + "provider: github, proxySecretRef: {name: a}",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var want map[string]any
			require.NoError(t, yaml.Unmarshal([]byte("{"+test.want+"}"), &want))
			assert.Equal(t, want, rewrittenSpec(t, test.secretName, test.spec))
		})
	}
}
