package explain

import (
	"cmp"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

func TestRunExplainsExistingPods(t *testing.T) {
	const restart = "restart it: kubectl -n team1 rollout restart deployment/a"
	tests := []struct {
		name string
		// injectedUnder has the config.yaml of each Pod that was injected.
		injectedUnder []string
		hasPlainPod   bool
		podsAreUnread bool
		chartVersion  string
		wantStep      string
		wantFindings  []string
		wantFix       string
	}{
		{
			name:     "none",
			wantStep: "info existing Pods: none is labelled and running",
		},
		{
			name:          "up to date",
			injectedUnder: []string{"{}"},
			wantStep:      "pass existing Pods: 1 of 1 are up to date",
		},
		{
			name:          "outdated",
			injectedUnder: []string{"{}", "fsGroup: 7"},
			wantStep:      "stop existing Pods: 1 of 2 run an earlier configuration",
			wantFindings:  []string{"warning pods-outdated"},
			wantFix:       restart,
		},
		{
			name:          "not injected",
			injectedUnder: []string{"fsGroup: 7"},
			hasPlainPod:   true,
			wantStep:      "stop existing Pods: 1 of 2 were made without the proxy",
			wantFindings:  []string{"error pods-not-injected"},
			wantFix:       restart,
		},
		{
			name:          "injected by another version",
			injectedUnder: []string{"fsGroup: 7"},
			chartVersion:  "2.0.0",
			wantStep: "unknown existing Pods: " +
				"only the plugin of the chart's version, 2.0.0, can tell whether they are up to date",
		},
		{
			name:          "unread",
			podsAreUnread: true,
			wantStep:      "unknown existing Pods: they could not be read",
			wantFindings:  []string{"skipped not-checked"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s, workload := setup{}.snapshot(t)
			s.Install.Version = cmp.Or(test.chartVersion, pluginVersion)
			unrelated := addPod(s, workload, "unrelated")
			unrelated.OwnerReferences = nil
			for _, config := range test.injectedUnder {
				addInjectedPod(t, s, workload, config)
			}
			if test.hasPlainPod {
				addPod(s, workload, "plain")
			}
			if test.podsAreUnread {
				s.Unread[cluster.SourceAgents] = errors.New("forbidden")
			}

			explanation, err := Run(agents.New(s, pluginVersion), workload)
			require.NoError(t, err)

			assert.Contains(t, describeSteps(explanation), test.wantStep)
			require.Equal(t, test.wantFindings, describeFindings(explanation))
			if test.wantFix != "" {
				assert.Equal(t, test.wantFix, explanation.Findings[0].Fix)
			}
		})
	}
}

func TestAnOutdatedPodShowsItsOwnIssuer(t *testing.T) {
	s, workload := setup{}.snapshot(t)
	addInjectedPod(t, s, workload, "auth: {issuer: 'https://old.example'}")
	encoded, err := runtime.DefaultUnstructuredConverter.ToUnstructured(s.Pods[0])
	require.NoError(t, err)
	object := manifests.Object{Unstructured: &unstructured.Unstructured{Object: encoded}}
	object.SetAPIVersion("v1")
	object.SetKind("Pod")

	explanation, err := Run(agents.New(s, pluginVersion), workloads.From(object, &s.Problems))
	require.NoError(t, err)
	assert.Contains(t, explanation.Settings, inject.Setting{Name: "issuer", Value: "https://old.example", Source: "the Pod itself"})
}

func TestATokenIsNotCheckedAgainstAGuessedProxy(t *testing.T) {
	for _, source := range []cluster.Source{cluster.SourceAgents, cluster.SourceRuntimes} {
		s := agentstest.Cluster(t, "", agentstest.Agent{})
		s.Pods = nil
		assert.True(t, knowsTheProxies(agents.New(s, agentstest.Version).All()[0]))

		s.Unread = map[cluster.Source]error{source: errors.New("forbidden")}
		assert.False(t, knowsTheProxies(agents.New(s, agentstest.Version).All()[0]), source)
	}
}
