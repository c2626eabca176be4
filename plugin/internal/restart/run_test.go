package restart

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

// fakeCluster rolls each workload out at its second look, unless its new Pod has a fault.
type fakeCluster struct {
	t        *testing.T
	snapshot *cluster.Snapshot
	// faults edit the new Pod of a workload, by its name.
	faults map[string]func(*corev1.Pod)
	looks  map[string]int
	events []string
}

func (c *fakeCluster) Restart(_ context.Context, workload *workloads.Workload, _ time.Time, _ bool) error {
	c.events = append(c.events, "restart "+workload.Name)
	return nil
}

func (c *fakeCluster) Unmark(_ context.Context, workload *workloads.Workload) error {
	c.events = append(c.events, "unmark "+workload.Name)
	return nil
}

func (c *fakeCluster) Observe(_ context.Context, workload *workloads.Workload) (*workloads.Workload, []*corev1.Pod, error) {
	c.looks[workload.Name]++
	pod := agentstest.NewPod(c.t, c.snapshot, workload)
	status := map[string]any{"replicas": int64(2), "updatedReplicas": int64(1), "availableReplicas": int64(1)}
	if fault := c.faults[workload.Name]; fault != nil {
		fault(pod)
	} else if c.looks[workload.Name] == 2 {
		status["replicas"] = int64(1)
		c.events = append(c.events, "done "+workload.Name)
	}
	workload.Object.Object["status"] = status
	return workload, []*corev1.Pod{pod}, nil
}

type outcome struct {
	events   []string
	failures finding.List
	elapsed  time.Duration
}

// runThree restarts the workloads a, b and c, on a clock that never waits.
func runThree(t *testing.T, batch int, faults map[string]func(*corev1.Pod)) outcome {
	t.Helper()
	s := outdated(t, agentstest.Agent{Name: "a"}, agentstest.Agent{Name: "b"}, agentstest.Agent{Name: "c"})
	plan := planFor(t, s, Options{Batch: batch, RolloutTimeout: time.Minute, Again: "again"})
	cluster := &fakeCluster{t: t, snapshot: s, faults: faults, looks: map[string]int{}}
	var elapsed time.Duration
	runner := &Runner{
		Cluster: cluster,
		Printer: report.NewPrinter(io.Discard, report.Terminal{}),
		Now:     func() time.Time { return now.Add(elapsed) },
		Pause: func(_ context.Context, duration time.Duration) error {
			elapsed += duration
			return nil
		},
	}
	failures, err := runner.Run(t.Context(), plan)
	require.NoError(t, err)
	return outcome{events: cluster.events, failures: failures, elapsed: elapsed}
}

func TestABatchEndsBeforeTheNextBegins(t *testing.T) {
	result := runThree(t, 2, nil)
	assert.Empty(t, result.failures)
	assert.Equal(t, "restart a, restart b, done a, done b, restart c, done c, unmark a, unmark b, unmark c",
		strings.Join(result.events, ", "))
}

func TestTheFirstFailureStopsTheRun(t *testing.T) {
	const readStatus = "kubectl get --raw /api/v1/namespaces/team1/pods/b-0:15126/proxy/status"
	cannotPull := corev1.ContainerStatus{
		Name:  "authbridge-proxy",
		Image: "proxy:2",
		State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}},
	}
	tests := []struct {
		fault       func(*corev1.Pod)
		want        string
		wantElapsed time.Duration
		// wantHint is the command that leads to the cause in the Pod.
		wantHint string
	}{
		{
			fault:       func(pod *corev1.Pod) { pod.Status.InitContainerStatuses = []corev1.ContainerStatus{cannotPull} },
			want:        "container authbridge-proxy of Pod b-0 cannot pull proxy:2 (ErrImagePull)",
			wantElapsed: failureGrace,
			wantHint:    "kubectl -n team1 describe pod b-0",
		},
		{
			fault:       func(pod *corev1.Pod) { agentstest.LoseKeys(pod, now.Add(-time.Minute)) },
			want:        "container authbridge-proxy of Pod b-0 fails its readiness probe",
			wantElapsed: failureGrace,
			wantHint:    readStatus,
		},
		{
			fault:       func(pod *corev1.Pod) { agentstest.LoseKeys(pod, now.Add(time.Minute)) },
			want:        "the proxy of Pod b-0 fails its readiness probe",
			wantElapsed: time.Minute + pollInterval,
			wantHint:    readStatus,
		},
		{fault: func(pod *corev1.Pod) { pod.Spec.InitContainers = nil }, want: "its new Pod b-0 started without the sidecars"},
		{
			fault:       func(*corev1.Pod) {},
			want:        "it has not ended within --rollout-timeout",
			wantElapsed: time.Minute + pollInterval,
		},
	}
	for _, test := range tests {
		t.Run(test.want, func(t *testing.T) {
			result := runThree(t, 1, map[string]func(*corev1.Pod){"b": test.fault})

			assert.Equal(t, []string{"restart a", "done a", "restart b"}, result.events)
			var commands []string
			for _, failure := range result.failures {
				assert.Contains(t, failure.Message, test.want)
				commands = append(commands, failure.Command)
			}
			assert.Equal(t, strings.TrimSpace(test.wantHint+"\nagain"), strings.Join(commands, "\n"))
			assert.Equal(t, pollInterval+test.wantElapsed, result.elapsed)
		})
	}
}
