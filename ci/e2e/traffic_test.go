//go:build e2e

package e2e

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

const (
	// podInterval is how often each of the traffic's goroutines creates a Pod.
	podInterval = 100 * time.Millisecond
	// steadyInjections is how many agent Pods must be injected, with none refused, to show that the webhook works.
	steadyInjections = 20
)

var (
	agentLabels     = map[string]string{"kagenti.io/type": "agent"}
	declaredAppPort = corev1.ContainerPort{ContainerPort: appPort}
)

// admitPod creates a real Pod that no scheduler picks up, deletes it again, and returns it as it was admitted.
func (r *release) admitPod(labels map[string]string) (*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	app := corev1.Container{Name: "app", Image: testImage("app"), Ports: []corev1.ContainerPort{declaredAppPort}}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "traffic-", Labels: labels, OwnerReferences: r.podOwners},
		Spec: corev1.PodSpec{
			SchedulerName: "none",
			Containers:    []corev1.Container{app},
		},
	}
	pods := r.CoreV1().Pods(r.agentNamespace)
	admitted, err := pods.Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	_ = pods.Delete(ctx, admitted.Name, metav1.DeleteOptions{}) // A Pod that is left goes with the namespace.
	return admitted, nil
}

// isInjected reports whether the Pod has the redirect and the proxy, and the proxy has a valid configuration.
func isInjected(pod *corev1.Pod) bool {
	sidecars := pod.Spec.InitContainers
	if len(sidecars) != 2 || sidecars[0].Name != "proxy-init" || sidecars[1].Name != "authbridge-proxy" {
		return false
	}
	return slices.ContainsFunc(sidecars[1].Env, func(variable corev1.EnvVar) bool {
		_, err := proxyconfig.Decode(variable.Value)
		return variable.Name == proxyconfig.Variable && err == nil
	})
}

// podCounts are the outcomes of the Pods that one drill created.
type podCounts struct {
	agentsInjected   int
	agentsFailed     int
	agentsUninjected int
	// othersFailed counts the Pods that are not agents.
	othersFailed    int
	firstAgentError error
}

// traffic creates Pods in the background, and counts what becomes of them.
type traffic struct {
	release  *release
	cancel   context.CancelFunc
	creators sync.WaitGroup

	// mutex guards the fields below.
	mutex  sync.Mutex
	counts podCounts
	// injectedSinceFailure is reset by each agent Pod that fails, and by awaitSteady.
	injectedSinceFailure int
}

// startTraffic creates two agent Pods for each other Pod, until stop is called.
func (r *release) startTraffic() *traffic {
	ctx, cancel := context.WithCancel(context.Background())
	tr := &traffic{release: r, cancel: cancel}
	for _, createPod := range []func(){tr.createAgentPod, tr.createAgentPod, tr.createOtherPod} {
		tr.creators.Go(func() {
			repeat(ctx, createPod)
		})
	}
	return tr
}

// repeat calls a function at once, and then every podInterval until the context ends.
func repeat(ctx context.Context, step func()) {
	ticker := time.NewTicker(podInterval)
	defer ticker.Stop()
	for {
		step()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (tr *traffic) createAgentPod() {
	pod, err := tr.release.admitPod(agentLabels)

	tr.mutex.Lock()
	defer tr.mutex.Unlock()
	switch {
	case err != nil:
		tr.counts.agentsFailed++
		tr.injectedSinceFailure = 0
		if tr.counts.firstAgentError == nil {
			tr.counts.firstAgentError = err
		}
	case isInjected(pod):
		tr.counts.agentsInjected++
		tr.injectedSinceFailure++
	default:
		tr.counts.agentsUninjected++
	}
}

func (tr *traffic) createOtherPod() {
	_, err := tr.release.admitPod(nil)

	tr.mutex.Lock()
	defer tr.mutex.Unlock()
	if err != nil {
		tr.counts.othersFailed++
	}
}

// awaitSteady waits for a series of injected Pods that begins after this call.
func (tr *traffic) awaitSteady() {
	tr.mutex.Lock()
	tr.injectedSinceFailure = 0
	tr.mutex.Unlock()

	tr.release.eventually(func(t *assert.CollectT) {
		tr.mutex.Lock()
		defer tr.mutex.Unlock()
		assert.GreaterOrEqual(t, tr.injectedSinceFailure, steadyInjections, tr.counts.firstAgentError)
	})
}

// stop waits for the requests in flight, and returns the final counts. It may be called twice.
func (tr *traffic) stop() podCounts {
	tr.cancel()
	tr.creators.Wait()
	return tr.counts
}
