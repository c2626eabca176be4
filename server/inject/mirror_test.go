package inject_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

const mirror = `mirror: {registry: m.example/all, keep: [m.example/apps], pullSecrets: [pull], namespaces: [other],
  rules: [{from: docker.io, to: m.example/hub}, {from: docker.io/team, to: "m.example:5000/team"}],
  git: {secretName: git, rules: [{from: github.com/team, to: "https://git.example/team"}]}`

func TestMirrorNames(t *testing.T) {
	injector, err := injectorFor(mirror+"}", "{}")
	require.NoError(t, err)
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
		assert.Equal(t, want, injector.MirrorOf(source).Target, source)
		assert.Empty(t, injector.MirrorOf(want).Target, "%s is not rewritten again", want)
	}
}

func TestMirrorScopes(t *testing.T) {
	spec := "containers: [{name: app, image: nginx}], volumes: [{name: model, image: {reference: team/model}}], imagePullSecrets: [{name: own}]"
	sidecars := scenario{config: mirror + "}", spec: spec}.admit(t)
	assert.Equal(t, "nginx", sidecars.container(t, "app").Image)
	assert.Equal(t, "m.example/all/ghcr.io/kagenti/kagenti-extensions/proxy-init:v0.4.0-alpha.13", sidecars.container(t, "proxy-init").Image)
	assert.Len(t, sidecars.pod.Spec.ImagePullSecrets, 2)

	whole := scenario{config: mirror + ", scope: pod}", spec: spec, labels: "kagenti.io/type: tool"}.admit(t)
	assert.Equal(t, "m.example:5000/team/model", whole.pod.Spec.Volumes[0].Image.Reference)
	assert.JSONEq(t, `{"app": "nginx", "volume/model": "team/model"}`, whole.pod.Annotations[inject.OriginalImagesAnnotation])

	unreadable := scenario{config: mirror + ", scope: pod}", spec: "containers: [{name: app, image: 'a::b'}]"}.admit(t)
	assert.Equal(t, []string{"image-not-mirrored"}, codes(unreadable.Warnings))
}

func TestMirrorsThatCannotWork(t *testing.T) {
	for config, want := range map[string]string{
		"rules: [{from: docker.io, to: m.example}, {from: ghcr.io, to: m.example/ghcr}]": "two images could get one name",
		"registry: m.example/a, rules: [{from: docker.io, to: m.example/a}]":             "two images could get one name",
		"rules: [{from: library, to: m.example}]":                                        "is not a registry",
		"registry: 'https://m.example'":                                                  "is not a registry",
		"pullSecrets: [a]":                                                               "names no mirror",
		"git: {rules: [{from: github.com, to: 'https://git.example'}]}":                  "mirror.namespaces, which is empty",
		"namespaces: [a], git: {rules: [{from: 'https://github.com', to: git.example}]}": "is not a host",
	} {
		_, err := inject.ParseConfig([]byte("mirror: {" + config + "}"))
		assert.ErrorContains(t, err, want)
	}
}

func TestMirrorGit(t *testing.T) {
	injector, err := injectorFor(mirror+"}", "{}")
	require.NoError(t, err)
	for spec, want := range map[string]string{
		"{url: 'https://github.com/team/a.git', secretRef: {name: own}}": `"url":"https://git.example/team/a.git"`,
		"{url: 'ssh://git@GitHub.com/team/a'}":                           `"secretRef":{"name":"git"}`,
		"{url: 'https://github.com/teammate/a'}":                         "",
		"{url: 'https://git.example/team/a', secretRef: {name: own}}":    "",
	} {
		object := toJSON(t, "{metadata: {name: a}, spec: "+spec+"}")
		result, err := injector.MirrorGit(object, "other")
		require.NoError(t, err)
		if want == "" {
			assert.Nil(t, result.Patch, spec)
			continue
		}
		object = applyPatch(t, object, result.Patch)
		assert.Contains(t, string(object), want)
		assert.NotContains(t, string(object), `"own"`, "the other server's credentials are not sent to ours")
		again, err := injector.MirrorGit(object, "other")
		require.NoError(t, err)
		assert.Equal(t, inject.Unchanged, again.Outcome)
	}
}
