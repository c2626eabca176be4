package restart

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

const (
	oldImage = "images: {proxy: 'proxy:1'}"
	newImage = "images: {proxy: 'proxy:2'}"
	// rolledOut is the status of a workload with one replica that has nothing left to do.
	rolledOut = "replicas: 1, updatedReplicas: 1, availableReplicas: 1"
)

var now = time.Date(2030, time.June, 1, 12, 0, 0, 0, time.UTC)

func planFor(t *testing.T, s *cluster.Snapshot, options Options) *Plan {
	t.Helper()
	return newFakeCluster(t, s).plan(options)
}

func outdated(t *testing.T, agents ...agentstest.Agent) *cluster.Snapshot {
	t.Helper()
	s := agentstest.Cluster(t, oldImage, agents...)
	agentstest.Configure(t, s, newImage, "")
	return s
}

func stepNames(plan *Plan) []string {
	var names []string
	for _, step := range plan.Steps {
		names = append(names, step.Name)
	}
	return names
}

func TestThePlanShowsOldAndNew(t *testing.T) {
	s := outdated(t,
		agentstest.Agent{Name: "a"},
		agentstest.Agent{Name: "b", Spec: "strategy: {type: Recreate}"},
		agentstest.Agent{Name: "c", Labels: "kagenti.io/type: agent, kagenti.io/inject: disabled"},
	)
	var text strings.Builder
	plan := planFor(t, s, Options{Batch: 1})
	plan.Target = "Cluster"
	require.NoError(t, plan.WriteText(report.NewPrinter(&text, report.Terminal{})))
	assert.Equal(t, `Cluster

Changes
  authbridge-proxy image: proxy:1 -> proxy:2, 2 workloads
  proxy-init image: proxy:1 -> proxy:2, 2 workloads

To restart, 1 at a time
  Deployment team1/a  authbridge-proxy image, proxy-init image
  Deployment team1/b  authbridge-proxy image, proxy-init image; it is down until its new Pod is ready

2 to restart, 0 left alone, 1 with nothing to change.
`, text.String())
}

func TestWorkloadsThatNeedAPerson(t *testing.T) {
	const deleteOne = "kubectl -n team1 delete pod weather-0"
	tests := []struct {
		agent   agentstest.Agent
		wantFix string
	}{
		{agent: agentstest.Agent{Kind: "Job"}, wantFix: "let it finish"},
		{agent: agentstest.Agent{Spec: "paused: true"}, wantFix: "kubectl -n team1 rollout resume deployment/weather"},
		{agent: agentstest.Agent{Kind: "DaemonSet", Spec: "updateStrategy: {type: OnDelete}"}, wantFix: deleteOne},
		{agent: agentstest.Agent{Kind: "StatefulSet", Spec: "updateStrategy: {rollingUpdate: {partition: 1}}"}, wantFix: deleteOne},
		{agent: agentstest.Agent{Kind: "Widget"}, wantFix: deleteOne},
	}
	for _, test := range tests {
		t.Run(test.agent.Kind+test.agent.Spec, func(t *testing.T) {
			plan := planFor(t, outdated(t, test.agent), Options{})
			assert.Empty(t, plan.Steps)
			require.Len(t, plan.LeftAlone, 1)
			assert.Equal(t, codes.RestartByHand, plan.LeftAlone[0].Code)
			assert.Contains(t, plan.LeftAlone[0].Fix, test.wantFix)
		})
	}
}

func TestTheDryRunDecides(t *testing.T) {
	tests := map[codes.Code]cluster.DryRun{
		codes.PodsRejected:      {Err: apierrors.NewBadRequest("exceeded quota: a, requested: pods=1")},
		codes.NotChecked:        {Err: assert.AnError},
		codes.DryRunNotInjected: {Admitted: new(corev1.Pod)},
	}
	for want, dryRun := range tests {
		t.Run(string(want), func(t *testing.T) {
			c := newFakeCluster(t, outdated(t, agentstest.Agent{}))
			c.admit = func(sent *cluster.DryRun) { *sent = dryRun }
			plan := c.plan(Options{AllowLessProtection: true})
			assert.Empty(t, plan.Steps)
			require.Len(t, plan.LeftAlone, 1)
			assert.Equal(t, want, plan.LeftAlone[0].Code)
		})
	}
}

