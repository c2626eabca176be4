package snapshot

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

func TestSendDryRunPod(t *testing.T) {
	objects := healthyInstall(
		namespace("a-restricted", "pod-security.kubernetes.io/enforce: restricted"),
		namespace("b-baseline", "pod-security.kubernetes.io/enforce: baseline"),
		namespace("c-unselected", "skip: me"),
		namespace("d", ""),
		namespace("e", ""),
		namespace("f", ""),
	)
	tests := []struct {
		name string
		// rejection is the API server's answer in every namespace, unless it is empty.
		rejection      string
		wantTried      []string
		wantCallFailed bool
	}{
		{name: "it is admitted", wantTried: []string{"d"}},
		{
			name:           "a webhook call fails",
			rejection:      `failed calling webhook "a"`,
			wantTried:      []string{"d"},
			wantCallFailed: true,
		},
		{
			name:           "admission times out",
			rejection:      "Timeout: request did not complete within requested timeout",
			wantTried:      []string{"d"},
			wantCallFailed: true,
		},
		{name: "four namespaces reject it", rejection: "no quota", wantTried: []string{"d", "e", "f", "b-baseline"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			tried := make(chan string, len(objects))
			createPod := func(w http.ResponseWriter, request *http.Request) {
				tried <- request.PathValue("namespace")
				assert.Equal(t, metav1.DryRunAll, request.FormValue("dryRun"))
				if test.rejection != "" {
					respondError(w, http.StatusBadRequest, test.rejection)
					return
				}
				var pod corev1.Pod
				assert.NoError(t, json.NewDecoder(request.Body).Decode(&pod))
				respond(w, http.StatusCreated, pod)
			}
			handlers := map[string]http.HandlerFunc{"POST /api/v1/namespaces/{namespace}/pods": createPod}
			reader := fakeCluster{objects: objects, handlers: handlers}.connect(t)
			require.NoError(t, reader.ReadInstall("", ""))
			reader.SendDryRuns()

			close(tried)
			var namespaces []string
			for name := range tried {
				namespaces = append(namespaces, name)
			}
			require.Equal(t, test.wantTried, namespaces)

			dryRun := reader.ExampleDryRun
			assert.Equal(t, namespaces[len(namespaces)-1], dryRun.Namespace)
			assert.Equal(t, inject.Injected, dryRun.Expected.Outcome)
			if test.rejection != "" {
				assert.Equal(t, test.wantCallFailed, dryRun.Rejection().IsCallFailure())
				require.EqualError(t, dryRun.Err, test.rejection)
				return
			}
			require.NoError(t, dryRun.Err)
			assert.Equal(t, map[string]string{"kagenti.io/type": "agent", "inject": "please"}, dryRun.Admitted.Labels)
		})
	}
}

func TestSendDryRunPodWithoutAnInstall(t *testing.T) {
	reader := fakeCluster{objects: []string{namespace("default", "")}}.connect(t)
	require.NoError(t, reader.ReadInstall("", ""))
	reader.SendDryRuns()
	assert.True(t, reader.DryRunsWanted)
	assert.Empty(t, reader.AllDryRuns())
}

func TestExamplePod(t *testing.T) {
	s := newSnapshot()
	s.Engine.Injector = injectorWith("{}", "{}")
	pod := s.ExamplePod("team1")

	assert.Equal(t, "team1", pod.Namespace)
	assert.Contains(t, s.Engine.Injector.Images(), pod.Spec.Containers[0].Image)
	restricted := map[string]string{workloads.EnforceLabel: "restricted"}
	assert.Empty(t, workloads.PodSecurityViolations(restricted, pod))
}

func TestEachAgentNamespaceGetsADryRunAndFewAreInFlight(t *testing.T) {
	const namespaces = 3 * maxConcurrentRequests
	objects := healthyInstall()
	for i := range namespaces {
		objects = append(objects, namespace(fmt.Sprintf("team%d", i), `kagenti-enabled: "true"`))
	}

	// No Pod is answered until the bound is reached, which shows that they are sent concurrently.
	var inFlight atomic.Int32
	full := make(chan struct{})
	open := sync.OnceFunc(func() { close(full) })
	createPod := func(w http.ResponseWriter, _ *http.Request) {
		count := inFlight.Add(1)
		assert.LessOrEqual(t, int(count), maxConcurrentRequests)
		if count == maxConcurrentRequests {
			open()
		}
		<-full
		inFlight.Add(-1)
		respond(w, http.StatusCreated, corev1.Pod{})
	}
	handlers := map[string]http.HandlerFunc{"POST /api/v1/namespaces/{namespace}/pods": createPod}
	reader := fakeCluster{objects: objects, handlers: handlers}.connect(t)
	require.NoError(t, reader.ReadInstall("", ""))

	reader.SendDryRuns()

	require.Len(t, reader.AgentDryRuns, namespaces)
	for _, dryRun := range reader.AgentDryRuns {
		assert.NoError(t, dryRun.Err)
	}
}

func TestADryRunPastTheDeadlineIsNotTried(t *testing.T) {
	dryRun := DryRun{Namespace: "team1"}

	new(Reader).send(&dryRun, time.Now().Add(-time.Second))

	assert.True(t, dryRun.WasNotTried())
}
