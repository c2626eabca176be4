package restart

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

const rollback = "helm rollback"

// threeOutdated has the workloads a, b and c.
func threeOutdated(t *testing.T) *fakeCluster {
	t.Helper()
	return newFakeCluster(t, outdated(t, agentstest.Agent{Name: "a"}, agentstest.Agent{Name: "b"}, agentstest.Agent{Name: "c"}))
}

func cannotPull(container, image string) func(*corev1.Pod) {
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}
	return func(pod *corev1.Pod) {
		pod.Status.Conditions = nil
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: container, Image: image, State: waiting}}
	}
}

func appIsSilent(_ *corev1.Pod, status *proxyconfig.Status) {
	status.Ports[0].Answers = false
}

func failProbes(probes []*cluster.Probe) error {
	for _, probe := range probes {
		probe.Err = errors.New("no way to the Pod")
	}
	return nil
}

func onlyFailure(t *testing.T, failures finding.List) finding.Finding {
	t.Helper()
	failed := failures.Only(codes.RolloutFailed)
	require.Len(t, failed, 1)
	return failed[0]
}

func TestABatchEndsBeforeTheNextBegins(t *testing.T) {
	c := threeOutdated(t)
	assert.Empty(t, c.run(Options{Batch: 2}))
	assert.Equal(t, "restart a, restart b, done a, done b, restart c, done c, unmark a, unmark b, unmark c", strings.Join(c.events, ", "))
	assert.Equal(t, 3, c.reads, "one for each batch, and one at the end")
	assert.NotContains(t, c.output.String(), "not checked")
}

func TestTheFirstFailureStopsTheRun(t *testing.T) {
	const readStatus = "kubectl get --raw /api/v1/namespaces/team1/pods/b-1:15126/proxy/status"
	tests := []struct {
		fault       func(*corev1.Pod)
		want        string
		wantElapsed time.Duration
		// wantHint is the command that leads to the cause in the Pod.
		wantHint string
	}{
		{
			fault:       cannotPull("authbridge-proxy", "proxy:2"),
			want:        "container authbridge-proxy of Pod b-1 cannot pull proxy:2 (ErrImagePull)",
			wantElapsed: failureGrace,
			wantHint:    "kubectl -n team1 describe pod b-1",
		},
		{
			fault:       func(pod *corev1.Pod) { agentstest.LoseKeys(pod, now.Add(-time.Minute)) },
			want:        "container authbridge-proxy of Pod b-1 fails its readiness probe",
			wantElapsed: failureGrace,
			wantHint:    readStatus,
		},
		{
			fault:       func(pod *corev1.Pod) { agentstest.LoseKeys(pod, now.Add(time.Minute)) },
			want:        "the proxy of Pod b-1 fails its readiness probe",
			wantElapsed: time.Minute + pollInterval,
			wantHint:    readStatus,
		},
		{fault: func(pod *corev1.Pod) { pod.Spec.InitContainers = nil }, want: "its new Pod b-1 started without the sidecars"},
		{
			fault:       func(*corev1.Pod) {},
			want:        "it has not ended within --rollout-timeout",
			wantElapsed: time.Minute + pollInterval,
		},
	}
	for _, test := range tests {
		t.Run(test.want, func(t *testing.T) {
			c := threeOutdated(t)
			c.faults = map[string]func(*corev1.Pod){"b": test.fault}
			var commands []string
			for _, failure := range c.run(Options{}) {
				assert.Contains(t, failure.Message, test.want)
				commands = append(commands, failure.Command)
			}
			assert.Equal(t, []string{"restart a", "done a", "restart b"}, c.events)
			assert.Equal(t, strings.TrimSpace(test.wantHint+"\nagain"), strings.Join(commands, "\n"))
			assert.Equal(t, pollInterval+test.wantElapsed, c.elapsed)
			assert.Equal(t, 1, c.reads, "none while b is waited for")
		})
	}
}

func TestARevertedRestartFails(t *testing.T) {
	for _, config := range []string{oldImage, newImage} {
		c := newFakeCluster(t, agentstest.Cluster(t, config, agentstest.Agent{}))
		agentstest.Configure(t, c.snapshot, newImage, "")
		old := slices.Clone(c.snapshot.Pods)
		c.after = map[string]func(){"done weather": func() { c.snapshot.Pods = old }}

		failure := onlyFailure(t, c.run(Options{All: config == newImage}))
		assert.Contains(t, failure.Message, "its old Pod weather-0 is still there")
		assert.NotContains(t, failure.Fix, rollback)
	}
}