func TestLosingProtectionNeedsTheFlag(t *testing.T) {
	// The agent has a hole already, and each of these is another.
	for name, files := range map[string]struct{ config, gates string }{
		"an open port": {config: "proxy: {inboundPortsExclude: [8000]}"},
		"no proxy":     {gates: "globalEnabled: false"},
	} {
		t.Run(name, func(t *testing.T) {
			s := agentstest.Cluster(t, "", agentstest.Agent{Annotations: "kagenti.io/inbound-bypass-paths: /"})
			agentstest.Configure(t, s, files.config, files.gates)

			plan := planFor(t, s, Options{})
			assert.Empty(t, plan.Steps)
			require.Len(t, plan.LeftAlone, 1)
			assert.Equal(t, codes.ProtectionReduced, plan.LeftAlone[0].Code)
			assert.Len(t, planFor(t, s, Options{AllowLessProtection: true}).Steps, 1)
		})
	}
}

// restartedAgent has the annotations that a run gave it at that time.
func restartedAgent(name, markPrefix string, at time.Time, status string) agentstest.Agent {
	stamp := at.Format(time.RFC3339Nano)
	return agentstest.Agent{
		Name:        name,
		Metadata:    fmt.Sprintf("annotations: {%s: %q}", inProgressAnnotation, markPrefix+stamp),
		Annotations: fmt.Sprintf("%s: %q", restartedAtAnnotation, stamp),
		Spec:        "replicas: 1",
		Status:      status,
	}
}

func TestAllContinuesAnUnfinishedRun(t *testing.T) {
	s := agentstest.Cluster(t, "",
		agentstest.Agent{Name: "untouched", Spec: "replicas: 1", Status: rolledOut},
		restartedAgent("done", allPrefix, now.Add(-time.Hour), rolledOut),
		restartedAgent("long-ago", allPrefix, now.Add(-2*resumeWithin), rolledOut),
		restartedAgent("by-another-run", "", now.Add(-time.Hour), rolledOut),
		restartedAgent("underway", allPrefix, now.Add(-time.Hour), "replicas: 2"),
	)
	plan := planFor(t, s, Options{All: true})
	assert.Equal(t, []string{"underway", "untouched", "long-ago", "by-another-run"}, stepNames(plan))
	assert.True(t, plan.Steps[0].Underway)

	assert.Contains(t, stepNames(planFor(t, s, Options{All: true, FromStart: true})), "done")
	assert.Equal(t, []string{"underway"}, stepNames(planFor(t, s, Options{})))
}

func TestAllRepeatsARolloutOfAnotherRun(t *testing.T) {
	s := agentstest.Cluster(t, "", restartedAgent("underway", "", now, "replicas: 2"))
	assert.False(t, planFor(t, s, Options{All: true}).Steps[0].Underway)
}

func TestAMarkCountsForNothingAfterAnUndo(t *testing.T) {
	marked := restartedAgent("weather", allPrefix, now, rolledOut)
	c := newFakeCluster(t, agentstest.Cluster(t, "", marked))
	c.markManager = "kubectl"
	assert.Len(t, c.plan(Options{All: true}).Steps, 1, "a Deployment gets an old mark back")

	marked.Annotations = ""
	assert.Len(t, planFor(t, agentstest.Cluster(t, "", marked), Options{All: true}).Steps, 1, "a StatefulSet keeps its mark")
}

func TestAStuckRolloutIsRepeatedOnceTheValuesHaveChanged(t *testing.T) {
	plan := planFor(t, outdated(t, restartedAgent("stuck", "", now, "replicas: 2")), Options{})
	require.Len(t, plan.Steps, 1)
	assert.False(t, plan.Steps[0].Underway)
}

