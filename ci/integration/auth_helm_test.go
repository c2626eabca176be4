package integration

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/crds/auth"
)

// The tests in this file install an app team's chart. Helm writes its Deployment before its AgentRuntime.

const agentReplicas = 3

// agentTemplates are named after their release.
const agentTemplates = `
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata:
  name: {{ .Release.Name }}
  annotations: {kagenti.io/auth-version: {{ sha256sum (toJson .Values.caller) | quote }} }
spec:
  type: agent
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .Release.Name }} }
  {{- with .Values.caller }}
  auth:
    inbound:
      allow:
        - serviceAccounts: [{{ . }}]
  {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }} }
  template:
    metadata:
      labels: {app: {{ .Release.Name }}, kagenti.io/type: agent, version: {{ .Values.version | default "v1" }} }
      annotations:
        kagenti.io/require-auth: {{ .Values.requireAuth | default false | quote }}
        {{- if .Values.authVersion }}
        kagenti.io/auth-version: {{ sha256sum (toJson .Values.caller) | quote }}
        {{- end }}
    spec:
      containers: [{name: app, image: app, ports: [{containerPort: 8000}]}]
`

// chartOf writes a chart with one file of templates, and returns its directory.
func chartOf(t *testing.T, templates string) string {
	t.Helper()
	chart := t.TempDir()
	require.NoError(t, os.CopyFS(chart, fstest.MapFS{
		"Chart.yaml":             {Data: []byte("{apiVersion: v2, name: agent, version: 1.0.0}")},
		"templates/objects.yaml": {Data: []byte(templates)},
	}))
	return chart
}

// agentChart installs and upgrades agentTemplates, and records every Pod that is created in the namespace.
type agentChart struct {
	*release
	dir string
	// hold, while it is locked, keeps the API server from storing an AgentRuntime.
	hold sync.Mutex

	mutex   sync.Mutex
	created []*corev1.Pod
}

func newAgentChart(r *release) *agentChart {
	r.t.Helper()
	c := &agentChart{release: r, dir: chartOf(r.t, agentTemplates)}
	c.recordPods()
	c.addSlowWebhook()
	stop, err := r.PretendPodsAreReady(r.t.Context(), r.name)
	require.NoError(r.t, err)
	r.t.Cleanup(stop)
	return c
}

func (c *agentChart) recordPods() {
	pods, err := c.CoreV1().Pods(c.name).Watch(c.t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	require.NoError(c.t, err)
	c.t.Cleanup(pods.Stop)
	go func() {
		for event := range pods.ResultChan() {
			if event.Type == watch.Added {
				c.mutex.Lock()
				c.created = append(c.created, event.Object.(*corev1.Pod))
				c.mutex.Unlock()
			}
		}
	}()
}

// addSlowWebhook stands for whatever delays an AgentRuntime on a real cluster, such as a policy engine.
func (c *agentChart) addSlowWebhook() {
	var isCalled atomic.Bool
	slow := thirdPartyWebhook{
		name:          c.name + "-slow",
		onlyNamespace: c.name,
		rules:         rules("agent.kagenti.dev", "agentruntimes"),
		extraFields:   []string{"timeoutSeconds: 30"},
		clientConfig: trustedWebhook(c.t, func(*corev1.Pod) string {
			c.hold.Lock()
			defer c.hold.Unlock()
			isCalled.Store(true)
			return ""
		}),
	}
	c.apply(slow.validating())
	eventually(c.t, func(t *assert.CollectT) {
		c.awaitRuntimes()
		assert.True(t, isCalled.Load())
	})
}

// deploy runs "helm upgrade --install" with values for --set.
func (c *agentChart) deploy(helm testenv.Tool, name, values string) error {
	return c.Run(c.t.Context(), helm, "upgrade", "--install", name, c.dir, "--namespace", c.name,
		"--set", fmt.Sprintf("replicas=%d,%s", agentReplicas, values)).Err
}

// deployWithRuntimeHeld is deploy, in which the AgentRuntime is not stored until meanwhile has returned.
func (c *agentChart) deployWithRuntimeHeld(helm testenv.Tool, name, values string, meanwhile func()) {
	c.t.Helper()
	result := make(chan error, 1)
	func() {
		c.hold.Lock()
		defer c.hold.Unlock()
		go func() { result <- c.deploy(helm, name, values) }()
		meanwhile()
	}()
	require.NoError(c.t, <-result)
}

// rulesOfEveryPod waits for all replicas of a version, and returns the rules of each Pod that it has ever had.
func (c *agentChart) rulesOfEveryPod(name, version string) [][]auth.Rule {
	c.t.Helper()
	c.pods(fmt.Sprintf("app=%s,version=%s", name, version), agentReplicas)
	// A watch is in order, so it has brought every earlier Pod once it brings this one.
	last := podWith("", "")
	last.Name = uniqueObjectName("last")
	c.createPod(last)

	var created []*corev1.Pod
	eventually(c.t, func(t *assert.CollectT) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		created = slices.Clone(c.created)
		assert.True(t, slices.ContainsFunc(created, func(pod *corev1.Pod) bool { return pod.Name == last.Name }))
	})

	var found [][]auth.Rule
	for _, pod := range created {
		if pod.Labels["app"] == name && pod.Labels["version"] == version {
			found = append(found, proxyConfigOf(c.t, pod).Allow)
		}
	}
	return found
}

