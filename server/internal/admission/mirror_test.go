package admission

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const mirrorConfig = `mirror: {registry: mirror.example, namespaces: [team1],
  git: {rules: [{from: git.example/team, to: "https://mirror.example/team"}]}}`

var gitReview = reviewWith(
	`{"version":"v1","kind":"Pod"}`, `{"group":"source.toolkit.fluxcd.io","version":"v1","kind":"GitRepository"}`,
	agentPod, `{"metadata":{"name":"app"},"spec":{"url":"https://git.example/team/app"}}`,
)

func TestMirrorImagesRouteRewritesImagesAndInjectsNothing(t *testing.T) {
	handler := newTestHandler(t, mirrorConfig, &fakeCluster{notSynced: true}, io.Discard)
	review := reviewWith(`{"name":"app"}`, `{"name":"app","image":"registry.example/app:1"}`)

	pod := patchedPod(t, review, decodeResponse(t, post(handler, mirrorImagesPath, review)))

	assert.Equal(t, "mirror.example/registry.example/app:1", pod.Spec.Containers[0].Image)
	assert.Empty(t, pod.Spec.InitContainers)
}

func TestMirrorGitRoute(t *testing.T) {
	tests := []struct {
		name        string
		old         string
		replacement string
		wantResult  string
	}{
		{name: "create", wantResult: "mirrored"},
		{name: "update", old: "CREATE", replacement: "UPDATE", wantResult: "mirrored"},
		{name: "no matching rule", old: "git.example", replacement: "other.example", wantResult: "unchanged"},
		{name: "delete", old: "CREATE", replacement: "DELETE", wantResult: "skipped"},
		{name: "status", old: `"uid"`, replacement: `"subResource":"status","uid"`, wantResult: "skipped"},
		{name: "another kind", old: "GitRepository", replacement: "Bucket", wantResult: "skipped"},
		{name: "another group", old: "fluxcd.io", replacement: "example", wantResult: "skipped"},
		{name: "another namespace", old: "team1", replacement: "team2", wantResult: "skipped"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var log bytes.Buffer
			handler := newTestHandler(t, mirrorConfig, &fakeCluster{}, &log)
			review := strings.Replace(gitReview, test.old, test.replacement, 1)

			response := decodeResponse(t, post(handler, mirrorGitPath, review))

			assert.True(t, response.Allowed)
			assert.Equal(t, test.wantResult, onlyLogLine(t, &log).Result)
			if test.wantResult != "mirrored" {
				assert.Nil(t, response.Patch)
				return
			}
			assert.Contains(t, string(applyPatch(t, review, response)), `"url":"https://mirror.example/team/app"`)
		})
	}
}

func TestAMalformedGitRepositoryIsABadRequest(t *testing.T) {
	handler := newTestHandler(t, mirrorConfig, &fakeCluster{}, io.Discard)
	review := strings.Replace(gitReview, `"https://git.example/team/app"`, "7", 1)

	assert.Equal(t, http.StatusBadRequest, post(handler, mirrorGitPath, review).Code)
}