func TestAPodWhoseSidecarsCouldNotStartIsNotMade(t *testing.T) {
	s := outdated(t, agentstest.Agent{})
	agentstest.Configure(t, s, "auth: {operatorCredentials: true}", "")
	s.ConfigMaps = map[types.NamespacedName]map[string]string{}
	plan := planFor(t, s, Options{})
	assert.Empty(t, plan.Steps)
	require.Len(t, plan.LeftAlone, 1)
	assert.Contains(t, plan.LeftAlone[0].Message, "could not start without the key ISSUER of ConfigMap")
}

func TestAClassicPodIsRestartedUnlessItWouldLoseItsProxy(t *testing.T) {
	const proxyOff = `kagenti.io/envoy-proxy-inject: "false"`
	tests := []struct {
		name, config, gates, labels string
		hadNoProxy, wantLeftAlone   bool
	}{
		{name: "a full proxy"},
		{name: "a proxy with a hole", config: "proxy: {capture: port}"},
		{name: "a label has always turned the proxy off", labels: proxyOff, hadNoProxy: true},
		{name: "that label came later", labels: proxyOff, wantLeftAlone: true},
		{name: "injection is off", gates: "globalEnabled: false", wantLeftAlone: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := agentstest.Cluster(t, "", agentstest.Agent{Labels: "kagenti.io/type: agent, " + test.labels})
			agentstest.MakeClassic(s.Pods[0])
			if test.hadNoProxy {
				s.Pods[0].Spec.InitContainers = []corev1.Container{
					{Name: "kagenti-client-registration", VolumeMounts: []corev1.VolumeMount{{Name: "shared-data"}}},
				}
			}
			agentstest.Configure(t, s, test.config, test.gates)

			plan := planFor(t, s, Options{})
			if test.wantLeftAlone {
				require.Len(t, plan.LeftAlone, 1)
				assert.Equal(t, codes.ProtectionReduced, plan.LeftAlone[0].Code)
			} else {
				assert.Equal(t, []string{"weather"}, stepNames(plan))
			}
		})
	}
}

func TestAWorkloadIsNotRolledOutOnlyForThePodsThatItsPodsMade(t *testing.T) {
	s := agentstest.Cluster(t, oldImage, agentstest.Agent{})
	agentstest.AddChild(t, s, s.Pods[0])
	agentstest.Configure(t, s, newImage, "")
	assert.Equal(t, []string{"weather"}, stepNames(planFor(t, s, Options{})), "while its own Pod is outdated too")

	s.Pods[0] = agentstest.NewPod(t, s, s.Workloads[0])
	plan := planFor(t, s, Options{})
	assert.Empty(t, plan.Steps)
	require.Len(t, plan.LeftAlone, 1)
	assert.Equal(t, codes.RestartByHand, plan.LeftAlone[0].Code)
	assert.Equal(t, "let those Pods finish, or have the Pod that owns them create them again", plan.LeftAlone[0].Fix)
	assert.Equal(t, []string{"weather"}, stepNames(planFor(t, s, Options{All: true})))
}

func TestLooserRulesNeedConsent(t *testing.T) {
	const one, two = "inbound: {allow: [{serviceAccounts: [team1/a]}]}", "inbound: {allow: [{serviceAccounts: [team1/a, team1/b]}]}"
	assert.Equal(t, []string{"weather"}, stepNames(planFor(t, agentstest.WithAuth(t, "", two, one), Options{})))

	s := agentstest.WithAuth(t, "", one, two)
	plan := planFor(t, s, Options{})
	assert.Empty(t, plan.Steps)
	require.Len(t, plan.LeftAlone, 1)
	assert.Equal(t, codes.ProtectionReduced, plan.LeftAlone[0].Code)
	assert.Contains(t, plan.LeftAlone[0].Message, "open to more callers: rules-loosened (serviceAccounts team1/a or team1/b)")

	assert.Equal(t, []string{"weather"}, stepNames(planFor(t, s, Options{AllowLessProtection: true})))
}
