package checks

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

func TestAdmission(t *testing.T) {
	const (
		replicaFailure = `conditions: [{type: ReplicaFailure, status: "True", message: over quota}]`
		chartSelector  = `namespaceSelector: ` +
			`{matchExpressions: [{key: kagenti-enabled, operator: In, values: ["true"]}]}`
	)
	undecodablePod := edit(func(s *snapshot.Snapshot) {
		pod := s.ExamplePod(agentNamespace)
		pod.ManagedFields = []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1("{")}}
		s.Pods = append(s.Pods, pod)
	})

	checkTable{
		check:          admissionCheck,
		skippedWithout: everyAgentSource,
		cases: []checkCase{
			{name: "an agent that is injected", given: []option{installed(), weatherAgent}},
			{name: "an agent that opts out", given: []option{installed(), optedOutAgent}},
			{name: "a namespace with no agents yet", given: []option{installed(), futureAgents}},
			{
				name: "a duplicate AgentRuntime is left to its own check",
				given: []option{
					weatherAgent,
					agentRuntime("old", 2020, targetsWeather),
					agentRuntime("new", 2021, targetsWeather),
				},
			},
			{
				name:  "a namespace without the label that the webhook requires",
				given: []option{installed(optIn("namespaceSelector", "kagenti-enabled")), weatherAgent},
				want: []expected{{
					code:     finding.AgentExcluded,
					severity: finding.Warning,
					object:   weather,
					message:  "the webhook's namespaceSelector kagenti-enabled",
					fix:      "widen the selectors",
				}},
			},
			{
				name:  "a namespace without the label that the chart's selector requires",
				given: []option{installed(chartSelector), weatherAgent},
				want: []expected{{
					code:     finding.AgentExcluded,
					severity: finding.Warning,
					object:   weather,
					message:  "will run without",
					fix:      "kubectl label namespace team1 kagenti-enabled=true --overwrite",
				}},
			},
			{
				name:  "a system namespace, before the install",
				given: []option{agentDeployment(agentSpec{namespace: "kube-system"})},
				want: []expected{{
					code:     finding.AgentExcluded,
					severity: finding.Warning,
					object:   "Deployment kube-system/weather",
					message:  "the webhook's namespaceSelector",
					fix:      "move it to a namespace",
				}},
			},
			{
				name:  "a refusal, which the controller's report only repeats",
				given: []option{agentDeployment(agentSpec{podSpec: "hostNetwork: true", status: replicaFailure})},
				want: []expected{{
					code:     "host-network",
					severity: finding.Error,
					object:   weather,
					message:  "its Pods are refused: the Pod uses hostNetwork",
					fix:      "remove hostNetwork",
				}},
			},
			{
				name:  "a warning from the engine",
				given: []option{agentDeployment(agentSpec{labels: "app: weather"})},
				want: []expected{{
					code:     "no-credentials",
					severity: finding.Warning,
					object:   weather,
					message:  "the proxy has no client credentials",
					fix:      "let kagenti-operator register",
				}},
			},
			{
				name:  "a rejection by something else",
				given: []option{agentDeployment(agentSpec{status: replicaFailure})},
				want: []expected{{
					code:     finding.PodsRejected,
					severity: finding.Error,
					object:   weather,
					message:  "its last Pod could not be created: over quota",
					fix:      "remove that cause",
				}},
			},
			{
				name:  "a Pod that the engine cannot read",
				given: []option{undecodablePod},
				want: []expected{{
					code:     finding.NotChecked,
					severity: finding.Skipped,
					object:   "an agent",
					message:  "FieldsV1",
					fix:      "report this as a bug",
				}},
			},
		},
	}.run(t)
}
