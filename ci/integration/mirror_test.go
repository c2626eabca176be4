package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// airGapValues returns the air-gap example, with the given namespace as the one that is mirrored.
func airGapValues(t *testing.T, namespace string) string {
	t.Helper()
	example := readFile(t, "docs", "examples", "air-gap.yaml")
	return strings.ReplaceAll(example, "team1", namespace)
}

func TestTheMirrorReachesWholeNamespaces(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	// The guard has tests of its own, and needs Kubernetes 1.30.
	r.up(strings.Replace(airGapValues(t, r.name), "guard: {enabled: true}", "", 1))

	r.subtest("a Pod without a type is mirrored", func(t *testing.T) {
		pod := r.admit(podWith("", ""))
		assert.Equal(t, "registry.example/hub/library/app", pod.Spec.Containers[0].Image)
		assert.Equal(t, []corev1.LocalObjectReference{{Name: "mirror"}}, pod.Spec.ImagePullSecrets)
		assert.Equal(t, map[string]string{"kagenti.io/original-images": `{"app":"app"}`}, pod.Annotations)
	})
	r.subtest("a Pod in another namespace is not", func(t *testing.T) {
		image := r.kubectl("run", "a", "--image=app", "-n", "default", "--dry-run=server",
			"-o", "jsonpath={.spec.containers[0].image}")
		assert.Equal(t, "app", image)
	})
	r.subtest("an agent matches both webhooks and gets the pull secret once", func(t *testing.T) {
		pod := r.admit(agentPod())
		assert.Len(t, pod.Spec.ImagePullSecrets, 1)
	})
	r.subtest("its sidecars pull our own image from inside", func(t *testing.T) {
		sidecars := r.admit(agentPod()).Spec.InitContainers
		require.Len(t, sidecars, 2)
		for _, sidecar := range sidecars {
			assert.Regexp(t, `^registry\.example/kagenti-webhook:`, sidecar.Image)
		}
	})
	r.subtest("a GitRepository is mirrored without drift", func(t *testing.T) {
		const wantSpec = `{"url": "https://git.example/github/team/a", "secretRef": {"name": "git-example"}}`
		r.apply(gitRepositoryCRD())
		eventually(t, func(t *assert.CollectT) {
			// Flux applies the object at every interval, and a second time must change nothing.
			for range 2 {
				stored, err := r.Apply(r.t.Context(), r.name, gitRepository("a", "https://github.com/team/a"))
				require.NoError(t, err)
				spec := toJSON(t, stored[0].Object["spec"])
				assert.JSONEq(t, wantSpec, string(spec))
				assert.EqualValues(t, 1, stored[0].GetGeneration())
			}
		})
	})
	r.subtest("the doctor finds no error", func(t *testing.T) {
		findings, _ := kagenti(t, r.Cluster, "doctor")
		assert.Empty(t, findings.With("error"))
	})
}

func TestImagesAndPreviewFollowTheMirror(t *testing.T) {
	t.Parallel()
	cluster := offline(t)
	values := tempFile(t, airGapValues(t, "team1"))
	manifest := deploymentWithoutTypeLabel("plain")

	t.Run("preview", func(t *testing.T) {
		output := cluster.Pipe(t.Context(), manifest, testenv.Helm4,
			"kagenti", "preview", "-", "-f", values, "-n", "team1")
		assert.Regexp(t, `(?s)plain: mirrored.*\+.*registry.example/hub/library/app`, output.Stdout)
	})
	t.Run("images", func(t *testing.T) {
		output := cluster.Pipe(t.Context(), manifest, testenv.Helm3,
			"kagenti", "images", "-", "-f", values, "-n", "team1", "--set", "image.repository=public.example/own,image.tag=1")
		require.NoError(t, output.Err)

		want := "docker.io/library/app registry.example/hub/library/app\n" +
			"public.example/own:1 registry.example/mirror/public.example/own:1\n"
		assert.Equal(t, want, output.Stdout)
	})
}
