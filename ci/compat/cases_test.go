//go:build compat

package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/compat/internal/driver/protocol"
	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
)

const (
	generatedConfigs = 120
	podsPerConfig    = 20
)

// casePair is one case as each engine gets it. The two differ only where each tree's chart rendered the configuration.
type casePair struct {
	released protocol.Case
	current  protocol.Case
}

type casePairs []casePair

func (pairs casePairs) forReleased() []protocol.Case {
	var cases []protocol.Case
	for _, pair := range pairs {
		cases = append(cases, pair.released)
	}
	return cases
}

func (pairs casePairs) forCurrent() []protocol.Case {
	var cases []protocol.Case
	for _, pair := range pairs {
		cases = append(cases, pair.current)
	}
	return cases
}

// engineFiles is the text of config.yaml and feature-gates.yaml.
type engineFiles struct {
	config string
	gates  string
}

func newCasePair(testCase protocol.Case, released, current engineFiles) casePair {
	pair := casePair{released: testCase, current: testCase}
	pair.released.Config = released.config
	pair.released.Gates = released.gates
	pair.current.Config = current.config
	pair.current.Gates = current.gates
	return pair
}

func encode(t *testing.T, value any) json.RawMessage {
	t.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return encoded
}

// generatePodCase returns a case with everything but a configuration.
func generatePodCase(t *testing.T, generator podgen.Generator, name string) protocol.Case {
	t.Helper()
	pod := generator.VariedPod()
	owners := generator.AddOwners(pod)
	testCase := protocol.Case{
		Name:          name,
		Namespace:     podgen.Pick(generator, "team1", "team1", "team2"),
		Pod:           encode(t, pod),
		Owner:         protocol.Owner{Found: owners.Found, Controller: owners.Top},
		Account:       podgen.Pick(generator, protocol.AccountReady, protocol.AccountTaken, protocol.AccountAbsent),
		GitRepository: encode(t, generator.GitRepository()),
	}
	if generator.OneIn(50) {
		testCase.Owner.Error = "the API server is unavailable"
	}
	for _, runtime := range generator.AgentRuntimes(pod, owners) {
		testCase.AgentRuntimes = append(testCase.AgentRuntimes, encode(t, runtime))
	}
	return testCase
}

// generatedCases sends generated Pods through generated configurations.
func generatedCases(t *testing.T) casePairs {
	t.Helper()
	var pairs casePairs
	for seed := range uint64(generatedConfigs) {
		generator := podgen.New(seed)
		files := engineFiles{config: generator.VariedConfig(), gates: generator.VariedGates()}
		for i := range podsPerConfig {
			testCase := generatePodCase(t, generator, fmt.Sprintf("seed %d, Pod %d", seed, i))
			pairs = append(pairs, newCasePair(testCase, files, files))
		}
	}
	return pairs
}

// configCases holds configuration files that are invalid or unusual, to compare the problems that they draw.
func configCases(t *testing.T) casePairs {
	t.Helper()
	text, err := os.ReadFile("testdata/configs.txt")
	require.NoError(t, err)

	var pairs casePairs
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		content := strings.ReplaceAll(line, `\n`, "\n")
		files := engineFiles{config: content, gates: "{}"}
		if gates, ok := strings.CutPrefix(content, "gates:"); ok {
			files = engineFiles{config: "{}", gates: gates}
		}
		testCase := protocol.Case{Name: "configs.txt: " + strings.TrimSpace(line)}
		pairs = append(pairs, newCasePair(testCase, files, files))
	}
	return pairs
}

// resubmittedCases sends the Pods that the released engine injected to both engines, as a restore from
// a backup would. Most are edited first, and some meet the configuration of another case.
func resubmittedCases(t *testing.T, pairs casePairs, releasedResults []protocol.Result) casePairs {
	t.Helper()
	var injected casePairs
	for i, pair := range pairs {
		if pod, ok := releasedResults[i][protocol.FieldFinalPod]; ok {
			pair.released.Pod = pod
			injected = append(injected, pair)
		}
	}

	generator := podgen.New(0)
	var resubmitted casePairs
	for _, pair := range injected {
		var pod corev1.Pod
		require.NoError(t, json.Unmarshal(pair.released.Pod, &pod))
		generator.EditInjected(&pod)

		testCase := pair.released
		testCase.Name += ", injected by the released engine"
		testCase.Pod = encode(t, &pod)
		testCase.GitRepository = nil

		configured := pair
		if generator.OneIn(3) {
			configured = podgen.Pick(generator, injected...)
		}
		released := engineFiles{config: configured.released.Config, gates: configured.released.Gates}
		current := engineFiles{config: configured.current.Config, gates: configured.current.Gates}
		resubmitted = append(resubmitted, newCasePair(testCase, released, current))
	}
	return resubmitted
}
