//go:build compat

package compat

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
)

const (
	releaseName      = "kagenti-webhook"
	releaseNamespace = "kagenti-webhook-system"
	agentNamespace   = "team1"
	// agentName is that of the Deployment and the AgentRuntime in the example weather-agent.yaml.
	agentName = "weather-agent"
)

func TestAReleaseUpgradesAndRollsBack(t *testing.T) {
	t.Run("Helm 3", func(t *testing.T) { testUpgradeAndRollback(t, testenv.Helm3) })
	t.Run("Helm 4", func(t *testing.T) { testUpgradeAndRollback(t, testenv.Helm4) })
}

func testUpgradeAndRollback(t *testing.T, helm testenv.Tool) {
	released := releasedTree(t)
	current := currentTree()
	r := newRelease(t, helm)

	t.Log("Install the released chart and server, and create an agent.")
	r.installOrUpgrade(t, released)
	r.replaceServer(t, released)
	r.applyExample(t, "agent-namespace.yaml")
	r.applyExample(t, "weather-agent.yaml")
	r.awaitAgentRuntime(t)
	firstPod := r.scaleAgent(t, 1)
	wantStatus := injectionStatus(t, firstPod)
	require.Contains(t, wantStatus.Sidecars, "envoy-proxy")
	require.NotEmpty(t, wantStatus.Addons)
	require.NotEmpty(t, wantStatus.Revision)
	wantState := r.persistentState(t)

	t.Log("Upgrade the chart. The released server keeps serving until its replacement starts.")
	r.installOrUpgrade(t, current)
	assert.Equal(t, wantStatus, injectionStatus(t, r.scaleAgent(t, 2)))
	r.replaceServer(t, current)
	assert.Equal(t, wantStatus, injectionStatus(t, r.scaleAgent(t, 3)))
	assert.Equal(t, wantState, r.persistentState(t))
	findings := r.doctor(t)
	assert.Empty(t, findings.With("pods-outdated"))
	assert.Empty(t, findings.With("pods-not-injected"))

	t.Log("Change a sidecar. The doctor's finding proves that it examined these Pods.")
	r.installOrUpgrade(t, current, "--set", "defaults.proxy.adminPort=9902")
	outdated := r.doctor(t).With("pods-outdated")
	require.Len(t, outdated, 1)
	assert.Contains(t, outdated[0].Message, "3 of its 3 Pods")
	assert.Contains(t, outdated[0].Message, firstPod.Name)

	t.Log("Roll back to the released chart and server.")
	require.NoError(t, r.Run(t.Context(), helm, "rollback", releaseName, "1", "--namespace", releaseNamespace).Err)
	r.replaceServer(t, released)
	assert.Equal(t, wantStatus, injectionStatus(t, r.scaleAgent(t, 4)))
	assert.Equal(t, wantState, r.persistentState(t))
}

// release is the chart on a control plane of its own, with the server running beside it.
type release struct {
	*testenv.ControlPlane
	helm    testenv.Tool
	address string
	server  *testenv.Process
	// seenPods holds the names of the agent's Pods that scaleAgent has returned.
	seenPods []string
}

func newRelease(t *testing.T, helm testenv.Tool) *release {
	t.Helper()
	options := testenv.ControlPlaneOptions{Runner: testenv.Runner{Dir: t.TempDir()}}
	plane, err := testenv.StartControlPlane(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(plane.Stop)
	require.NoError(t, plane.CreateNamespace(t.Context(), agentNamespace, nil))
	return &release{ControlPlane: plane, helm: helm, address: testenv.FreeAddress()}
}

// installOrUpgrade uses add-ons and a mirror, since both count in a Pod's revision.
func (r *release) installOrUpgrade(t *testing.T, tr tree, flags ...string) {
	t.Helper()
	args := []string{
		"upgrade", "--install", releaseName, tr.path("chart"),
		"--namespace", releaseNamespace, "--create-namespace",
		"--values", releasedTree(t).path("docs", "examples", "addons.yaml"),
		"--set", "defaults.mirror.registry=mirror.example",
		"--set", "replicaCount=0",
		"--set", "webhook.url=https://" + r.address,
	}
	require.NoError(t, r.Run(t.Context(), r.helm, append(args, flags...)...).Err)
}

// applyExample applies a released example. A Deployment gets no replicas, so that the test decides when Pods are made.
func (r *release) applyExample(t *testing.T, file string) {
	t.Helper()
	manifest, err := os.ReadFile(releasedTree(t).path("docs", "examples", file))
	require.NoError(t, err)
	objects, err := testenv.ParseManifest(string(manifest))
	require.NoError(t, err)

	for _, object := range objects {
		object.SetNamespace(agentNamespace)
		if object.GetKind() == "Deployment" {
			require.NoError(t, unstructured.SetNestedField(object.Object, int64(0), "spec", "replicas"))
		}
		require.NoError(t, r.Client.Create(t.Context(), object))
	}
}

// scaleAgent adds one Pod to the agent, and returns it.
func (r *release) scaleAgent(t *testing.T, replicas int) *corev1.Pod {
	t.Helper()
	patch := encode(t, map[string]any{"spec": map[string]any{"replicas": replicas}})
	deployments := r.AppsV1().Deployments(agentNamespace)
	_, err := deployments.Patch(t.Context(), agentName, types.MergePatchType, patch, metav1.PatchOptions{})
	require.NoError(t, err)

	pods, err := r.AwaitPods(t.Context(), agentNamespace, "app="+agentName, replicas)
	require.NoError(t, err)
	newPods := slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return slices.Contains(r.seenPods, pod.Name) })
	require.Len(t, newPods, 1)
	r.seenPods = append(r.seenPods, newPods[0].Name)
	return &newPods[0]
}

