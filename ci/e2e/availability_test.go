//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// faultsName is the release of TestFaults.
const faultsName = defaultName + "-faults"

func TestFaults(t *testing.T) {
	t.Parallel()
	t.Run("CA rotation", testRotation)
	t.Run("replicas come and go", testReplicasComeAndGo)
	t.Run("replicas cut off", testReplicasCutOff)
}

func testReplicasComeAndGo(t *testing.T) {
	r := newParallelRelease(t, testenv.Helm4, faultsName)
	r.install("")
	deployment := "deployment/" + r.name

	r.assertNoDowntime("Rolling restart", func() {
		r.kubectl("rollout restart " + deployment)
		r.kubectl("rollout status " + deployment)
		r.awaitReplicas()
	})

	r.assertNoDowntime("A replica evicted", func() {
		pods := r.awaitReplicas()
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: pods[0]}}
		require.NoError(t, r.PolicyV1().Evictions(r.namespace).Evict(t.Context(), eviction))
		r.awaitReplicas()
	})

	r.assertFailsClosed("All replicas down", func() {
		r.kubectl("scale " + deployment + " --replicas=0")
		r.kubectl("wait --for=delete pod --timeout=2m -l " + serverSelector)
		_, err := r.admitPod(agentLabels)
		require.Error(t, err)

		r.kubectl("scale " + deployment + " --replicas=2")
		r.awaitReplicas()
	})
}

func TestCrashes(t *testing.T) {
	const advice = "set E2E_RESTART_API_SERVER and E2E_KILL_CONTAINER to commands, or pass E2E_FLAGS=-test.skip=Crashes"
	restartAPIServer := os.Getenv("E2E_RESTART_API_SERVER")
	require.NotEmpty(t, restartAPIServer, advice)
	killContainer := os.Getenv("E2E_KILL_CONTAINER")
	require.NotEmpty(t, killContainer, advice)
	r := newRelease(t, testenv.Helm4, defaultName)
	r.install("")

	readySince := r.serverReadySince()
	r.drill("API server restarted", func() {
		r.shell(restartAPIServer)
		r.eventually(func(t *assert.CollectT) {
			readiness := r.RESTClient().Get().AbsPath("/readyz").Do(r.t.Context())
			assert.Error(t, readiness.Error())
		})
	})
	// A repair shows that the server's watches are back too.
	r.awaitCABundleRepair(r.clearCABundle)
	assert.Equal(t, "0 0", r.serverContainerStatuses("restartCount"))
	assert.Equal(t, readySince, r.serverReadySince(), "an outage of the API server leaves the replicas ready")

	r.assertFailsClosed("A replica killed", func() {
		// Each has the form RUNTIME://ID.
		containerIDs := strings.Fields(r.serverContainerStatuses("containerID"))
		_, id, _ := strings.Cut(containerIDs[0], "://")
		r.shell(killContainer + " " + id)
		r.eventually(func(t *assert.CollectT) {
			assert.Equal(t, "1 0", r.serverContainerStatuses("restartCount"))
		})
		r.awaitReplicas()
	})
}

// serverReadySince returns when each replica's Ready condition last changed, with spaces between.
func (r *release) serverReadySince() string {
	r.t.Helper()
	const jsonPath = `{.items[*].status.conditions[?(@.type=="Ready")].lastTransitionTime}`
	times := r.kubectl("get pods -l " + serverSelector + " -o 'jsonpath=" + jsonPath + "'")
	require.Len(r.t, strings.Fields(times), 2)
	return times
}

// serverContainerStatuses returns one field of each replica's container status, with spaces between.
func (r *release) serverContainerStatuses(field string) string {
	jsonPath := "{.items[*].status.containerStatuses[0]." + field + "}"
	output := r.tryShell(r.kubectlPrefix() + "get pods -l " + serverSelector + " -o 'jsonpath=" + jsonPath + "'")
	return output.Stdout
}
