package doctor

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

func TestChecksHaveDistinctNames(t *testing.T) {
	names := sets.New[string]()
	for _, group := range clusterChecks {
		for _, check := range group.Checks {
			assert.False(t, names.Has(check.Name), check.Name)
			names.Insert(check.Name)
		}
	}
}

// A new check must say what it needs as evidence, or be added here.
func TestAnEmptyClusterPassesOnlyTheChecksThatItIsEvidenceFor(t *testing.T) {
	var passed []string
	for _, section := range checks.Run(agents.New(NewSnapshot(t), PluginVersion), WarnWithin, clusterChecks) {
		if section.Result() == finding.Passed {
			passed = append(passed, section.Name)
		}
	}
	assert.Equal(t, []string{"kubernetes-version", "other-injectors", "typos"}, passed)
}

func TestNoCheckPassesWithoutASourceThatItReads(t *testing.T) {
	for _, group := range clusterChecks {
		for _, check := range group.Checks {
			for _, source := range slices.Concat(check.Needs, check.AlsoReads) {
				t.Run(check.Name+" without "+string(source), func(t *testing.T) {
					s := NewSnapshot(t, Installed(), Server("kagenti", "Deployment", 2), KagentiAgent,
						Configured(PortCaptureConfig), OldCluster, Unread(source))

					sections := checks.Run(agents.New(s, PluginVersion), WarnWithin, []checks.Group{{Checks: []checks.Check{check}}})

					require.Len(t, sections, 1)
					assert.Contains(t, sections[0].Findings, finding.Unread(source, s.Unread[source]))
				})
			}
		}
	}
}