func TestValuesThatChangeDuringTheRun(t *testing.T) {
	for event, want := range map[string][]string{"restart b": {"b"}, "done b": {"b"}, "restart c": {"c"}, "probe c": {"a", "b", "c"}} {
		t.Run(event, func(t *testing.T) {
			c := threeOutdated(t)
			c.after = map[string]func(){event: func() { agentstest.Configure(t, c.snapshot, "images: {proxy: 'proxy:3'}", "") }}
			c.answer = agentstest.Prober(t, nil, func(pod *corev1.Pod, _ *proxyconfig.Status) {
				if pod.Name == "c-1" && len(c.rollingOut) == 0 {
					c.record("probe c")
				}
			}).Send

			var failed []string
			for _, failure := range c.run(Options{}) {
				assert.Contains(t, failure.Message, "is not up to date (authbridge-proxy image: proxy:2 -> proxy:3)")
				failed = append(failed, failure.Name)
			}
			assert.Equal(t, want, failed)
			assert.NotContains(t, c.events, "unmark a")
		})
	}
}

func TestNewIsEnoughOnlyWithAll(t *testing.T) {
	c := threeOutdated(t)
	c.snapshot.Install.Version = "2.0.0"
	assert.Empty(t, c.run(Options{All: true}))
	assert.Equal(t, 1, strings.Count(c.output.String(), "whether they are up to date was not checked: the chart is 2.0.0"))

	c = threeOutdated(t)
	c.after = map[string]func(){"done a": func() { c.snapshot.Install.Version = "2.0.0" }}
	assert.Contains(t, onlyFailure(t, c.run(Options{})).Message, "is not known: the chart is 2.0.0")
}

func TestAPodThatCannotServeStopsTheRun(t *testing.T) {
	tests := []struct {
		want       string
		fault      func(*corev1.Pod)
		editAnswer func(*cluster.Probe)
		editStatus func(*corev1.Pod, *proxyconfig.Status)
	}{
		{
			want:  "has no signing keys, so every caller gets 503: no such host",
			fault: func(pod *corev1.Pod) { agentstest.LoseKeys(pod, now.Add(-time.Minute)) },
			editStatus: func(_ *corev1.Pod, status *proxyconfig.Status) {
				status.Keys = 0
				status.LastError = "no such host"
			},
		},
		{want: "accepts no connection on port 8000", editStatus: appIsSilent},
		{want: "without a token with HTTP 200", editAnswer: func(probe *cluster.Probe) { probe.StatusCode = http.StatusOK }},
	}
	for _, test := range tests {
		t.Run(test.want, func(t *testing.T) {
			c := threeOutdated(t)
			c.faults = map[string]func(*corev1.Pod){"a": test.fault}
			c.answer = agentstest.Prober(t, test.editAnswer, test.editStatus).Send
			assert.Contains(t, onlyFailure(t, c.run(Options{})).Message, test.want)
			assert.NotContains(t, c.events, "restart b")
			assert.InDelta(t, failureGrace, c.elapsed, float64(pollInterval))
		})
	}
}

func TestAnAppMayTakeLongToStart(t *testing.T) {
	c := threeOutdated(t)
	c.faults = map[string]func(*corev1.Pod){"a": func(pod *corev1.Pod) {
		pod.CreationTimestamp.Time = now
		pod.Status.Conditions = nil
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "authbridge-proxy", Ready: true}}
	}}
	c.answer = agentstest.Prober(t, nil, appIsSilent).Send
	assert.Contains(t, onlyFailure(t, c.run(Options{RolloutTimeout: 5 * time.Minute})).Message, "accepts no connection")
	assert.Greater(t, c.elapsed, time.Minute, "its Pod is not ready, so it has all of the timeout")

	c = threeOutdated(t)
	c.answer = agentstest.Prober(t, nil, func(_ *corev1.Pod, status *proxyconfig.Status) {
		status.Ports[0].Answers = c.elapsed > failureGrace/2
	}).Send
	assert.Empty(t, c.run(Options{}), "a ready Pod has the grace")
}

