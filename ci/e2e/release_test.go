//go:build e2e

// Package e2e runs the chart as real Pods, on whichever cluster KUBECONFIG names.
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
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const (
	name      = "kagenti-webhook"
	namespace = "kagenti-webhook-system"
	servers   = "app.kubernetes.io/component=injector"
)

// release is the chart with two replicas, and a namespace for agents. Tests take turns.
type release struct {
	*testenv.Cluster
	t      *testing.T
	helm   testenv.Tool
	agents string
}

func image(name string) string { return os.Getenv("E2E_IMAGES") + "/" + name + ":test" }

func newRelease(t *testing.T, helm testenv.Tool) *release {
	t.Helper()
	require.NotEmpty(t, os.Getenv("KUBECONFIG"), "run this with: make e2e")
	cluster, err := testenv.Connect(os.Getenv("KUBECONFIG"), t.TempDir())
	require.NoError(t, err)
	require.NoError(t, cluster.InstallPlugin())
	r := &release{cluster, t, helm, fmt.Sprint("agents-", time.Now().UnixMilli())}
	require.Empty(t, r.sh("kubectl get mutatingwebhookconfiguration "+name+" --ignore-not-found"), "the drills would disturb this cluster's own install")
	require.NoError(t, r.CreateNamespace(t.Context(), r.agents, nil))
	r.sh("kubectl apply -n " + r.agents + " -f " + testenv.Path("docs", "examples", "agent-namespace.yaml"))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(r.try("kubectl get pods -A; kubectl get events -n " + r.agents + " | tail -15; kubectl logs -n " + namespace + " -l " + servers + " --prefix --tail=2000 | grep -v '\"admission\"' | tail -40").Stdout)
		}
		r.try("helm uninstall " + name + " -n " + namespace)
		r.sh("kubectl delete pods --all -n " + namespace + " --grace-period=1; kubectl delete namespace " + r.agents + " --wait=false")
	})
	return r
}

func install(t *testing.T, helm testenv.Tool, values string) *release {
	t.Helper()
	r := newRelease(t, helm)
	r.upgrade(values, "")
	pod, err := r.create(agent)
	require.NoError(t, err, "a Pod made the instant after helm install --wait")
	require.True(t, injected(pod))
	return r
}

func (r *release) valuesFlags(values string) string {
	images := fmt.Sprintf("{image: {repository: %s/kagenti-webhook, tag: test}, defaults: {images: {envoyProxy: %s, proxyInit: %s, spiffeHelper: %s, clientRegistration: %s, authbridge: %s}}}",
		os.Getenv("E2E_IMAGES"), image("envoy-proxy"), image("proxy-init"), image("spiffe-helper"), image("client-registration"), image("authbridge"))
	return " -n " + namespace + " -f " + r.file(images) + " -f " + r.file(values) + " "
}

func (r *release) upgrade(values, flags string) {
	r.t.Helper()
	r.sh("helm upgrade --install " + name + " " + testenv.Path("chart") + " --create-namespace --wait --timeout 3m" + r.valuesFlags(values) + flags)
}

func (r *release) file(content string) string {
	path := filepath.Join(r.t.TempDir(), "file")
	require.NoError(r.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (r *release) try(line string) testenv.Output {
	return testenv.Run(r.Shell(context.Background(), r.helm, line))
}

func (r *release) sh(line string) string {
	r.t.Helper()
	output := r.try(line)
	require.NoError(r.t, output.Err)
	return output.Stdout
}

func (r *release) eventually(check func(*assert.CollectT)) {
	r.t.Helper()
	require.EventuallyWithT(r.t, check, 4*time.Minute, 100*time.Millisecond)
}

// settled waits for two ready replicas and no other, and returns their names.
func (r *release) settled() (names []string) {
	r.t.Helper()
	r.eventually(func(t *assert.CollectT) {
		pods, err := r.CoreV1().Pods(namespace).List(r.t.Context(), metav1.ListOptions{LabelSelector: servers})
		require.NoError(t, err)
		require.Len(t, pods.Items, 2)
		names = nil
		for _, pod := range pods.Items {
			require.Nil(t, pod.DeletionTimestamp)
			require.True(t, len(pod.Status.ContainerStatuses) == 1 && pod.Status.ContainerStatuses[0].Ready)
			names = append(names, pod.Name)
		}
	})
	return names
}

func (r *release) caBundle(t require.TestingT) []byte {
	configuration, err := r.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(r.t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return configuration.Webhooks[0].ClientConfig.CABundle
}

// authorities returns the serial numbers in caBundle.
func (r *release) authorities(t require.TestingT) (serials []string) {
	certificates, err := cert.ParseCertsPEM(r.caBundle(t))
	require.NoError(t, err)
	for _, certificate := range certificates {
		serials = append(serials, certificate.SerialNumber.String())
	}
	return serials
}

// create makes a real Pod that no scheduler picks up, and deletes it again.
func (r *release) create(labels map[string]string) (*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	pods := r.CoreV1().Pods(r.agents)
	pod, err := pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "traffic-", Labels: labels},
		Spec:       corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "app", Image: image("app")}}},
	}, metav1.CreateOptions{})
	if err == nil {
		_ = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}) // what is left goes with the namespace
	}
	return pod, err
}

var agent = map[string]string{"kagenti.io/type": "agent"}

func injected(pod *corev1.Pod) bool {
	return len(pod.Spec.InitContainers) == 3 && strings.HasPrefix(pod.Spec.InitContainers[2].Name, "envoy")
}
