package checks

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

func TestAdmission(t *testing.T) {
	const (
		chartSelector = `namespaceSelector: ` +
			`{matchExpressions: [{key: kagenti-enabled, operator: In, values: ["true"]}]}`
	)
	undecodablePod := edit(func(s *cluster.Snapshot) {
		pod := agents.New(s, "").ExamplePod(agentNamespace)
		pod.ManagedFields = []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1("{")}}
		s.Pods = append(s.Pods, pod)
	})

	checkTable{
		check:          admissionCheck,
		skippedWithout: everyAgentSource,
		cases: []checkCase{
			{name: "an agent that is injected", given: []option{installed(), weatherAgent}},
			{
				name: "a warning that only its Pod got",
				given: []option{
					installed(),
					weatherAgent,
					weatherPod("p", "{}"),
					edit(func(s *cluster.Snapshot) {
						s.Pods[0].Annotations[names.StatusAnnotation] = `{"version":1,"warnings":["tcp-probe","qos-lowered"]}`
					}),
				},
				want: []expected{{
					code:     codes.QoSLowered,
					severity: finding.Warning,
					object:   weather,
					message:  "Pod p got this warning",
					fix:      "docs/reason-codes.md#qos-lowered",
				}},
			},
			{
				name:       "an agent that opts out",
				given:      []option{installed(), optedOutAgent},
				noEvidence: "no workload asks for sidecars",
			},
			{
				name:       "a namespace with no agents yet",
				given:      []option{installed(), futureAgents},
				noEvidence: "no workload asks for sidecars",
			},
			{
				name: "a duplicate AgentRuntime is left to its own check",
				given: []option{
					installed(),
					weatherAgent,
					agentRuntime("old", 2020, targetsWeather),
					agentRuntime("new", 2021, targetsWeather),
				},
			},
			{
				name:  "a namespace without the label that the webhook requires",
				given: []option{installed(optIn("namespaceSelector", "kagenti-enabled")), weatherAgent},
				want: []expected{{
					code:     codes.AgentExcluded,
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
					code:     codes.AgentExcluded,
					severity: finding.Warning,
					object:   weather,
					message:  "its new Pods get no sidecars",
					fix:      "kubectl label namespace team1 kagenti-enabled=true --overwrite",
				}},
			},
			{
				name:  "a system namespace, before the install",
				given: []option{agentDeployment(agentSpec{namespace: "kube-system"})},
				want: []expected{{
					code:     codes.AgentExcluded,
					severity: finding.Warning,
					object:   "Deployment kube-system/weather",
					message:  "the webhook's namespaceSelector",
					fix:      "move it to a namespace",
				}},
			},
			{
				name: "a refusal, which the controller's report only repeats",
				given: []option{
					installed(),
					agentDeployment(agentSpec{podSpec: "hostNetwork: true"}),
					blocked(1, `admission webhook "inject.kagenti.io" denied the request: [host-network]`),
				},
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
				given: []option{installed(), agentDeployment(agentSpec{labels: `kagenti.io/client-registration-inject: "true"`})},
				want: []expected{{
					code:     codes.SettingIgnored,
					severity: finding.Warning,
					object:   weather,
					message:  "client-registration-inject",
					fix:      "remove it",
				}},
			},
			{
				name:  "a rejection by something else",
				given: []option{installed(), weatherAgent, blocked(1, "over quota")},
				want: []expected{{
					code:     codes.PodsRejected,
					severity: finding.Error,
					object:   weather,
					message:  "the API server rejects its Pods: over quota",
					fix:      "remove that cause",
				}},
			},
			{
				name:       "the webhook is not registered",
				given:      []option{installed(), withoutWebhook, weatherAgent},
				noEvidence: "the webhook is not registered",
			},
			{
				name:       "injection is off",
				given:      []option{installed(), weatherAgent, featureGates("globalEnabled: false")},
				noEvidence: "no workload asks for sidecars",
			},
			{
				name:       "another injector, before the install",
				given:      []option{mutating("earlier", "name: inject.kagenti.io"), weatherAgent},
				noEvidence: "the chart is not installed",
			},
			{
				name:  "agents before the install",
				given: []option{weatherAgent},
				want: []expected{{
					code:     codes.NoInjector,
					severity: finding.Warning,
					object:   weather,
					message:  "nothing injects the proxy",
					fix:      "install the chart",
				}},
			},
			{
				name:  "agents after an uninstall",
				given: []option{weatherAgent, podAdmittedUnder("")},
				want: []expected{{
					code:     codes.NoInjector,
					severity: finding.Error,
					object:   weather,
					message:  "the chart that injected the existing Pods is gone",
					fix:      "install the chart",
				}},
			},
			{
				name:  "no dry runs",
				given: []option{installed(), weatherAgent, noDryRuns},
				want: []expected{{
					code:     codes.NotChecked,
					severity: finding.Skipped,
					object:   "canary",
					message:  "no dry-run Pod was sent",
					fix:      "leave out --no-canary",
				}},
			},
			{
				name:  "a Pod that the engine cannot read",
				given: []option{undecodablePod},
				want: []expected{{
					code:     codes.NotChecked,
					severity: finding.Skipped,
					object:   "an agent",
					message:  "FieldsV1",
					fix:      "report this as a bug",
				}},
			},
		},
	}.run(t)
}
