package integration

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// release is the chart, installed by Helm, with one namespace for agents.
type release struct {
	*testenv.ControlPlane
	t    *testing.T
	helm testenv.Tool
	// name is that of the release, of its objects and of the agents' namespace.
	name      string
	namespace string
	address   string
	server    *testenv.Server
}

var releases atomic.Int32

func newRelease(t *testing.T, plane *testenv.ControlPlane) *release {
	t.Helper()
	r := &release{ControlPlane: plane, t: t, helm: testenv.Helm4, name: "kagenti-webhook", address: testenv.FreeAddress()}
	if plane == shared {
		r.name = fmt.Sprint("test-", releases.Add(1))
	}
	r.namespace = r.name + "-system"
	require.NoError(t, plane.CreateNamespace(t.Context(), r.name, map[string]string{"release": r.name}))
	return r
}

// install puts a release on the shared control plane and starts its server.
func install(t *testing.T, values string) *release {
	t.Helper()
	t.Parallel()
	return newRelease(t, shared).up(values)
}

func (r *release) up(values string) *release {
	r.t.Helper()
	require.NoError(r.t, r.upgrade(values).Err)
	r.server = r.startServer(r.address)
	require.NoError(r.t, r.server.AwaitReady(r.t.Context()))
	return r
}

func (r *release) baseValues() string {
	values := "replicaCount: 0\nwebhook:\n  url: https://" + r.address + "\n"
	if r.ControlPlane == shared {
		values += "  namespaceSelector: {matchExpressions: [{key: release, operator: In, values: [" + r.name + "]}]}\nfullnameOverride: " + r.name
	}
	return values
}

// upgrade installs or upgrades.
func (r *release) upgrade(values string, flags ...string) testenv.Output {
	r.t.Helper()
	args := []string{"upgrade", "--install", r.name, testenv.Path("chart"), "-n", r.namespace, "--create-namespace",
		"-f", tempFile(r.t, r.baseValues()), "-f", tempFile(r.t, values)}
	return r.Run(r.t.Context(), r.helm, append(args, flags...)...)
}

func (r *release) startServer(address string) *testenv.Server {
	r.t.Helper()
	server, err := r.StartServer(r.t.Context(), r.namespace, r.name, address)
	require.NoError(r.t, err)
	r.t.Cleanup(func() {
		server.Kill()
		if log := server.Log(); r.t.Failed() {
			r.t.Logf("the server's log ends:\n%s", log[max(0, len(log)-3000):])
		}
	})
	return server
}

func (r *release) kubectl(args ...string) string {
	r.t.Helper()
	output := r.Run(r.t.Context(), testenv.Kubectl, append([]string{"-n", r.name}, args...)...)
	require.NoError(r.t, output.Err)
	return output.Stdout
}

func (r *release) apply(manifest string) []*unstructured.Unstructured {
	r.t.Helper()
	objects, err := r.Apply(r.t.Context(), r.name, manifest)
	require.NoError(r.t, err)
	return objects
}

func (r *release) pods(selector string, count int) []corev1.Pod {
	r.t.Helper()
	pods, err := r.AwaitPods(r.t.Context(), r.name, selector, count)
	require.NoError(r.t, err)
	return pods
}

func (r *release) dryRun(pod *corev1.Pod) (*corev1.Pod, error) {
	return r.CoreV1().Pods(r.name).Create(context.Background(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

func (r *release) admit(pod *corev1.Pod) *corev1.Pod {
	r.t.Helper()
	admitted, err := r.dryRun(pod)
	require.NoError(r.t, err)
	return admitted
}

// eventually retries until what the server does with the Pod passes the check.
func (r *release) eventually(pod *corev1.Pod, check func(*assert.CollectT, *corev1.Pod)) {
	r.t.Helper()
	eventually(r.t, func(t *assert.CollectT) {
		admitted, err := r.dryRun(pod)
		require.NoError(t, err)
		check(t, admitted)
	})
}

func (r *release) configuration(t require.TestingT) *registrationv1.MutatingWebhookConfiguration {
	found, err := r.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(context.Background(), r.name, metav1.GetOptions{})
	require.NoError(t, err)
	return found
}

// post goes straight to the server, past the API server's selectors.
func (r *release) post(pod []byte) *admissionv1.AdmissionResponse { return r.poster()(pod) }

// poster returns a post that works without the API server.
func (r *release) poster() func(pod []byte) *admissionv1.AdmissionResponse {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(r.configuration(r.t).Webhooks[0].ClientConfig.CABundle)
	return func(pod []byte) *admissionv1.AdmissionResponse { return r.postTrusting(roots, pod) }
}

func (r *release) postTrusting(roots *x509.CertPool, pod []byte) *admissionv1.AdmissionResponse {
	r.t.Helper()
	review := admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"},
		Request: &admissionv1.AdmissionRequest{
			UID: "direct", Namespace: r.name, Operation: admissionv1.Create,
			Kind: metav1.GroupVersionKind{Version: "v1", Kind: "Pod"}, Object: runtime.RawExtension{Raw: pod},
		},
	}
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	response, err := client.Post("https://"+r.address+"/mutate-workloads-authbridge", "application/json", bytes.NewReader(toJSON(r.t, review)))
	require.NoError(r.t, err)
	defer response.Body.Close()
	require.NoError(r.t, json.NewDecoder(response.Body).Decode(&review))
	return review.Response
}

func (r *release) metric(t require.TestingT, name string, labels ...string) float64 {
	value, err := r.server.Metric("kagenti_webhook_"+name, labels...)
	require.NoError(t, err)
	return value
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, time.Minute, 100*time.Millisecond)
}

func tempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(testenv.Path(path...))
	require.NoError(t, err)
	return string(content)
}

