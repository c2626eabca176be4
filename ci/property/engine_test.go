// Package property checks the engine's guarantees on generated Pods.
package property

import (
	"encoding/json"
	"sync"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// parseCache parses each distinct file once. Thousands of seeds share a few dozen files, and parsing one
// costs more than an injection.
type parseCache[T any] struct {
	parse func([]byte) (T, error)

	mutex  sync.Mutex
	parsed map[string]T
}

func newParseCache[T any](parse func([]byte) (T, error)) *parseCache[T] {
	return &parseCache[T]{parse: parse, parsed: map[string]T{}}
}

func (c *parseCache[T]) get(t *testing.T, file string) T {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if value, ok := c.parsed[file]; ok {
		return value
	}
	value, err := c.parse([]byte(file))
	require.NoError(t, err)
	c.parsed[file] = value
	return value
}

var (
	parsedConfigs = newParseCache(config.Parse)
	parsedGates   = newParseCache(config.ParseGates)
)

// newInjector returns an engine that has seen no Pod yet.
func newInjector(t *testing.T, configFile, gatesFile string) *inject.Injector {
	return inject.New(parsedConfigs.get(t, configFile), parsedGates.get(t, gatesFile))
}

func encodePod(t *testing.T, pod *corev1.Pod) []byte {
	encoded, err := json.Marshal(pod)
	require.NoError(t, err)
	return encoded
}

// callEngine sends an encoded Pod through the engine, as the server does. The AgentRuntimes target that Pod.
func callEngine(t *testing.T, injector *inject.Injector, encodedPod []byte, runtimes ...podgen.AgentRuntime) inject.Result {
	pod, err := patch.DecodePod(encodedPod)
	require.NoError(t, err)

	var stored []*v1alpha1.AgentRuntime
	for _, runtime := range runtimes {
		read, err := v1alpha1.FromUnstructured(runtime.Object)
		require.NoError(t, err)
		stored = append(stored, read)
	}
	index := func(owner.Link) []*v1alpha1.AgentRuntime { return stored }
	return injector.Inject(inject.Request{Pod: pod, Namespace: "team1", Runtimes: index})
}

// applyPatch does the API server's part. A nil patch leaves the Pod as it is.
func applyPatch(t *testing.T, encodedPod, encodedPatch []byte) []byte {
	if encodedPatch == nil {
		return encodedPod
	}
	operations, err := jsonpatch.DecodePatch(encodedPatch)
	require.NoError(t, err)
	patched, err := operations.Apply(encodedPod)
	require.NoError(t, err)
	return patched
}

// admit returns the engine's result for a Pod, and a copy of the Pod with the patch applied.
func admit(t *testing.T, injector *inject.Injector, pod *corev1.Pod, runtimes ...podgen.AgentRuntime) (inject.Result, *corev1.Pod) {
	encoded := encodePod(t, pod)
	result := callEngine(t, injector, encoded, runtimes...)
	patched := applyPatch(t, encoded, result.Patch)

	admitted := &corev1.Pod{}
	require.NoError(t, json.Unmarshal(patched, admitted))
	return result, admitted
}

// outcomeCounter counts outcomes across parallel subtests. It shows that the generated Pods reach each path
// of the engine, without which a property could hold for lack of cases.
type outcomeCounter struct {
	mutex  sync.Mutex
	counts map[inject.Outcome]int
	total  int
}

func newOutcomeCounter() *outcomeCounter {
	return &outcomeCounter{counts: map[inject.Outcome]int{}}
}

func (c *outcomeCounter) add(outcome inject.Outcome) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.counts[outcome]++
	c.total++
}

// checkWhenDone calls check once all subtests of t have ended. It does not when fewer Pods than planned were
// counted, because a subtest failed or -run left some out.
func (c *outcomeCounter) checkWhenDone(t *testing.T, planned int, check func(counts map[inject.Outcome]int)) {
	t.Cleanup(func() {
		if c.total == planned {
			check(c.counts)
		}
	})
}