// status is the part of the status annotation that these tests compare.
type status struct {
	Revision     string
	AgentRuntime string
	Sidecars     []string
	Addons       []string
}

func parseStatus(pod *corev1.Pod) (status, error) {
	var parsed status
	err := json.Unmarshal([]byte(pod.Annotations["kagenti.io/injection-status"]), &parsed)
	return parsed, err
}

func injectionStatus(t *testing.T, pod *corev1.Pod) status {
	t.Helper()
	status, err := parseStatus(pod)
	require.NoError(t, err, "Pod %s was not injected", pod.Name)
	return status
}

// awaitAgentRuntime returns once the API server calls the server, and the server has seen the agent's AgentRuntime.
func (r *release) awaitAgentRuntime(t *testing.T) {
	t.Helper()
	deployment, err := r.AppsV1().Deployments(agentNamespace).Get(t.Context(), agentName, metav1.GetOptions{})
	require.NoError(t, err)
	owner := metav1.NewControllerRef(deployment, appsv1.SchemeGroupVersion.WithKind("Deployment"))
	pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	pod.Name = "dry-run"
	pod.OwnerReferences = []metav1.OwnerReference{*owner}

	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	err = testenv.Await(t.Context(), "the AgentRuntime to apply", func() error {
		admitted, err := r.CoreV1().Pods(agentNamespace).Create(t.Context(), pod, dryRun)
		if err != nil {
			return err
		}
		status, err := parseStatus(admitted)
		if err == nil && status.AgentRuntime != agentName {
			return fmt.Errorf("the Pod's status is %+v", status)
		}
		return err
	})
	require.NoError(t, err)
}

// persistentState is what neither an upgrade nor a rollback may change.
type persistentState struct {
	caSecretUID types.UID
	// caSecretDigest stands for the Secret's data, which keeps the CA's key out of a failure's output.
	caSecretDigest string
	caBundle       string
	agentRuntimes  []unstructured.Unstructured
}

func (r *release) persistentState(t *testing.T) persistentState {
	t.Helper()
	secret, err := r.CoreV1().Secrets(releaseNamespace).Get(t.Context(), releaseName+"-ca", metav1.GetOptions{})
	require.NoError(t, err)
	require.NotEmpty(t, secret.Data)

	configurations := r.AdmissionregistrationV1().MutatingWebhookConfigurations()
	configuration, err := configurations.Get(t.Context(), releaseName, metav1.GetOptions{})
	require.NoError(t, err)

	runtimes := &unstructured.UnstructuredList{}
	runtimes.SetGroupVersionKind(v1alpha1.AgentRuntimes.GroupVersion().WithKind("AgentRuntimeList"))
	require.NoError(t, r.Client.List(t.Context(), runtimes))
	require.NotEmpty(t, runtimes.Items)

	return persistentState{
		caSecretUID:    secret.UID,
		caSecretDigest: fmt.Sprintf("%x", sha256.Sum256(encode(t, secret.Data))),
		caBundle:       string(configuration.Webhooks[0].ClientConfig.CABundle),
		agentRuntimes:  runtimes.Items,
	}
}

// doctor runs the current plugin. It exits with an error only if it cannot run.
func (r *release) doctor(t *testing.T) testenv.Findings {
	t.Helper()
	plugin := currentTree().build(t, "./plugin")
	command := exec.CommandContext(t.Context(), plugin, "doctor", "--output=json", "--fail-on=never")
	command.Env = r.Env()
	output := testenv.Run(command)
	require.NoError(t, output.Err)

	var report struct{ Findings testenv.Findings }
	require.NoError(t, json.Unmarshal([]byte(output.Stdout), &report))
	return report.Findings
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return encoded
}
