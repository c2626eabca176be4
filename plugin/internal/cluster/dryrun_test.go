package cluster

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func dryRunsIn(count int) []*DryRun {
	var dryRuns []*DryRun
	for i := range count {
		dryRuns = append(dryRuns, &DryRun{Namespace: fmt.Sprintf("team%d", i), Sent: &corev1.Pod{}})
	}
	return dryRuns
}

func answeringPods(t *testing.T, createPod http.HandlerFunc) *Client {
	return fakeCluster{handlers: map[string]http.HandlerFunc{"POST /api/v1/namespaces/{namespace}/pods": createPod}}.connect(t).Client
}

func TestSendDryRuns(t *testing.T) {
	client := answeringPods(t, func(w http.ResponseWriter, request *http.Request) {
		assert.Equal(t, metav1.DryRunAll, request.FormValue("dryRun"))
		if request.PathValue("namespace") == "team1" {
			respondError(w, http.StatusBadRequest, "no quota")
			return
		}
		respond(w, http.StatusCreated, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "admitted"}})
	})
	dryRuns := dryRunsIn(2)

	client.SendDryRuns(t.Context(), dryRuns, 0)

	require.NoError(t, dryRuns[0].Err)
	assert.Equal(t, "admitted", dryRuns[0].Admitted.Name)
	require.EqualError(t, dryRuns[1].Err, "no quota")
	assert.False(t, dryRuns[1].WasNotTried())
}

func TestFewDryRunsAreInFlight(t *testing.T) {
	// No Pod is answered until the bound is reached, which shows that they are sent concurrently.
	var inFlight atomic.Int32
	full := make(chan struct{})
	open := sync.OnceFunc(func() { close(full) })
	client := answeringPods(t, func(w http.ResponseWriter, _ *http.Request) {
		count := inFlight.Add(1)
		assert.LessOrEqual(t, int(count), maxConcurrentRequests)
		if count == maxConcurrentRequests {
			open()
		}
		<-full
		inFlight.Add(-1)
		respond(w, http.StatusCreated, corev1.Pod{})
	})
	dryRuns := dryRunsIn(3 * maxConcurrentRequests)

	client.SendDryRuns(t.Context(), dryRuns, 0)

	for _, dryRun := range dryRuns {
		assert.NoError(t, dryRun.Err)
	}
}

func TestADryRunPastTheWindowIsNotTried(t *testing.T) {
	dryRuns := dryRunsIn(1)
	answeringPods(t, http.NotFound).SendDryRuns(t.Context(), dryRuns, -time.Second)
	assert.True(t, dryRuns[0].WasNotTried())
}