func TestWhatWasAskedForDoesNotStopTheRun(t *testing.T) {
	c := newFakeCluster(t, agentstest.WithAuth(t, "", "", "inbound: {allow: []}"))
	assert.Empty(t, c.run(Options{}))
	assert.Contains(t, c.events, "done weather")

	c = newFakeCluster(t, outdated(t, agentstest.Agent{Annotations: "kagenti.io/inbound-bypass-paths: /"}))
	c.answer = agentstest.Prober(t, func(probe *cluster.Probe) { probe.StatusCode = http.StatusOK }, nil).Send
	assert.Empty(t, c.run(Options{}))
}

func TestARunGoesOnWithoutProbes(t *testing.T) {
	for _, delay := range []time.Duration{0, 10 * time.Second} {
		c := threeOutdated(t)
		c.answer = func(probes []*cluster.Probe) error {
			c.elapsed += delay
			return failProbes(probes)
		}
		assert.Empty(t, c.run(Options{}))
		assert.Equal(t, delay+3*pollInterval, c.elapsed)
		assert.Equal(t, 1, strings.Count(c.output.String(), "no way to the Pod"))
		assert.Contains(t, c.output.String(), "Serving was not checked for 3 workloads")
	}
}

func TestASecondRunDoesNotPassOverAPodThatCannotServe(t *testing.T) {
	for _, prefix := range []string{"", allPrefix} {
		c := newFakeCluster(t, agentstest.Cluster(t, "", restartedAgent("weather", prefix, now, rolledOut)))
		options := Options{All: prefix != ""}
		healthy := c.answer
		c.answer = agentstest.Prober(t, nil, appIsSilent).Send
		assert.Contains(t, onlyFailure(t, c.run(options)).Message, "accepts no connection")

		c.answer = healthy
		assert.Empty(t, c.run(options))
		assert.Equal(t, []string{"unmark weather"}, c.events)
	}
}

func TestEachFailureOfABatchIsReported(t *testing.T) {
	c := threeOutdated(t)
	c.faults = map[string]func(*corev1.Pod){
		"a": func(pod *corev1.Pod) { pod.Spec.InitContainers = nil },
		"b": cannotPull("authbridge-proxy", "proxy:2"),
		"c": cannotPull("app", "app:1"),
	}
	failures := c.run(Options{Batch: 3}).Only(codes.RolloutFailed)
	require.Len(t, failures, 3)
	assert.NotContains(t, failures[0].Fix, rollback)
	assert.Contains(t, failures[1].Fix, rollback)
	assert.NotContains(t, failures[2].Fix, rollback)
	assert.Equal(t, failureGrace, c.elapsed)
}

func TestNoRollbackWithoutAChange(t *testing.T) {
	c := newFakeCluster(t, agentstest.Cluster(t, newImage, agentstest.Agent{}))
	c.faults = map[string]func(*corev1.Pod){"weather": cannotPull("authbridge-proxy", "proxy:2")}
	assert.NotContains(t, onlyFailure(t, c.run(Options{All: true})).Fix, rollback)
}

func TestADeletedWorkload(t *testing.T) {
	for _, event := range []string{"done a", "restart b"} {
		c := threeOutdated(t)
		c.after = map[string]func(){event: func() { c.snapshot.Workloads = c.snapshot.Workloads[:1] }}
		failure := onlyFailure(t, c.run(Options{}))
		assert.Equal(t, "it was deleted during the run", failure.Message)
		assert.NotContains(t, failure.Fix, rollback)
		assert.Equal(t, pollInterval, c.elapsed)
	}
}

func TestAStatefulSetThatIsDown(t *testing.T) {
	down := func(spec string) *fakeCluster {
		c := newFakeCluster(t, outdated(t, agentstest.Agent{Kind: "StatefulSet", Spec: spec}))
		c.snapshot.Pods[0].Status.Conditions = nil
		return c
	}
	c := down("")
	failure := onlyFailure(t, c.run(Options{}))
	assert.Contains(t, failure.Fix, "kubectl -n team1 delete pod weather-0")
	assert.NotContains(t, failure.Fix, rollback)
	assert.Zero(t, c.elapsed)

	assert.Empty(t, down("podManagementPolicy: Parallel").run(Options{}))
}
