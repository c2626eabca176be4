package podgen

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

const seeds uint64 = 50

func TestTheSeedDecidesTheOutput(t *testing.T) {
	generateAll := func(seed uint64) string {
		g := New(seed)
		pod := g.VariedPod()
		owners := g.AddOwners(pod)
		g.EditInjected(pod)
		encoded, err := json.Marshal([]any{
			pod, owners, g.AgentRuntimes(pod, owners), g.GitRepository(), g.Config(), g.VariedConfig(), g.VariedGates(),
		})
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
		{name: "AuthBridgeConfig", generate: Generator.AuthBridgeConfig},
		{name: "VariedConfig", generate: Generator.VariedConfig},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			for seed := range seeds {
				_, err := inject.ParseConfig([]byte(test.generate(New(seed))))
				require.NoError(t, err, "seed %d", seed)
			}
		})
	}
}

func TestGatesAreValid(t *testing.T) {
	for seed := range seeds {
		for _, gates := range []string{New(seed).Gates(), New(seed).VariedGates()} {
			_, err := inject.ParseGates([]byte(gates))
			require.NoError(t, err, "seed %d", seed)
		}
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

func TestEveryVariationChangesSomePod(t *testing.T) {
	for i, v := range slices.Concat(podVariations, injectedPodEdits) {
		changed := false
		for seed := uint64(0); seed < 10*seeds && !changed; seed++ {
			g := New(seed)
			pod := g.Pod()
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{Name: "envoy-proxy"})
			original := pod.DeepCopy()
			v.apply(g, pod)
			changed = !assert.ObjectsAreEqual(original, pod)
		}
		assert.True(t, changed, "variation %d", i)
	}
}

func TestAgentRuntimesTargetThePodOrItsOwners(t *testing.T) {
	var targetedKinds []string
	for seed := range 4 * seeds {
		g := New(seed)
		pod := g.Pod()
		owners := g.AddOwners(pod)

		chain := []string{"Pod/" + pod.Name}
		for _, owner := range pod.OwnerReferences {
			chain = append(chain, owner.Kind+"/"+owner.Name)
		}
		if owners.Top != nil {
			chain = append(chain, owners.Top.Kind+"/"+owners.Top.Name)
		}
		for _, runtime := range g.AgentRuntimes(pod, owners) {
			target := runtime.Spec.TargetRef
			assert.Contains(t, chain, target.Kind+"/"+target.Name, "seed %d", seed)
			targetedKinds = append(targetedKinds, target.Kind)
		}
	}
	assert.Subset(t, targetedKinds, []string{"Pod", "ReplicaSet", "Deployment", "Job", "CronJob", "StatefulSet"})
}
