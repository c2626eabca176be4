//go:build e2e

// Package e2e runs the chart as real Pods, on whichever cluster KUBECONFIG names.
//
// Most tests have the cluster to themselves. TestUpgrades, TestFaults and TestSwitchingSources mostly wait
// for rollouts, so they run in parallel, after the others. Each uses a release name of its own for that.
package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const (
	// defaultName is what the chart and the docs call the release and its objects.
	defaultName = "kagenti-webhook"
	// serverSelector selects the webhook's own Pods.
	serverSelector = "app.kubernetes.io/component=injector"
)

// release is the chart with two replicas, and a namespace for agents.
type release struct {
	*testenv.Cluster
	t    testing.TB
	helm testenv.Tool
	// name is also that of the Deployment and of the webhook configuration.
	name           string
	namespace      string
	agentNamespace string
	// baseValues come before the values of each upgrade.
	baseValues string
	// podOwners are the owner references of the Pods that admitPod creates.
	podOwners []metav1.OwnerReference
}

// newRelease prepares the namespaces and the cleanup, and installs nothing.
func newRelease(t testing.TB, helm testenv.Tool, name string) *release {
	t.Helper()
	kubeconfig := os.Getenv("KUBECONFIG")
	require.NotEmpty(t, kubeconfig, "run this with: make e2e")
	cluster, err := testenv.Connect(kubeconfig, t.TempDir())
	require.NoError(t, err)
	require.NoError(t, cluster.InstallPlugin())

	r := &release{
		Cluster:        cluster,
		t:              t,
		helm:           helm,
		name:           name,
		namespace:      name + "-system",
		agentNamespace: "agents-" + utilrand.String(8),
	}
	existing := r.shell("kubectl get mutatingwebhookconfiguration " + name + " --ignore-not-found")
	require.Empty(t, existing, "the drills would disturb this cluster's own install")

	// An earlier test may have made the release's namespace.
	require.NoError(t, client.IgnoreAlreadyExists(r.CreateNamespace(t.Context(), r.namespace, nil)))
	require.NoError(t, r.CreateNamespace(t.Context(), r.agentNamespace, nil))
	t.Cleanup(r.cleanUp)
	return r
}

// newParallelRelease is newRelease for a test that runs beside others. Its webhook selects only
// its own agents' namespace, so that it can neither fail the Pods of another test nor inject them.
func newParallelRelease(t *testing.T, helm testenv.Tool, name string) *release {
	t.Helper()
	r := newRelease(t, helm, name)
	// Only one release can own the CRD.
	ownsCRD := name == defaultName
	r.baseValues = fmt.Sprintf(`
fullnameOverride: %s
crds: {install: %t}
webhook:
  namespaceSelector:
    matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [%s]}]
`, name, ownsCRD, r.agentNamespace)
	return r
}

// install installs the chart with the given values, and checks that it injects at once.
func (r *release) install(values string) {
	r.t.Helper()
	r.upgrade(values)
	pod, err := r.admitPod(agentLabels)
	require.NoError(r.t, err, "a Pod made the instant after helm install --wait")
	require.True(r.t, isInjected(pod))
}

// in returns the release with its failures reported to a subtest.
func (r *release) in(t *testing.T) *release {
	inSubtest := *r
	inSubtest.t = t
	return &inSubtest
}

func (r *release) cleanUp() {
	if r.t.Failed() {
		r.logClusterState()
	}
	// Some tests have uninstalled the release, and one never installs it.
	r.tryShell("helm uninstall " + r.name + " -n " + r.namespace)
	r.kubectl("delete pods --all --grace-period=1")
	r.shell("kubectl delete namespace " + r.agentNamespace + " --wait=false")
}

func (r *release) logClusterState() {
	commands := []string{
		"kubectl get pods -A",
		"kubectl get events -n " + r.agentNamespace + " | tail -15",
		r.kubectlPrefix() + "logs -l " + serverSelector + ` --prefix --tail=2000 | grep -v '"admission"' | tail -40`,
	}
	output := r.tryShell(strings.Join(commands, "; "))
	r.t.Log(output.Stdout)
}

// upgrade installs or upgrades the release, and waits for it.
func (r *release) upgrade(values string, extraFlags ...string) {
	r.t.Helper()
	r.shell(fmt.Sprintf("helm upgrade --install %s %s --wait --timeout 3m %s %s",
		r.name, testenv.Path("chart"), r.chartFlags(values), strings.Join(extraFlags, " ")))
}

// chartFlags returns Helm's flags for the release's namespace, the test image and the given values.
func (r *release) chartFlags(values string) string {
	flags := "-n " + r.namespace
	for _, content := range []string{imageValues(), r.baseValues, values} {
		flags += " -f " + r.writeTempFile(content)
	}
	return flags
}

// imageValues returns the values that select our image from images.sh.
func imageValues() string {
	return fmt.Sprintf("image: {repository: %s/kagenti-webhook, tag: test}\n", os.Getenv("E2E_IMAGES"))
}

func testImage(name string) string {
	return os.Getenv("E2E_IMAGES") + "/" + name + ":test"
}

// writeTempFile returns the path of a new file with that content.
func (r *release) writeTempFile(content string) string {
	path := filepath.Join(r.t.TempDir(), "file")
	require.NoError(r.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// tryShell runs a command line that may fail.
func (r *release) tryShell(line string) testenv.Output {
	// The test's own context is cancelled before the cleanup runs.
	cmd := r.Shell(context.Background(), r.helm, line)
	return testenv.Run(cmd)
}

// shell runs a command line that must succeed, and returns its standard output.
func (r *release) shell(line string) string {
	r.t.Helper()
	output := r.tryShell(line)
	require.NoError(r.t, output.Err)
	return output.Stdout
}

// kubectlPrefix begins a kubectl command in the release's namespace.
func (r *release) kubectlPrefix() string {
	return "kubectl -n " + r.namespace + " "
}

// kubectl is shell for kubectl in the release's namespace.
func (r *release) kubectl(args string) string {
	r.t.Helper()
	return r.shell(r.kubectlPrefix() + args)
}

func (r *release) eventually(check func(*assert.CollectT)) {
	r.t.Helper()
	require.EventuallyWithT(r.t, check, 4*time.Minute, 100*time.Millisecond)
}

// awaitReplicas waits for two ready replicas and no other, and returns their names.
func (r *release) awaitReplicas() []string {
	r.t.Helper()
	var names []string
	r.eventually(func(t *assert.CollectT) {
		options := metav1.ListOptions{LabelSelector: serverSelector}
		pods, err := r.CoreV1().Pods(r.namespace).List(r.t.Context(), options)
		require.NoError(t, err)
		require.Len(t, pods.Items, 2)

		names = nil
		for _, pod := range pods.Items {
			require.Nil(t, pod.DeletionTimestamp)
			require.Len(t, pod.Status.ContainerStatuses, 1)
			require.True(t, pod.Status.ContainerStatuses[0].Ready)
			names = append(names, pod.Name)
		}
	})
	return names
}

// doctor returns the findings of helm kagenti doctor. It reports to t, so that it can be used inside eventually.
func (r *release) doctor(t require.TestingT) testenv.Findings {
	findings, _, err := r.RunPlugin(r.t.Context(), r.helm, "doctor")
	require.NoError(t, err)
	return findings
}
