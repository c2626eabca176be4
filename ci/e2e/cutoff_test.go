//go:build e2e

package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const (
	// maxRefusedWhileCutOff is one second of the drills' agent Pods. A Pod may be refused each time that
	// the API server connects to the stale replica. It keeps its connections to the other, so that is seldom.
	maxRefusedWhileCutOff = 20
	// maxRotations bounds the tries to have the API server connect to the stale replica.
	// In each try, it misses that replica at most half the time.
	maxRotations = 12
	// rejectionTimeout is how long the API server gets to connect again after caBundle has changed.
	rejectionTimeout = 3 * time.Second
)

func testReplicasCutOff(t *testing.T) {
	r := newParallelRelease(t, testenv.Helm4, faultsName)
	r.install("tls: {caOverlap: 6s}")
	replicas := r.replicasOnNode(t)
	stale := replicas[0]
	connected := replicas[1]
	readySince := r.serverReadySince()
	// A replica that is cut off cannot know the rules of a new workload, and admits only Pods of a controller that it has seen.
	withoutOwner := r.in(t)
	r.ownPodsByJob(replicas)

	// To the replicas, this is an outage of the API server, and it lasts until both have noticed.
	r.assertNoDowntime("Both replicas cut off from the API server", func() {
		stale.cutOff()
		connected.cutOff()
		stale.awaitReachableGauge("0")
		connected.awaitReachableGauge("0")
		assert.True(t, stale.passesReadinessProbe(t))
		assert.True(t, connected.passesReadinessProbe(t))
		r.eventually(func(t *assert.CollectT) {
			_, err := withoutOwner.admitPod(agentLabels)
			require.ErrorContains(t, err, "[agent-runtimes-unknown]")
		})

		connected.reconnect()
		connected.awaitReachableGauge("1")
	})
	require.Equal(t, readySince, r.serverReadySince(), "being cut off is no reason to turn unready")

	// The stale replica is still cut off, and misses the whole rotation.
	counts := r.drill("One replica cut off through a CA rotation, until it is unready", func() {
		assert.Equal(t, "0", stale.reachableGauge(t))
		assert.Equal(t, "1", connected.reachableGauge(t))
		r.rotateCAUntilUnready(stale)
		stale.awaitInService(false)
	})
	assert.LessOrEqual(t, counts.agentsFailed, maxRefusedWhileCutOff)
	assert.Zero(t, counts.othersFailed)
	require.ErrorContains(t, stale.handshake(t), "certificate signed by unknown authority")

	// A rotation makes the API server connect again, which is when a stale replica would fail a Pod.
	r.assertNoDowntime("Another rotation, while that replica is unready", r.rotateCA)
	assert.Equal(t, "0", stale.reachableGauge(t))
	assert.Equal(t, "1", connected.reachableGauge(t))
	assert.False(t, stale.passesReadinessProbe(t))
	assert.True(t, connected.passesReadinessProbe(t))

	r.assertNoDowntime("That replica reconnected, and another rotation", func() {
		stale.reconnect()
		stale.awaitReachableGauge("1")
		stale.awaitInService(true)
		require.NoError(t, stale.handshake(t))

		// Following a rotation shows that its watches are back too.
		r.rotateCA()
		assert.NoError(t, stale.handshake(t))
	})
	assert.Equal(t, "0 0", r.serverContainerStatuses("restartCount"))
	_, err := withoutOwner.admitPod(agentLabels)
	assert.NoError(t, err)
}

// ownPodsByJob gives admitPod's Pods an owner, and returns once each replica has read it.
func (r *release) ownPodsByJob(replicas []*replica) {
	r.t.Helper()
	// With managedBy, the Job controller leaves the Job and its Pods alone.
	objects, err := r.Apply(r.t.Context(), r.agentNamespace, `
apiVersion: batch/v1
kind: Job
metadata: {name: traffic}
spec:
  managedBy: example.com/drill
  template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}
`)
	require.NoError(r.t, err)
	job := objects[0]
	r.podOwners = []metav1.OwnerReference{*metav1.NewControllerRef(job, job.GroupVersionKind())}

	// The API server makes a new connection, which may reach the other replica, only when all of its own are busy.
	concurrentPods := 0
	r.eventually(func(t *assert.CollectT) {
		concurrentPods += 2
		var pods errgroup.Group
		for range concurrentPods {
			pods.Go(func() error {
				_, err := r.admitPod(agentLabels)
				return err
			})
		}
		require.NoError(t, pods.Wait())
		for _, server := range replicas {
			require.NotEqual(t, "0", server.metric(t, `kagenti_webhook_owner_reads_total{result="found"}`), server.name)
		}
	})
}

// rotateCAUntilUnready rotates the CA until the API server has rejected the stale replica's certificate.
// One rotation is usually enough, but the Service may send all of the new connections to the other replica.
func (r *release) rotateCAUntilUnready(stale *replica) {
	r.t.Helper()
	isUnready := func(context.Context) (bool, error) {
		return !stale.passesReadinessProbe(r.t), nil
	}
	for range maxRotations {
		r.rotateCA()
		err := wait.PollUntilContextTimeout(r.t.Context(), podInterval, rejectionTimeout, true, isUnready)
		if err == nil {
			return
		}
	}
	require.Failf(r.t, "the stale replica stays ready", "%s has missed %d rotations", stale.name, maxRotations)
}
