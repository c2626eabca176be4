package validate

import "testing"

func TestAvailabilityProblems(t *testing.T) {
	t.Parallel()
	runFixCases(t, []fixCase{
		{
			name:     "no replicas",
			faulty:   "replicaCount: 0",
			fixed:    "{replicaCount: 0, webhook: {url: 'https://127.0.0.1:9443'}}",
			want:     "error no-replicas replicaCount",
			wantText: "no server would answer",
			fullRun:  true,
		},
		{
			name:     "one replica",
			faulty:   "replicaCount: 1",
			fixed:    "replicaCount: 2",
			want:     "warning single-replica replicaCount",
			wantText: "set replicaCount to 2 or more",
		},
		{
			name:     "fails open",
			faulty:   "webhook: {failurePolicy: Ignore}",
			fixed:    "webhook: {failurePolicy: Fail}",
			want:     "warning fails-open webhook.failurePolicy",
			wantText: "agents start without the proxy",
			fullRun:  true,
		},
		{
			name:     "fails open with a guard that only warns",
			faulty:   "{webhook: {failurePolicy: Ignore}, guard: {enabled: true, action: warn}}",
			fixed:    "{webhook: {failurePolicy: Ignore}, guard: {enabled: true}}",
			want:     "warning fails-open webhook.failurePolicy",
			wantText: "agents start without the proxy",
		},
		{
			name:     "minAvailable rounds up to every replica",
			faulty:   "podDisruptionBudget: {minAvailable: 51%}",
			fixed:    "{podDisruptionBudget: {minAvailable: 51%}, replicaCount: 3}",
			want:     "error budget-blocks-drains podDisruptionBudget.minAvailable",
			wantText: "with replicaCount 2 no server may ever be evicted",
		},
		{
			name:     "maxUnavailable is zero",
			faulty:   "podDisruptionBudget: {maxUnavailable: 0}",
			fixed:    "podDisruptionBudget: {maxUnavailable: 1%}",
			want:     "error budget-blocks-drains podDisruptionBudget.maxUnavailable",
			wantText: "node drains hang",
		},
	})
}
