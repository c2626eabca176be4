package agents

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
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
	undecodablePod := Edit(func(s *cluster.Snapshot) {
		pod := agents.New(s, "").ExamplePod(AgentNamespace)
		pod.ManagedFields = []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1("{")}}
		s.Pods = append(s.Pods, pod)
	})

	Table{
		Check:          admissionCheck,
		SkippedWithout: EveryAgentSource,
		Cases: []Case{
			{Name: "an agent that is injected", Given: []Option{Installed(), WeatherAgent}},
			{
				Name: "a warning that only its Pod got",
				Given: []Option{
					Installed(),
					WeatherAgent,
					weatherPod("p", "{}"),
					Edit(func(s *cluster.Snapshot) {
						s.Pods[0].Annotations[names.StatusAnnotation] = `{"version":1,"warnings":["tcp-probe","qos-lowered"]}`
					}),
				},
				Want: []Expected{{
					Code:     codes.QoSLowered,
					Severity: finding.Warning,
					Object:   Weather,
					Message:  "Pod p got this warning",
					Fix:      "look up the code",
				}},
			},
			{
				Name:       "an agent that opts out",
				Given:      []Option{Installed(), OptedOutAgent},
				NoEvidence: "no workload asks for sidecars",
			},
			{
				Name:       "a namespace with no agents yet",
				Given:      []Option{Installed(), FutureAgents},
				NoEvidence: "no workload asks for sidecars",
			},
			{
				Name: "a duplicate AgentRuntime is left to its own check",
				Given: []Option{
					Installed(),
					WeatherAgent,
					AgentRuntime("old", 2020, TargetsWeather),
					AgentRuntime("new", 2021, TargetsWeather),
				},
			},
			{
				Name:  "a namespace without the label that the webhook requires",
				Given: []Option{Installed(OptIn("namespaceSelector", "kagenti-enabled")), WeatherAgent},
				Want: []Expected{{
					Code:     codes.AgentExcluded,
					Severity: finding.Warning,
					Object:   Weather,
					Message:  "the webhook's namespaceSelector kagenti-enabled",
					Fix:      "widen the selectors",
				}},
			},
			{
				Name:  "a namespace without the label that the chart's selector requires",
				Given: []Option{Installed(chartSelector), WeatherAgent},
				Want: []Expected{{
					Code:     codes.AgentExcluded,
					Severity: finding.Warning,
					Object:   Weather,
					Message:  "its new Pods get no sidecars",
					Fix:      "kubectl label namespace team1 kagenti-enabled=true --overwrite",
				}},
			},
			{
				Name:  "a system namespace, before the install",
				Given: []Option{AgentDeployment(AgentSpec{Namespace: "kube-system"})},
				Want: []Expected{{
					Code:     codes.AgentExcluded,
					Severity: finding.Warning,
					Object:   "Deployment kube-system/weather",
					Message:  "the webhook's namespaceSelector",
					Fix:      "move it to a namespace",
				}},
			},
			{
				Name: "a refusal, which the controller's report only repeats",
				Given: []Option{
					Installed(),
					AgentDeployment(AgentSpec{PodSpec: "hostNetwork: true"}),
					Blocked(1, `admission webhook "inject.kagenti.io" denied the request: [host-network]`),
				},
				Want: []Expected{{
					Code:     "host-network",
					Severity: finding.Error,
					Object:   Weather,
					Message:  "its Pods are refused: the Pod uses hostNetwork",
					Fix:      "remove hostNetwork",
				}},
			},
			{
				Name:  "a warning from the engine",
				Given: []Option{Installed(), AgentDeployment(AgentSpec{Labels: `kagenti.io/client-registration-inject: "true"`})},
				Want: []Expected{{
					Code:     codes.SettingIgnored,
					Severity: finding.Warning,
					Object:   Weather,
					Message:  "client-registration-inject",
					Fix:      "remove it",
				}},
			},
			{
				Name:  "a rejection by something else",
				Given: []Option{Installed(), WeatherAgent, Blocked(1, "over quota")},
				Want: []Expected{{
					Code:     codes.PodsRejected,
					Severity: finding.Error,
					Object:   Weather,
					Message:  "the API server rejects its Pods: over quota",
					Fix:      "remove that cause",
				}},
			},
			{
				Name:       "the webhook is not registered",
				Given:      []Option{Installed(), WithoutWebhook, WeatherAgent},
				NoEvidence: "the webhook is not registered",
			},
			{
				Name:       "injection is off",
				Given:      []Option{Installed(), WeatherAgent, FeatureGates("globalEnabled: false")},
				NoEvidence: "no workload asks for sidecars",
			},
			{
				Name:       "another injector, before the install",
				Given:      []Option{Mutating("earlier", "name: inject.kagenti.io"), WeatherAgent},
				NoEvidence: "the chart is not installed",
			},
			{
				Name:  "agents before the install",
				Given: []Option{WeatherAgent},
				Want: []Expected{{
					Code:     codes.NoInjector,
					Severity: finding.Warning,
					Object:   Weather,
					Message:  "nothing injects the proxy",
					Fix:      "install the chart",
				}},
			},
			{
				Name:  "agents after an uninstall",
				Given: []Option{WeatherAgent, PodAdmittedUnder("")},
				Want: []Expected{{
					Code:     codes.NoInjector,
					Severity: finding.Error,
					Object:   Weather,
					Message:  "the chart that injected the existing Pods is gone",
					Fix:      "install the chart",
				}},
			},
			{
				Name:  "no dry runs",
				Given: []Option{Installed(), WeatherAgent, NoDryRuns},
				Want: []Expected{{
					Code:     codes.NotChecked,
					Severity: finding.Skipped,
					Object:   "canary",
					Message:  "no dry-run Pod was sent",
					Fix:      "leave out --no-canary",
				}},
			},
			{
				Name:  "a Pod that the engine cannot read",
				Given: []Option{undecodablePod},
				Want: []Expected{{
					Code:     codes.NotChecked,
					Severity: finding.Skipped,
					Object:   "an agent",
					Message:  "FieldsV1",
					Fix:      "report this as a bug",
				}},
			},
		},
	}.Run(t)
}
