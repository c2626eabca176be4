package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func airGap(t *testing.T, namespace string) string {
	return strings.ReplaceAll(readFile(t, "docs", "examples", "air-gap.yaml"), "team1", namespace)
}

func gitRepository(name, url string) string {
	return "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: " + name + "}, spec: {url: '" + url + "'}}"
}

func TestTheMirrorReachesWholeNamespaces(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	r.up(strings.Replace(airGap(t, r.name), "guard: {enabled: true}", "", 1))

	plain := r.admit(podWith("", ""))
	assert.Equal(t, "registry.example/hub/library/app", plain.Spec.Containers[0].Image)
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "mirror"}}, plain.Spec.ImagePullSecrets)
	assert.Equal(t, map[string]string{"kagenti.io/original-images": `{"app":"app"}`}, plain.Annotations)
	assert.Equal(t, "app", r.kubectl("run", "a", "--image=app", "-n", "default", "--dry-run=server", "-o", "jsonpath={.spec.containers[0].image}"))
	assert.Len(t, r.admit(agentPod()).Spec.ImagePullSecrets, 1, "both entries see an agent, and add it once")

	r.apply(anyKind("source.toolkit.fluxcd.io", "GitRepository"))
	eventually(t, func(t *assert.CollectT) {
		// Twice, as Flux applies it at every interval.
		for range 2 {
			stored, err := r.Apply(r.t.Context(), r.name, gitRepository("a", "https://github.com/team/a"))
			require.NoError(t, err)
			assert.JSONEq(t, `{"url": "https://git.example/github/team/a", "secretRef": {"name": "git-example"}}`, string(toJSON(t, stored[0].Object["spec"])))
			assert.EqualValues(t, 1, stored[0].GetGeneration())
		}
	})
	findings, _ := kagenti(t, r.Cluster, "doctor")
	assert.Empty(t, findings.With("error"))
}

func TestImagesAndPreviewFollowTheMirror(t *testing.T) {
	t.Parallel()
	c, values := offline(t), tempFile(t, airGap(t, "team1"))
	manifest := strings.Replace(deployment("plain", ""), agentLabel+",", "", 1)
	assert.Regexp(t, `(?s)plain: mirrored.*\+.*registry.example/hub/library/app`, preview(t, c, manifest, "-f", values, "-n", "team1").Stdout)

	output := c.Pipe(t.Context(), manifest, testenv.Helm3, "kagenti", "images", "-", "-f", values, "-n", "team1")
	require.NoError(t, output.Err)
	lines := strings.Split(strings.TrimSpace(output.Stdout), "\n")
	require.Len(t, lines, 6)
	assert.Equal(t, "docker.io/library/app registry.example/hub/library/app", lines[0])
	const authbridge = "ghcr.io/kagenti/kagenti-extensions/authbridge:v0.4.0-alpha.13"
	assert.Equal(t, authbridge+" registry.example/mirror/"+authbridge, lines[1])
}
