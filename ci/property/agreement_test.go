package property

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// The engine decodes only part of a Pod, caches sidecars and writes a patch. It must still refuse the same Pods
// as referenceInject, which does none of that, and give the same result for the rest.
func TestTheEngineAgreesWithATypedReference(t *testing.T) {
	t.Parallel()
	const (
		seeds       = 30
		podsPerSeed = 60 / sampleDivisor
		pods        = seeds * podsPerSeed
	)
	outcomes := newOutcomeCounter()
	outcomes.checkWhenDone(t, pods, func(counts map[inject.Outcome]int) {
		assert.Greater(t, counts[inject.Injected], pods/3)
		assert.Greater(t, counts[inject.Refused], pods/9)
	})

	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			generator := podgen.New(seed)
			configFile := generator.RedirectConfig()
			gates := generator.Gates()
			healthPort := healthPorts[parsedConfigs.get(t, configFile).Profile]
			// One engine sees many Pods, so that a cache whose key lacks a setting would show.
			engine := newInjector(t, configFile, gates)

			for index := range podsPerSeed {
				pod := podForReference(generator, index)
				want, wantRefused := referenceInject(t, newInjector(t, configFile, gates), healthPort, pod)
				result, got := admit(t, engine, pod)

				require.Equal(t, wantRefused, result.Outcome == inject.Refused, "Pod %d: %v", index, result.Reasons)
				if result.Patch != nil {
					// The reference does not write the status annotation.
					want.Annotations[names.StatusAnnotation] = got.Annotations[names.StatusAnnotation]
				}
				requireSamePod(t, want, got, index)
				outcomes.add(result.Outcome)
			}
		})
	}
}

// podForReference generates a Pod without Pod-level resources, which the reference does not model.
func podForReference(generator podgen.Generator, index int) *corev1.Pod {
	pod := generator.Pod()
	pod.Name = fmt.Sprint("pod-", index%3)
	pod.Spec.Resources = nil
	return pod
}

// requireSamePod compares bytes first, since JSONEq is slow and is needed only to show a difference.
func requireSamePod(t *testing.T, want, got *corev1.Pod, index int) {
	wantJSON := encodePod(t, want)
	gotJSON := encodePod(t, got)
	if !bytes.Equal(wantJSON, gotJSON) {
		require.JSONEq(t, string(wantJSON), string(gotJSON), "Pod %d", index)
	}
}
