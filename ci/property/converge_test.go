// Package property holds the engine to its promises on generated Pods.
package property

import (
	"encoding/json"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

func newInjector(t *testing.T, configFile, gatesFile string) *inject.Injector {
	config, err := inject.ParseConfig([]byte(configFile))
	require.NoError(t, err)
	gates, err := inject.ParseGates([]byte(gatesFile))
	require.NoError(t, err)
	return inject.New(config, gates)
}

// admit returns the result and the Pod with the patch applied.
func admit(t *testing.T, injector *inject.Injector, encoded []byte) (inject.Result, []byte) {
	pod, err := inject.DecodePod(encoded)
	require.NoError(t, err)
	workload, err := pod.Workload(nil) // generated Pods have no owner
	require.NoError(t, err)
	result := injector.Inject(inject.Request{Pod: pod, Namespace: "team1", Workload: workload})
	if result.Patch != nil {
		patch, err := jsonpatch.DecodePatch(result.Patch)
		require.NoError(t, err)
		encoded, err = patch.Apply(encoded)
		require.NoError(t, err)
	}
	return result, encoded
}

func TestSecondCallIsEmpty(t *testing.T) {
	outcomes := map[inject.Outcome]int{}
	for seed := range uint64(3000) {
		g := podgen.New(seed)
		injector := newInjector(t, g.Config(), g.Gates())
		pod, err := json.Marshal(g.Pod())
		require.NoError(t, err)

		first, pod := admit(t, injector, pod)
		outcomes[first.Outcome]++
		if first.Patch != nil {
			second, _ := admit(t, injector, pod)
			require.Equal(t, inject.Unchanged, second.Outcome, "seed %d: %s %v", seed, second.Patch, second.Reasons)
			require.Nil(t, second.Patch, "seed %d", seed)
		}
	}
	assert.Greater(t, outcomes[inject.Injected], 1000)
	assert.Positive(t, outcomes[inject.Refused])
	assert.Positive(t, outcomes[inject.Skipped])
}
