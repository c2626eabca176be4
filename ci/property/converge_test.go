package property

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// The API server may call the webhook again with the Pod that it has just patched. Whatever the Pod and the
// configuration, that call must change nothing.
func TestSecondCallIsEmpty(t *testing.T) {
	t.Parallel()
	const (
		seeds           = 3000 / sampleDivisor
		seedsPerSubtest = 100
	)
	outcomes := newOutcomeCounter()
	outcomes.checkWhenDone(t, seeds, func(counts map[inject.Outcome]int) {
		assert.Greater(t, counts[inject.Injected], seeds/3)
		assert.Positive(t, counts[inject.Refused])
		assert.Positive(t, counts[inject.Skipped])
	})

	for first := uint64(0); first < seeds; first += seedsPerSubtest {
		last := first + seedsPerSubtest - 1
		t.Run(fmt.Sprintf("seeds %d to %d", first, last), func(t *testing.T) {
			t.Parallel()
			for seed := first; seed <= last; seed++ {
				outcome := requireSecondCallIsEmpty(t, seed)
				outcomes.add(outcome)
			}
		})
	}
}

// requireSecondCallIsEmpty checks one seed, and returns the outcome of the first call.
func requireSecondCallIsEmpty(t *testing.T, seed uint64) inject.Outcome {
	generator := podgen.New(seed)
	config := generator.Config()
	gates := generator.Gates()
	pod := encodePod(t, generator.Pod())
	injector := newInjector(t, config, gates)

	first := callEngine(t, injector, pod)
	if first.Patch == nil {
		return first.Outcome
	}

	patched := applyPatch(t, pod, first.Patch)
	second := callEngine(t, injector, patched)
	require.Equal(t, inject.Unchanged, second.Outcome, "seed %d: %s %v", seed, second.Patch, second.Reasons)
	require.Nil(t, second.Patch, "seed %d", seed)
	return first.Outcome
}
