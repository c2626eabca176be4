package integration

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestAStoppingServerKeepsAnswering(t *testing.T) {
	r := install(t, "shutdownDelaySeconds: 300")

	// During the delay, the server is not ready and still injects.
	r.server.Terminate()
	eventually(t, func(t *assert.CollectT) {
		assert.Error(t, r.server.Ready())
	})
	assert.Equal(t, defaultSidecars, initNames(r.admit(agentPod())))

	// Without a delay, it exits.
	r.mustUpgrade("shutdownDelaySeconds: 0")
	withoutDelay := r.startReadyServer(testenv.FreeAddress())
	withoutDelay.Terminate()
	<-withoutDelay.Exited()
}

func TestWhileTheAPIServerIsDown(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t)).up("")
	r.apply(agentRuntime("known", "apps/v1", "Deployment", "known"))
	r.apply(deployment("known", ""))
	r.awaitRuntimes()

	withCachedOwner := agentPod()
	withCachedOwner.OwnerReferences = r.pods("app=known", 1)[0].OwnerReferences
	withUnknownOwner := withCachedOwner.DeepCopy()
	withUnknownOwner.OwnerReferences[0].UID = "another"
	roots := r.trustedRoots(t)
	// A controller that is new to the server would get another refusal, once the watch has failed.
	// This owner does not exist, and so is still not cached.
	require.True(t, r.postTrusting(roots, toJSON(t, withUnknownOwner)).Allowed)

	r.KillAPIServer()

	// A Pod whose owner is cached still gets the settings of its AgentRuntime.
	allowed := r.postTrusting(roots, toJSON(t, withCachedOwner))
	assert.Contains(t, string(allowed.Patch), "OTEL_EXPORTER_OTLP_ENDPOINT")

	// A Pod whose owner must be read is told to retry, and the server stays ready.
	denied := r.postTrusting(roots, toJSON(t, withUnknownOwner))
	require.False(t, denied.Allowed)
	assert.EqualValues(t, http.StatusServiceUnavailable, denied.Result.Code)
	assert.Regexp(t, `^\[owner-unreadable\] .* Fix: retry`, denied.Result.Message)
	require.NoError(t, r.server.Ready())

	// The watch resumes when the API server is back.
	require.NoError(t, r.StartAPIServer(t.Context()))
	r.awaitRuntimes()
}
