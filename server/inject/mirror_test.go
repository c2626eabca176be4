package inject_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// mirrorConfig lacks its closing brace, so that a test can add a key.
const mirrorConfig = `mirror: {registry: m.example/all, keep: [m.example/apps], pullSecrets: [pull], namespaces: [other],
  rules: [{from: docker.io, to: m.example/hub}, {from: docker.io/team, to: "m.example:5000/team"}],
  git: {secretName: git, rules: [{from: github.com/team, to: "https://git.example/team"}]}`

func TestMirrorScopes(t *testing.T) {
	const spec = `
		containers: [{name: app, image: nginx}],
		volumes: [{name: model, image: {reference: team/model}}],
		imagePullSecrets: [{name: own}]`

	sidecarsOnly := scenario{config: mirrorConfig + "}, chartImage: 'ours.example/webhook:1'", spec: spec}.admit(t)
	assert.Equal(t, "nginx", sidecarsOnly.container(t, "app").Image)
	assert.Equal(t, "m.example/all/ours.example/webhook:1", sidecarsOnly.container(t, "proxy-init").Image)
	assert.Equal(t, "m.example/all/ours.example/webhook:1", sidecarsOnly.container(t, "authbridge-proxy").Image)
	assert.Len(t, sidecarsOnly.pod.Spec.ImagePullSecrets, 2)

	wholePod := scenario{config: mirrorConfig + ", scope: pod}", spec: spec, labels: noProxy}.admit(t)
	assert.Equal(t, "m.example:5000/team/model", wholePod.pod.Spec.Volumes[0].Image.Reference)
	assert.JSONEq(t, `{"app": "nginx", "volume/model": "team/model"}`,
		wholePod.pod.Annotations[names.OriginalImagesAnnotation])

	unreadable := scenario{config: mirrorConfig + ", scope: pod}", spec: "containers: [{name: app, image: 'a::b', ports: [{containerPort: 8000}]}]"}
	assert.Equal(t, "image-not-mirrored", codesOf(unreadable.admit(t).Warnings))
}

func TestMirrorRewritesAnyPodOfItsNamespaces(t *testing.T) {
	given := scenario{config: mirrorConfig + "}", labels: "kagenti.io/type: null"}
	injector := given.injector(t)
	encoded := given.podJSON(t)
	pod := given.request(t, encoded).Pod

	got := withPatchApplied(t, encoded, injector.Mirror(pod, "other"))
	assert.Equal(t, inject.Mirrored, got.Outcome)
	assert.Equal(t, "m.example/hub/library/app", got.container(t, "app").Image)
	assert.Empty(t, got.pod.Spec.InitContainers)
	assert.Equal(t, "not-mirrored", codesOf(injector.Mirror(pod, "team1").Reasons))
}

func TestImagesListsTheSidecarsAndTheAddons(t *testing.T) {
	config := "images: {proxy: ours, authbridgeProxy: upstream}, " +
		addon("sidecars: [{name: log, image: log}], volumes: [{name: v, image: {reference: model}}]")
	assert.Equal(t, []string{"ours", "log", "model"}, scenario{config: config}.injector(t).Images())
	assert.Equal(t, []string{"ours", "upstream", "log", "model"},
		scenario{profile: proxySidecar, config: config}.injector(t).Images())
}

func TestMirrorGit(t *testing.T) {
	injector := scenario{config: mirrorConfig + "}"}.injector(t)
	// An empty want means that the repository is left alone.
	for spec, want := range map[string]string{
		"{url: 'https://github.com/team/a.git', secretRef: {name: own}}": `"url":"https://git.example/team/a.git"`,
		"{url: 'ssh://git@GitHub.com/team/a'}":                           `"secretRef":{"name":"git"}`,
		"{url: 'https://git.example/team/a'}":                            `"secretRef":{"name":"git"}`,
		"{url: 'https://github.com/teammate/a'}":                         "",
		"{url: 'https://git.example/team/a', secretRef: {name: own}}":    "",
	} {
		t.Run(spec, func(t *testing.T) {
			repository := toJSON(t, "{metadata: {name: a}, spec: "+spec+"}")
			result, err := injector.MirrorGit(repository, "other")
			require.NoError(t, err)
			if want == "" {
				assert.Nil(t, result.Patch)
				return
			}
			repository = applyPatch(t, repository, result.Patch)
			assert.Contains(t, string(repository), want)
			assert.NotContains(t, string(repository), `"own"`, "the other server's credentials are not sent to ours")

			again, err := injector.MirrorGit(repository, "other")
			require.NoError(t, err)
			assert.Equal(t, inject.Unchanged, again.Outcome)
		})
	}
}
