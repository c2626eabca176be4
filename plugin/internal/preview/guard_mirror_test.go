package preview

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// What counts as being in the mirror is written twice, in the engine and in the guard's CEL.
func TestTheGuardAndTheEngineAgreeOnTheMirror(t *testing.T) {
	const (
		seeds          = 6
		objectsPerSeed = 120
	)
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			generator := mirrorGenerator{random: rand.New(rand.NewPCG(seed, 0))}
			mirror := generator.mirror(seed)
			t.Log(mirror)
			chart := install{config: "mirror: " + mirror}.chart(t)
			injector := inject.New(chart.Config, chart.Gates)
			policies := renderMirrorPolicies(t, mirror)

			for range objectsPerSeed {
				assertAgreeOnImage(t, injector, policies["namespace-images"], generator.image())
				assertAgreeOnGitURL(t, injector, policies["git"], generator.gitURL())
			}
		})
	}
}

func TestTheGuardKeepsEverySpellingOfAnOfficialImage(t *testing.T) {
	const mirror = "{registry: m.example, keep: [docker.io/library], namespaces: [team1], enforce: true}"
	policies := renderMirrorPolicies(t, mirror)
	for image, want := range map[string]bool{
		"nginx":                         true,
		"docker.io/nginx:1":             true,
		"index.docker.io/nginx":         true,
		"index.docker.io/library/nginx": true,
		"docker.io/team/nginx":          false,
	} {
		assert.Equal(t, want, policies["namespace-images"].allows(t, podWithImage(image)), image)
	}
}

func TestAnImageVolumeOutsideTheMirrorIsReported(t *testing.T) {
	config := "mirror: {registry: m.example, keep: [docker.io/library/app]}"
	chart := install{config: config, guardSeverity: finding.Error}.chart(t)
	entries := run(t, deployment(agentLabels, "volumes: [{name: a, image: {reference: model}}]"), chart, nil)

	findings := entries[0].Findings()
	require.Len(t, findings, 1)
	assert.Equal(t, "the guard finds image model outside the mirror", findings[0].Message)
}

func podWithImage(image string) map[string]any {
	return map[string]any{"spec": map[string]any{"containers": []any{map[string]any{"image": image}}}}
}

func assertAgreeOnImage(t *testing.T, injector *inject.Injector, policy compiledPolicy, name string) {
	t.Helper()
	image := injector.MirrorOf(name)
	assert.Equal(t, image.Internal, policy.allows(t, podWithImage(name)), "image %s", name)
	if image.Target != "" {
		assert.True(t, policy.allows(t, podWithImage(image.Target)), "image %s as %s", name, image.Target)
	}
}

// assertAgreeOnGitURL relies on the engine giving the Secret to every repository that ends up on the internal server.
func assertAgreeOnGitURL(t *testing.T, injector *inject.Injector, policy compiledPolicy, url string) {
	t.Helper()
	submitted := map[string]any{"metadata": map[string]any{}, "spec": map[string]any{"url": url}}
	encoded, err := json.Marshal(submitted)
	require.NoError(t, err)
	result, err := injector.MirrorGit(encoded, "team1")
	require.NoError(t, err)
	if result.Patch == nil {
		assert.False(t, policy.allows(t, submitted), "URL %s", url)
		return
	}

	patch, err := jsonpatch.DecodePatch(result.Patch)
	require.NoError(t, err)
	encoded, err = patch.Apply(encoded)
	require.NoError(t, err)
	var admitted map[string]any
	require.NoError(t, json.Unmarshal(encoded, &admitted))
	target, _, err := unstructured.NestedString(admitted, "spec", "url")
	require.NoError(t, err)

	assert.True(t, policy.allows(t, admitted), "URL %s as %s", url, target)
	assert.Equal(t, target == url, policy.allows(t, submitted), "URL %s", url)
}

// mirrorGenerator draws settings and names from the same few parts, so that they often match or nearly do.
type mirrorGenerator struct {
	random *rand.Rand
}

func (g mirrorGenerator) pick(choices ...string) string {
	return choices[g.random.IntN(len(choices))]
}

// mirror returns valid settings. The seeds take turns at the choices that must all be covered.
func (g mirrorGenerator) mirror(seed uint64) string {
	keptOnDockerHub := []string{
		"docker.io/library", "docker.io/library/app", "docker.io/app",
		"docker.io", "docker.io/team", "docker.io/team/app",
	}
	gitTargets := []string{
		"https://git.example", "https://Git.example:443/team", "ssh://git@git.example/team/app.git",
		"http://git.example:8443/team", "ssh://git.example:22/team/app", "https://[::1]/team",
	}
	return fmt.Sprintf(`{namespaces: [team1], enforce: true, registry: %q, keep: [%q, %q], rules: [{from: %q, to: %q}],
  git: {secretName: git, rules: [{from: %q, to: %q}, {from: %q, to: "https://other.example/app"}]}}`,
		g.pick("", "m.example", "m.example/team"),
		keptOnDockerHub[seed%uint64(len(keptOnDockerHub))],
		g.pick("localhost", "localhost:5000/team", "Host/team", "[::1]:5000"),
		g.pick("docker.io", "docker.io/library", "localhost/team/app"),
		g.pick("m.example:5000", "m.example:5000/team/app"),
		g.pick("github.com", "GitHub.com/team", "github.com:22"),
		gitTargets[seed%uint64(len(gitTargets))],
		g.pick("github.com/team/app", "github.com/team/app.git"),
	)
}

func (g mirrorGenerator) image() string {
	registry := g.pick("", "", "docker.io/", "docker.io/", "index.docker.io/", "Docker.io/", "dockerxio/", "localhost/",
		"localhost:5000/", "Host/", "[::1]:5000/", "m.example/", "m.example:5000/")
	path := g.pick("app", "app", "apps", "library", "library/app", "team", "team/app", "team/app/a", "teams/app",
		"team/App", "m.example", "localhost")
	return registry + path + g.pick("", "", ":1", ":5000", "@sha256:"+strings.Repeat("a", 64), "@short", ":1/a")
}

func (g mirrorGenerator) gitURL() string {
	return g.pick("https://", "https://", "ssh://", "ssh://", "http://") +
		g.pick("", "", "", "git@", "a:b@", "git.example@", "outside.example#@") +
		g.pick("git.example", "git.example", "GIT.example", "gitxexample", "git.example.git", "[::1]", "github.com") +
		g.pick("", "", "", "", ":22", ":443", ":8443", ":") +
		g.pick("", "/team", "/team/app", "/team/app", "/team/apps", "/Team/app", "/teams", "/app") +
		g.pick("", "", ".git", "/", ".git/", "xgit", "?a")
}
