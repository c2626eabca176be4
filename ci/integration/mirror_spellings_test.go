package integration

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// gitRepositoryCRDWithRules is a stand-in for Flux's CRD that ties a ServiceAccount to a provider, as Flux's does.
func gitRepositoryCRDWithRules() string {
	return gitRepositoryCRD() + `          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                provider: {type: string, enum: [generic, aws, azure, github]}
                serviceAccountName: {type: string}
              x-kubernetes-validations:
                - rule: "has(self.serviceAccountName) ? has(self.provider) && self.provider in ['aws', 'azure'] : true"
`
}

func TestTheMirrorAndTheGuardAcceptEverySpelling(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	r.apply(gitRepositoryCRDWithRules())
	r.up(strings.Replace(airGapValues(t, r.name), "keep: [", "keep: [docker.io/library, ", 1))

	// The API server takes a moment to load the policies.
	eventually(t, func(t *assert.CollectT) {
		// The guard judges only a URL that changes, so each attempt needs another.
		_, err := r.Apply(r.t.Context(), r.name, gitRepository("denied", "https://gitlab.example/"+rand.Text()))
		assert.ErrorContains(t, err, "[outside-mirror]")
	})
	r.kubectl("run", "official", "--image=docker.io/nginx")
	r.awaitKubectlDenial("set image pod/official official=docker.io/team/nginx --dry-run=server", "[outside-mirror]")
	r.kubectl("set", "image", "pod/official", "official=index.docker.io/busybox")

	r.apply(gitRepository("internal", "https://GIT.example:443/github/team/a"))

	const wantSpec = `{"url": "https://git.example/github/team/a.git", "secretRef": {"name": "git-example"}}`
	repository := gitRepository("outside", "ssh://git@github.com:22/team/a.git") +
		"  provider: azure\n  serviceAccountName: a\n  proxySecretRef: {name: a}\n"
	// Flux applies the object at every interval, and a second time must change nothing.
	for range 2 {
		stored, err := r.Apply(t.Context(), r.name, repository)
		require.NoError(t, err)
		assert.JSONEq(t, wantSpec, string(toJSON(t, stored[0].Object["spec"])))
		assert.EqualValues(t, 1, stored[0].GetGeneration())
	}
}
