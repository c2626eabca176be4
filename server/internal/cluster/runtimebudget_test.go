package cluster

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics/metricstest"
)

// fill reserves AgentRuntimes with an endpoint of that size until one does not fit, and returns how many did.
func fill(b *budget, namespace string, endpointSize int) int {
	agentRuntime := &v1alpha1.AgentRuntime{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
	agentRuntime.Spec.Trace.Endpoint = strings.Repeat("x", endpointSize)
	for count := 0; ; count++ {
		agentRuntime.Name = strconv.Itoa(count)
		if !b.reserve(agentRuntime) {
			return count
		}
	}
}

func TestBudgetLimits(t *testing.T) {
	t.Run("a namespace holds thousands of small AgentRuntimes", func(t *testing.T) {
		assert.InDelta(t, 16000, fill(newBudget(), "team1", 0), 100)
	})
	t.Run("large tenants leave room for small ones", func(t *testing.T) {
		b := newBudget()
		for tenant := range 10 {
			fill(b, strconv.Itoa(tenant), 100<<10)
		}
		assert.LessOrEqual(t, b.total, totalLimit-reservedBytes)
		assert.GreaterOrEqual(t, fill(b, "small", 0), 60)
	})
	t.Run("small tenants cannot exceed the total", func(t *testing.T) {
		b := newBudget()
		for tenant := range 1000 {
			fill(b, strconv.Itoa(tenant), 60<<10)
		}
		assert.InDelta(t, totalLimit-smallNamespaceLimit/2, b.total, smallNamespaceLimit/2)
	})
	t.Run("an update replaces the earlier size, and a deletion frees it", func(t *testing.T) {
		b := newBudget()
		agentRuntime := &v1alpha1.AgentRuntime{}
		require.True(t, b.reserve(agentRuntime))
		require.True(t, b.reserve(agentRuntime))
		assert.Equal(t, objectOverhead, b.total)

		b.release(agentRuntime)
		assert.Zero(t, b.total)
		assert.Empty(t, b.namespaces)
	})
}

func TestANamespaceOverTheLimitIsReportedUntilItShrinks(t *testing.T) {
	huge := newAgentRuntime("team1", "huge", weather)
	endpoint := strings.Repeat("x", namespaceLimit)
	require.NoError(t, unstructured.SetNestedField(huge.Object, endpoint, "spec", "trace", "endpoint"))
	overLimit := metricstest.Series{
		Name:   "kagenti_webhook_namespaces_over_agent_runtime_limit",
		Labels: map[string]string{"resource": "agentruntimes.agent.kagenti.dev"},
	}

	tests := []struct {
		name       string
		startFirst bool
	}{
		{name: "from a list", startFirst: false},
		{name: "from a watch", startFirst: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := newClient(newAgentRuntime("team1", "huge", weather), newAgentRuntime("team2", "b", weather))
				resource := client.Resource(v1alpha1.AgentRuntimes).Namespace("team1")
				index := NewAgentRuntimes(clientsFor(client), AgentRuntimeOptions{})
				if test.startFirst {
					startAgentRuntimes(t, index)
				}
				_, err := resource.Update(t.Context(), huge, metav1.UpdateOptions{})
				require.NoError(t, err)
				if !test.startFirst {
					startAgentRuntimes(t, index)
				}
				synctest.Wait()

				assert.Empty(t, namesTargeting(index, "team1", weather))
				require.ErrorContains(t, index.CheckLimits("team1"), "16 MiB for a namespace")
				require.NoError(t, index.CheckLimits("team2"))
				assert.InDelta(t, 1, overLimit.Value(t), 0)

				_, err = resource.Update(t.Context(), newAgentRuntime("team1", "huge", weather), metav1.UpdateOptions{})
				require.NoError(t, err)
				<-time.After(overLimitRetryInterval) // Time is simulated.
				synctest.Wait()

				assert.Equal(t, []string{"huge"}, namesTargeting(index, "team1", weather))
				require.NoError(t, index.CheckLimits("team1"))
				assert.Zero(t, overLimit.Value(t))
			})
		})
	}
}
