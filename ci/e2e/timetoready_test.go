//go:build e2e

package e2e

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const (
	readyRounds = 10
	// relistPeriod is how often the kubelet looks for containers that have started or ended.
	relistPeriod = time.Second
)

// BenchmarkTimeToReady reports the median time from a Pod's creation until it is ready, with and without the proxy.
// The Pods take turns, and only one of them exists at a time.
func BenchmarkTimeToReady(b *testing.B) {
	r := newRelease(b, testenv.Helm4, defaultName)
	r.install("")
	n := r.agents()
	pods := []metav1.ObjectMeta{
		{Name: "plain"},
		{Name: "iptables", Labels: agentLabels},
		{Name: "port", Labels: agentLabels, Annotations: map[string]string{"kagenti.io/capture": "port"}},
		{Name: "ordinary", Labels: agentLabels, Annotations: map[string]string{"kagenti.io/native-sidecars": "false"}},
	}
	probe := &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromInt32(appPort)}},
		PeriodSeconds: 1,
	}

	for name, readiness := range map[string]*corev1.Probe{"no-probe": nil, "readiness-probe": probe} {
		b.Run(name, func(b *testing.B) {
			times := map[string][]time.Duration{}
			for b.Loop() {
				for round := range time.Duration(readyRounds) {
					for _, metadata := range pods {
						// The last Pod went at a relist, so this spreads the rounds evenly over the kubelet's period.
						time.Sleep(relistPeriod * round / readyRounds)
						times[metadata.Name] = append(times[metadata.Name], n.timeToReady(b, metadata, readiness))
					}
				}
			}
			b.ReportMetric(0, "ns/op")
			for _, pod := range pods {
				b.Log(pod.Name, times[pod.Name])
				b.ReportMetric(float64(median(times[pod.Name]).Milliseconds()), pod.Name+"-ms")
			}
		})
	}
}

// timeToReady includes the admission. It uses a watch, because the times in a Pod's status are whole seconds.
func (n *namespace) timeToReady(b *testing.B, metadata metav1.ObjectMeta, readiness *corev1.Probe) time.Duration {
	ctx, cancel := context.WithTimeout(b.Context(), podStartTimeout)
	defer cancel()
	pods := n.cluster.CoreV1().Pods(n.name)
	app := corev1.Container{
		Name:           "app",
		Image:          testImage("app"),
		Args:           []string{"agent"},
		Ports:          []corev1.ContainerPort{declaredAppPort},
		ReadinessProbe: readiness,
	}
	pod := &corev1.Pod{ObjectMeta: metadata, Spec: corev1.PodSpec{Containers: []corev1.Container{app}}}

	started := time.Now()
	pod, err := pods.Create(ctx, pod, metav1.CreateOptions{})
	require.NoError(b, err)
	watcher, err := pods.Watch(ctx, metav1.SingleObject(pod.ObjectMeta))
	require.NoError(b, err)
	_, err = watchtools.UntilWithoutRetry(ctx, watcher, func(event watch.Event) (bool, error) {
		pod, ok := event.Object.(*corev1.Pod)
		return ok && isReady(pod), nil
	})
	require.NoError(b, err)
	elapsed := time.Since(started).Round(time.Millisecond)

	require.NoError(b, n.kubectl("delete", "pod", pod.Name).Err)
	return elapsed
}

func median(times []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
