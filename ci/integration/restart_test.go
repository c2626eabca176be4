package integration

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// pretendPodsAreReady stands in for a kubelet until the test ends.
func (r *release) pretendPodsAreReady() {
	stop, err := r.PretendPodsAreReady(r.t.Context(), r.name)
	require.NoError(r.t, err)
	r.t.Cleanup(stop)
}

func (r *release) restart(args ...string) testenv.Output {
	return r.Run(r.t.Context(), r.helm, append([]string{"kagenti", "restart", "-n", r.name}, args...)...)
}

func (r *release) podUIDs() []string {
	return strings.Fields(r.kubectl("get", "pods", "--output=jsonpath={.items[*].metadata.uid}"))
}

func TestRestart(t *testing.T) {
	r := healthy(t, "")
	r.apply(appsWorkload("StatefulSet", "memory", "memory", "") + appsWorkload("ReplicaSet", "bare", "bare", ""))
	r.pods("app", 3)
	r.mustUpgrade("defaults: {spiffe: {trustDomain: new.example}}")
	r.awaitTrustDomain("new.example")
	before := r.podUIDs()

	r.subtest("it changes nothing unless it is told to", func(t *testing.T) {
		planned := r.restart("--dry-run", "--yes")
		require.NoError(t, planned.Err)
		assert.Contains(t, planned.Stdout, "app env SPIFFE_TRUST_DOMAIN: none -> new.example, 2 workloads")
		assert.Contains(t, planned.Stdout, "[restart-by-hand] ReplicaSet "+r.name+"/bare")

		unasked := r.restart()
		assert.Equal(t, 2, unasked.ExitCode)
		assert.Contains(t, unasked.Stderr, "add --yes")
		assert.Equal(t, before, r.podUIDs())
	})

	r.subtest("a second run continues", func(t *testing.T) {
		stopped := r.restart("--yes", "--rollout-timeout=1s")
		assert.Equal(t, 1, stopped.ExitCode)
		assert.Contains(t, stopped.Stdout, "0 restarted before this batch, and 1 not touched")
		stamp := r.kubectl("get", "statefulset/memory", "--output=jsonpath={.spec.template.metadata.annotations}")

		r.pretendPodsAreReady()
		continued := r.restart("--yes", "--batch=2")
		require.NoError(t, continued.Err)
		assert.Contains(t, continued.Stdout, "✓ Deployment "+r.name+"/weather-agent")
		assert.Equal(t, stamp, r.kubectl("get", "statefulset/memory", "--output=jsonpath={.spec.template.metadata.annotations}"))
		assert.NotContains(t, r.kubectl("get", "deployments,statefulsets", "--output=yaml"), "restart-in-progress")

		status, _ := r.status(t)
		assert.Equal(t, []string{r.name + "/bare"}, slices.Collect(maps.Keys(status.Changes())))
	})

	r.pretendPodsAreReady()
	r.kubectl("delete", "replicaset/bare", "--cascade=foreground")
	r.subtest("--all", func(t *testing.T) {
		assert.Contains(t, r.restart("--yes").Stdout, "0 to restart, 0 left alone, 2 with nothing to change")
		before := r.podUIDs()
		require.NoError(t, r.restart("--yes", "--all").Err)
		assert.False(t, sets.New(r.podUIDs()...).HasAny(before...))
	})

	r.subtest("a Pod that would be refused", func(t *testing.T) {
		r.apply(limitRangeAboveSidecars)
		r.awaitDenial(agentPod(), "minimum memory")
		defer r.kubectl("delete", "limitrange", "minimum")
		output := r.restart("--yes", "--all")
		assert.Equal(t, 1, output.ExitCode)
		assert.Contains(t, output.Stdout, "0 to restart, 2 left alone")
	})

	r.subtest("a Pod that would lose its proxy", func(t *testing.T) {
		r.mustUpgrade("featureGates: {globalEnabled: false}")
		r.eventually(agentPod(), hasNoSidecars)
		refused := r.restart("--yes")
		assert.Equal(t, 1, refused.ExitCode)
		assert.Contains(t, refused.Stdout, "[protection-reduced]")

		require.NoError(t, r.restart("--yes", "--allow-less-protection").Err)
		assert.Empty(t, r.pods("app=memory", 1)[0].Spec.InitContainers)
	})
}