func toJSON[T any](t require.TestingT, value T) []byte {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return encoded
}

// podWith is a Pod named probe, from flow-style YAML. It has one container unless the spec names its own.
func podWith(labels, spec string) *corev1.Pod {
	if !strings.Contains(spec, "containers:") {
		spec = "containers: [{name: app, image: app}], " + spec
	}
	pod := new(corev1.Pod)
	if err := yaml.UnmarshalStrict([]byte("{apiVersion: v1, kind: Pod, metadata: {name: probe, labels: {"+labels+"}}, spec: {"+spec+"}}"), pod); err != nil {
		panic(err)
	}
	return pod
}

const agentLabel = "kagenti.io/type: agent"

func agentPod() *corev1.Pod { return podWith(agentLabel, "") }

var defaultSidecars = []string{"spiffe-helper", "proxy-init", "envoy-proxy"}

func initNames(pod *corev1.Pod) (names []string) {
	for _, c := range pod.Spec.InitContainers {
		names = append(names, c.Name)
	}
	return names
}

func envOf(pod *corev1.Pod, container, name string) string {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, variable := range c.Env {
			if c.Name == container && variable.Name == name {
				return variable.Value
			}
		}
	}
	return ""
}

func statusOf(t require.TestingT, pod *corev1.Pod) inject.Status {
	status, err := inject.ParseStatus(pod.Annotations[inject.StatusAnnotation])
	require.NoError(t, err)
	return status
}

// template is an agent's Pod template in flow style, labelled app=NAME.
func template(name, spec string) string {
	return `{metadata: {labels: {app: ` + name + `, kagenti.io/type: agent, kagenti.io/client-registration-inject: "true"}},
		spec: {containers: [{name: app, image: app}], ` + spec + `}}`
}

// appsWorkload is a Deployment, StatefulSet, DaemonSet or ReplicaSet whose Pods are labelled app=APP.
func appsWorkload(kind, name, app, podSpec string) string {
	return "---\n{apiVersion: apps/v1, kind: " + kind + ", metadata: {name: " + name + "}, spec: {selector: {matchLabels: {app: " + app + "}}, template: " + template(app, podSpec) + "}}\n"
}

func deployment(name, podSpec string) string { return appsWorkload("Deployment", name, name, podSpec) }

// agentRuntime gives its own name as the trace endpoint, so that a Pod shows which one it got.
func agentRuntime(name, apiVersion, kind, target string) string {
	return fmt.Sprintf("---\n{apiVersion: agent.kagenti.dev/v1alpha1, kind: AgentRuntime, metadata: {name: %s}, spec: {type: agent, "+
		"targetRef: {apiVersion: %s, kind: %s, name: %s}, trace: {endpoint: %[1]s, sampling: {rate: 1}}}}\n", name, apiVersion, kind, target)
}

// awaitRuntimes returns once the server has seen every AgentRuntime made so far: one watch brings them in order.
func (r *release) awaitRuntimes() {
	r.t.Helper()
	pod := agentPod()
	pod.Name = fmt.Sprint("marker-", releases.Add(1))
	marker := r.apply(agentRuntime(pod.Name, "v1", "Pod", pod.Name))[0]
	r.eventually(pod, func(t *assert.CollectT, admitted *corev1.Pod) {
		assert.Equal(t, pod.Name, statusOf(t, admitted).AgentRuntime)
	})
	require.NoError(r.t, r.Client.Delete(r.t.Context(), marker))
}
