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
		stopped := r.restart("--yes")
		assert.Equal(t, 1, stopped.ExitCode)
		assert.Contains(t, stopped.Stdout, "0 restarted before this batch, and 1 not touched")
		assert.Contains(t, stopped.Stdout, "its old Pod memory-0 is not ready")
		stamp := r.kubectl("get", "statefulset/memory", "--output=jsonpath={.spec.template.metadata.annotations}")

		r.pretendPodsAreReady()
		continued := r.restart("--yes", "--batch=2")
		require.NoError(t, continued.Err)
		assert.Contains(t, continued.Stdout, "✓ Deployment "+r.name+"/weather-agent")
		assert.Contains(t, continued.Stdout, "Serving was not checked for 2 workloads")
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

	r.subtest("--all after kubectl rollout undo", func(t *testing.T) {
		require.NoError(t, r.restart("--yes", "--all").Err)
		r.kubectl("rollout", "undo", "deployment/weather-agent")
		r.kubectl("rollout", "status", "deployment/weather-agent")
		require.Contains(t, r.kubectl("get", "deployment/weather-agent", "--output=yaml"), "restart-in-progress: all ")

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

// No new Pod becomes ready here, so each rollout waits until the test has interfered.
func TestRestartThatIsInterferedWith(t *testing.T) {
	r := healthy(t, "")
	r.apply(deployment("doomed", ""))
	r.pods("app", 2)
	stop, err := r.PretendPodsAreReady(t.Context(), r.name)
	require.NoError(t, err)
	r.kubectl("rollout", "status", "deployment/weather-agent")
	r.kubectl("rollout", "status", "deployment/doomed")
	stop()

	ended := make(chan testenv.Output, 1)
	go func() { ended <- r.restart("--yes", "--all", "--batch=2") }()
	r.pods("app", 4)
	assert.Equal(t, 2, strings.Count(r.restart("--all", "--dry-run").Stdout, "its rollout has begun"), "the marks are valid")
	r.kubectl("delete", "deployment/doomed")
	r.kubectl("patch", "deployment/weather-agent", "--patch",
		"spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: null}}}}")

	output := <-ended
	assert.Equal(t, 1, output.ExitCode)
	assert.Regexp(t, `/doomed\n  it was deleted during the run`, output.Stdout)
	assert.Regexp(t, `/weather-agent\n  its rollout has ended, and its old Pod \S+ is still there`, output.Stdout)
	assert.NotContains(t, output.Stdout, "helm rollback")
	assert.Contains(t, r.restart("--all", "--dry-run").Stdout, "1 to restart")
}
