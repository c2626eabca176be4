//go:build compat

package compat

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/ci/internal/manual"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

const (
	releaseName      = "kagenti-webhook"
	releaseNamespace = "kagenti-webhook-system"
	agentNamespace   = "team1"
	// agentName is that of the Deployment and the AgentRuntime in the example weather-agent.yaml.
	agentName = "weather-agent"
	// mirroredCollector is the image of a sidecar in the example addons.yaml, as the mirror rewrites it.
	mirroredCollector = "mirror.example/registry.example/otel-collector:1.0.0"
)

// release is the chart on a control plane of its own, with the server running beside it.
type release struct {
	*testenv.ControlPlane
	t       *testing.T
	helm    testenv.Tool
	address string
	server  *testenv.Server
	// userDir stands for the checkout in which a user runs the changelog's commands.
	userDir string
}

// install runs a released version with those values, add-ons and a mirror, and creates one agent.
func install(t *testing.T, version string, helm testenv.Tool, values string) *release {
	t.Helper()
	released := releasedTree(t, version)
	// Build it first, or the agent's controller backs off for as long as the build takes.
	released.server(t)
	options := testenv.ControlPlaneOptions{Runner: testenv.Runner{Dir: t.TempDir()}}
	plane, err := testenv.StartControlPlane(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(plane.Stop)

	r := &release{ControlPlane: plane, t: t, helm: helm, address: testenv.FreeAddress(), userDir: t.TempDir()}
	require.NoError(t, manual.LinkCheckout(testenv.Path(), r.userDir))
	require.NoError(t, r.InstallPlugin())
	require.NoError(t, r.CreateNamespace(t.Context(), agentNamespace, nil))
	stop, err := r.PretendPodsAreReady(t.Context(), agentNamespace)
	require.NoError(t, err)
	t.Cleanup(stop)

	output := r.Pipe(t.Context(), values, helm, "install", releaseName, released.path("chart"),
		"--namespace", releaseNamespace, "--create-namespace", "--wait",
		"--values", released.path("docs/examples/addons.yaml"),
		"--values", "-",
		"--set", "defaults.mirror.registry=mirror.example",
		"--set", "replicaCount=0",
		"--set", "webhook.url=https://"+r.address,
	)
	require.NoError(t, output.Err)

	// The server starts after the AgentRuntime exists, and is ready only once it has listed it.
	_, err = r.Apply(t.Context(), agentNamespace, released.read(t, "docs/examples/weather-agent.yaml"))
	require.NoError(t, err)
	r.replaceServer(released)
	first := r.replacePod()
	require.Equal(t, agentName, first.status.AgentRuntime)
	require.Contains(t, first.images, mirroredCollector)
	return r
}

func (r *release) runHelm(args ...string) testenv.Output {
	return r.Run(r.t.Context(), r.helm, append(args, "--namespace", releaseNamespace)...)
}

func (r *release) mustRunHelm(args ...string) string {
	r.t.Helper()
	output := r.runHelm(args...)
	require.NoError(r.t, output.Err)
	return output.Stdout
}

// upgrade moves the release to the current chart.
func (r *release) upgrade(flags ...string) testenv.Output {
	args := []string{"upgrade", releaseName, currentTree().path("chart"), "--wait"}
	return r.runHelm(append(args, flags...)...)
}

// requireUpgradeStops returns the error of an upgrade, which must have changed nothing.
func (r *release) requireUpgradeStops(flags ...string) error {
	r.t.Helper()
	history := r.mustRunHelm("history", releaseName)
	configMaps := r.configMaps()

	err := r.upgrade(flags...).Err
	require.Error(r.t, err)
	require.Equal(r.t, history, r.mustRunHelm("history", releaseName))
	require.Equal(r.t, configMaps, r.configMaps())
	return err
}

// follow runs commands of the changelog.
func (r *release) follow(commands string) {
	r.t.Helper()
	shell := r.Shell(r.t.Context(), r.helm, commands)
	shell.Dir = r.userDir
	require.NoError(r.t, testenv.Run(shell).Err)
}

// replaceServer runs the server of a tree in place of the running one, as the installed Deployment describes it.
func (r *release) replaceServer(tr tree) {
	r.t.Helper()
	program := tr.server(r.t)
	if r.server != nil {
		r.server.Kill()
	}
	server, err := r.StartServerProgram(r.t.Context(), program, releaseNamespace, releaseName, r.address)
	require.NoError(r.t, err)
	r.t.Cleanup(server.Kill)
	require.NoError(r.t, server.AwaitReady(r.t.Context()))
	r.server = server
}

// injectedPod is what the settings decide in the agent's Pod.
type injectedPod struct {
	status inject.Status
	// authBridgeConfig and proxyEnv say whose tokens the agent accepts.
	authBridgeConfig string
	proxyEnv         []corev1.EnvVar
	images           []string
	appEnv           []corev1.EnvVar
}

// builtinConfig returns what the built-in proxy reads in that Pod.
func (p injectedPod) builtinConfig(t *testing.T) *proxyconfig.Config {
	t.Helper()
	index := slices.IndexFunc(p.proxyEnv, func(variable corev1.EnvVar) bool { return variable.Name == proxyconfig.Variable })
	require.NotEqual(t, -1, index, "the Pod has no built-in proxy")
	config, err := proxyconfig.Decode(p.proxyEnv[index].Value)
	require.NoError(t, err)
	return config
}

func (r *release) agentPod() *corev1.Pod {
	r.t.Helper()
	pods, err := r.AwaitPods(r.t.Context(), agentNamespace, "app="+agentName, 1)
	require.NoError(r.t, err)
	require.Len(r.t, pods, 1)
	return &pods[0]
}

func (r *release) runningPod() injectedPod {
	r.t.Helper()
	return r.describe(r.agentPod())
}

// describe fails unless the current code reads the Pod's whole status annotation.
func (r *release) describe(pod *corev1.Pod) injectedPod {
	r.t.Helper()
	annotation := pod.Annotations["kagenti.io/injection-status"]
	status, err := inject.ParseStatus(annotation)
	require.NoError(r.t, err)
	encoded, err := json.Marshal(status)
	require.NoError(r.t, err)
	require.JSONEq(r.t, annotation, string(encoded))

	injected := injectedPod{
		status:           status,
		authBridgeConfig: pod.Annotations["kagenti.io/authbridge-config"],
		appEnv:           pod.Spec.Containers[0].Env,
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		injected.images = append(injected.images, container.Image)
		if container.Name == "authbridge-proxy" {
			injected.proxyEnv = container.Env
		}
	}
	return injected
}

// replacePod deletes the agent's Pod, and returns the one that its controller creates.
func (r *release) replacePod() injectedPod {
	r.t.Helper()
	pods := r.CoreV1().Pods(agentNamespace)
	require.NoError(r.t, pods.DeleteCollection(r.t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	return r.runningPod()
}

// labelPod changes the running Pod, as its controllers and its users go on doing after an upgrade.
func (r *release) labelPod() {
	r.t.Helper()
	output := r.Run(r.t.Context(), testenv.Kubectl, "label", "pod", r.agentPod().Name, "example.com/seen=true", "--namespace", agentNamespace)
	require.NoError(r.t, output.Err)
}

// restore asks to create a Pod again with the sidecars that it has, as from a backup. It stores nothing.
func (r *release) restore(pod *corev1.Pod) (*corev1.Pod, error) {
	backup := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:            pod.Name + "-restored",
			Labels:          pod.Labels,
			Annotations:     pod.Annotations,
			OwnerReferences: pod.OwnerReferences,
		},
		Spec: pod.Spec,
	}
	return r.CoreV1().Pods(agentNamespace).Create(r.t.Context(), backup, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

// workloadStatus returns what the current plugin says of the agent.
func (r *release) workloadStatus() testenv.WorkloadStatus {
	r.t.Helper()
	status, _, err := r.Status(r.t.Context(), "--namespace", agentNamespace)
	require.NoError(r.t, err)
	require.Len(r.t, status.Workloads, 1)
	workload := status.Workloads[0]
	require.Equal(r.t, 1, workload.Pods)
	require.NotNil(r.t, workload.Outdated, "the plugin cannot tell whether the Pod is outdated")
	return workload
}

// storedData is what neither an upgrade nor a rollback may change.
type storedData struct {
	caSecretUID types.UID
	// caSecretDigest stands for the Secret's data, which keeps the CA's key out of a failure's output.
	caSecretDigest string
	caBundle       string
	agentRuntimes  []unstructured.Unstructured
}

func (r *release) storedData() storedData {
	r.t.Helper()
	ctx := r.t.Context()
	secret, err := r.CoreV1().Secrets(releaseNamespace).Get(ctx, releaseName+"-ca", metav1.GetOptions{})
	require.NoError(r.t, err)
	require.NotEmpty(r.t, secret.Data)
	secretData, err := json.Marshal(secret.Data)
	require.NoError(r.t, err)

	configurations := r.AdmissionregistrationV1().MutatingWebhookConfigurations()
	configuration, err := configurations.Get(ctx, releaseName, metav1.GetOptions{})
	require.NoError(r.t, err)

	runtimes := &unstructured.UnstructuredList{}
	runtimes.SetGroupVersionKind(v1alpha1.AgentRuntimes.GroupVersion().WithKind("AgentRuntimeList"))
	require.NoError(r.t, r.Client.List(ctx, runtimes))
	require.NotEmpty(r.t, runtimes.Items)

	return storedData{
		caSecretUID:    secret.UID,
		caSecretDigest: fmt.Sprintf("%x", sha256.Sum256(secretData)),
		caBundle:       string(configuration.Webhooks[0].ClientConfig.CABundle),
		agentRuntimes:  runtimes.Items,
	}
}

// configMaps returns the data of the release's two ConfigMaps, by their names.
func (r *release) configMaps() map[string]map[string]string {
	r.t.Helper()
	options := metav1.ListOptions{LabelSelector: "app.kubernetes.io/instance=" + releaseName}
	list, err := r.CoreV1().ConfigMaps(releaseNamespace).List(r.t.Context(), options)
	require.NoError(r.t, err)
	require.Len(r.t, list.Items, 2)

	data := map[string]map[string]string{}
	for _, configMap := range list.Items {
		data[configMap.Name] = configMap.Data
	}
	return data
}