func inEveryReplica(allow []auth.Rule) [][]auth.Rule {
	return slices.Repeat([][]auth.Rule{allow}, agentReplicas)
}

const (
	withPlannerRules = "requireAuth=true,caller=team1/planner"
	withOtherRules   = "requireAuth=true,caller=team1/scheduler"
)

func TestAChartWithAnAgentAndItsAgentRuntimeNeverStartsAPodWithoutItsRules(t *testing.T) {
	c := newAgentChart(install(t, ""))
	for _, helm := range supportedHelmVersions {
		c.subtest(helm.Bundle+"/several installs", func(t *testing.T) {
			for range 5 {
				name := uniqueObjectName("agent")
				require.NoError(t, c.deploy(helm, name, withPlannerRules))
				assert.Equal(t, inEveryReplica(plannerRules), c.rulesOfEveryPod(name, "v1"))
			}
		})
		c.subtest(helm.Bundle+"/the AgentRuntime held back", func(t *testing.T) {
			name := uniqueObjectName("agent")
			c.deployWithRuntimeHeld(helm, name, withPlannerRules, func() { c.awaitFailedCreate(name+"-", "[auth-missing]") })
			assert.Equal(t, inEveryReplica(plannerRules), c.rulesOfEveryPod(name, "v1"))
		})
		c.subtest(helm.Bundle+"/an upgrade that adds the rules", func(t *testing.T) {
			name := uniqueObjectName("agent")
			require.NoError(t, c.deploy(helm, name, "version=v1"))
			c.deployWithRuntimeHeld(helm, name, withPlannerRules+",version=v2", func() { c.awaitFailedCreate(name+"-", "[auth-missing]") })
			assert.Equal(t, inEveryReplica(plannerRules), c.rulesOfEveryPod(name, "v2"))
		})
		c.subtest(helm.Bundle+"/an upgrade that changes the rules and their version", func(t *testing.T) {
			name := uniqueObjectName("agent")
			require.NoError(t, c.deploy(helm, name, withOtherRules+",authVersion=true"))
			c.pods("app="+name, agentReplicas)
			c.deployWithRuntimeHeld(helm, name, withPlannerRules+",authVersion=true,version=v2", func() {
				c.awaitFailedCreate(name+"-", "[auth-missing] annotation kagenti.io/auth-version")
			})
			assert.Equal(t, inEveryReplica(plannerRules), c.rulesOfEveryPod(name, "v2"))
		})
		c.subtest(helm.Bundle+"/without the annotation it would", func(t *testing.T) {
			name := uniqueObjectName("agent")
			c.deployWithRuntimeHeld(helm, name, "caller=team1/planner", func() { c.pods("app="+name, agentReplicas) })
			assert.Equal(t, inEveryReplica(nil), c.rulesOfEveryPod(name, "v1"))
		})
	}
}

// require-auth asks only for some auth, and the AgentRuntime that an upgrade has not yet replaced has that.
func TestWithoutAnAuthVersionAnUpgradesPodsMayGetTheOldRulesAndAreOutdated(t *testing.T) {
	t.Parallel()
	c := newAgentChart(newRelease(t, ownPlane(t)).up(""))
	for _, helm := range supportedHelmVersions {
		name := helm.Bundle
		require.NoError(t, c.deploy(helm, name, withPlannerRules))
		c.pods("app="+name, agentReplicas)

		c.deployWithRuntimeHeld(helm, name, withOtherRules+",version=v2", func() { c.pods("version=v2,app="+name, agentReplicas) })

		assert.Equal(t, inEveryReplica(plannerRules), c.rulesOfEveryPod(name, "v2"))
		status, _, err := c.Status(t.Context(), "--namespace", c.name)
		require.NoError(t, err)
		assert.Contains(t, fmt.Sprint(status.Changes()[c.name+"/"+name]), "team1/scheduler")
	}
}
