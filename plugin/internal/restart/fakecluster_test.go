package restart

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

// fakeCluster gives a restarted workload a new Pod at once, and ends the rollout a second later. Its clock never waits.
type fakeCluster struct {
	t        *testing.T
	snapshot *cluster.Snapshot
	// faults edit the new Pod of a workload, by its name. Its rollout then never ends.
	faults map[string]func(*corev1.Pod)
	// after is called once the event of that name has happened.
	after map[string]func()
	// answer stands in for the Pods, and admit for the API server unless it is nil.
	answer func([]*cluster.Probe) error
	admit  func(*cluster.DryRun)
	// markManager is the field manager of every mark.
	markManager string

	rollingOut []*workloads.Workload
	events     []string
	reads      int
	elapsed    time.Duration
	output     strings.Builder
}

func newFakeCluster(t *testing.T, s *cluster.Snapshot) *fakeCluster {
	s.Now = now
	for _, pod := range s.Pods {
		pod.UID = types.UID(pod.Name)
	}
	return &fakeCluster{t: t, snapshot: s, answer: agentstest.Prober(t, nil, nil).Send, markManager: fieldManager}
}

func (c *fakeCluster) plan(options Options) *Plan {
	c.t.Helper()
	fleet := c.fleet()
	plan, err := NewPlan(c.t.Context(), c, fleet, fleet.All(), options)
	require.NoError(c.t, err)
	return plan
}

func (c *fakeCluster) run(options Options) finding.List {
	c.t.Helper()
	options.Batch = max(options.Batch, 1)
	options.RolloutTimeout = cmp.Or(options.RolloutTimeout, time.Minute)
	options.Again = "again"
	runner := NewRunner(c, report.NewPrinter(&c.output, report.Terminal{}), c.plan(options))
	runner.now = func() time.Time { return now.Add(c.elapsed) }
	runner.pause = c.pause
	failures, err := runner.Run(c.t.Context())
	require.NoError(c.t, err)
	return failures
}

func (c *fakeCluster) pause(_ context.Context, duration time.Duration) error {
	c.elapsed += duration
	for _, workload := range c.rollingOut {
		c.removePod(workload.Name + "-0")
		setReplicas(workload, 1)
		c.record("done " + workload.Name)
	}
	c.rollingOut = nil
	return nil
}

func (c *fakeCluster) record(event string) {
	c.events = append(c.events, event)
	if action := c.after[event]; action != nil {
		action()
	}
}

func (c *fakeCluster) removePod(name string) {
	c.snapshot.Pods = slices.DeleteFunc(slices.Clone(c.snapshot.Pods), func(pod *corev1.Pod) bool { return pod.Name == name })
}

func (c *fakeCluster) fleet() *agents.Fleet {
	snapshot := *c.snapshot
	return agents.New(&snapshot, agentstest.Version)
}

// setReplicas gives the workload that many Pods, of which one is new.
func setReplicas(workload *workloads.Workload, count int64) {
	workload.Object.Object["status"] = map[string]any{"replicas": count, "updatedReplicas": int64(1), "availableReplicas": int64(1)}
}

func (c *fakeCluster) Restart(ctx context.Context, workload *workloads.Workload, _ time.Time, _ bool) error {
	if _, err := c.Get(ctx, workload); err != nil {
		return err
	}
	pod := agentstest.NewPod(c.t, c.snapshot, workload)
	pod.Name = workload.Name + "-1"
	pod.UID = types.UID(pod.Name)
	c.snapshot.Pods = append(c.snapshot.Pods, pod)
	setReplicas(workload, 2)
	if fault := c.faults[workload.Name]; fault != nil {
		fault(pod)
	} else {
		c.rollingOut = append(c.rollingOut, workload)
	}
	c.record("restart " + workload.Name)
	return nil
}

func (c *fakeCluster) Unmark(_ context.Context, workload *workloads.Workload) error {
	c.record("unmark " + workload.Name)
	return nil
}

func (c *fakeCluster) Get(_ context.Context, workload *workloads.Workload) (*workloads.Workload, error) {
	if !slices.Contains(c.snapshot.Workloads, workload) {
		return nil, apierrors.NewNotFound(schema.GroupResource{}, workload.Name)
	}
	fields := metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:` + inProgressAnnotation + `":{}}}}`)
	workload.Object.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: c.markManager, FieldsV1: fields}})
	return workload, nil
}

func (c *fakeCluster) Pods(_ context.Context, workload *workloads.Workload) ([]*corev1.Pod, error) {
	isOthers := func(pod *corev1.Pod) bool { return pod.OwnerReferences[0].Name != workload.Name }
	return slices.DeleteFunc(slices.Clone(c.snapshot.Pods), isOthers), nil
}

func (c *fakeCluster) Read(context.Context, string) (*agents.Fleet, error) {
	c.reads++
	return c.fleet(), nil
}

func (c *fakeCluster) SendDryRuns(_ context.Context, dryRuns []*cluster.DryRun) {
	for _, dryRun := range dryRuns {
		dryRun.Admitted = agentstest.NewPod(c.t, c.snapshot, dryRun.Workload)
		if c.admit != nil {
			c.admit(dryRun)
		}
	}
}

func (c *fakeCluster) SendProbes(_ context.Context, probes []*cluster.Probe) error {
	return c.answer(probes)
}
