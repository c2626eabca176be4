package podgen

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
)

const seeds uint64 = 50

func TestTheSeedDecidesTheOutput(t *testing.T) {
	generateAll := func(seed uint64) string {
		g := New(seed)
		encoded, err := json.Marshal([]any{g.VariedPod(), g.Config(), g.Gates(), g.AgentRuntime("a", "a")})
		require.NoError(t, err)
		return string(encoded)
	}

	for seed := range seeds {
		first := generateAll(seed)
		assert.Equal(t, first, generateAll(seed))
		assert.NotEqual(t, first, generateAll(seed+1))
	}
}

func TestConfigsAreValid(t *testing.T) {
	tests := []struct {
		name     string
		generate func(Generator) string
	}{
		{name: "Config", generate: Generator.Config},
		{name: "RedirectConfig", generate: Generator.RedirectConfig},
		{name: "Defaults", generate: Generator.Defaults},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			for seed := range seeds {
				_, err := config.Parse([]byte(test.generate(New(seed))))
				require.NoError(t, err, "seed %d", seed)
			}
		})
	}
}

func TestGatesAreValid(t *testing.T) {
	for seed := range seeds {
		_, err := config.ParseGates([]byte(New(seed).Gates()))
		require.NoError(t, err, "seed %d", seed)
	}
}

func TestPodsKeepTheRulesOfTheAPIServer(t *testing.T) {
	for seed := range 10 * seeds {
		spec := New(seed).Pod().Spec
		require.NotEmpty(t, spec.Containers, "seed %d", seed)

		var volumes []string
		for _, volume := range spec.Volumes {
			volumes = append(volumes, volume.Name)
		}
		var names []string
		for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
			assert.NotContains(t, names, container.Name, "seed %d", seed)
			names = append(names, container.Name)
			for _, mount := range container.VolumeMounts {
				assert.Contains(t, volumes, mount.Name, "seed %d", seed)
			}
		}
		for _, container := range spec.InitContainers {
			assert.Nil(t, container.LivenessProbe, "seed %d", seed)
		}
	}
}

func TestVariedPodsHaveEveryCase(t *testing.T) {
	reached := Reached{}
	require.Equal(t, allCases, reached.Missing())
	for seed := range 10 * seeds {
		reached.Add(New(seed).VariedPod())
	}
	assert.Empty(t, reached.Missing())
	assert.Len(t, reached, len(allCases), "a case is counted and not listed")
}

func TestEveryVariationChangesSomePod(t *testing.T) {
	for i, v := range variations {
		changed := false
		for seed := uint64(0); seed < 10*seeds && !changed; seed++ {
			g := New(seed)
			pod := g.Pod()
			original := pod.DeepCopy()
			v.apply(g, pod)
			changed = !assert.ObjectsAreEqual(original, pod)
		}
		assert.True(t, changed, "variation %d", i)
	}
}
