package agents

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestRunningPods(t *testing.T) {
	current := "{}"
	earlier := IssuerConfig
	classic := Edit(func(s *cluster.Snapshot) { agentstest.MakeClassic(s.Pods[0]) })
	retired := func(fix string) Expected {
		return Expected{
			Code:     codes.PodsOutdated,
			Severity: finding.Warning,
			Object:   Weather,
			Message:  "1 of its 1 Pods run the retired sidecars of the classic profile: old",
			Fix:      fix,
		}
	}

	Table{
		Check:          runningPodsCheck,
		Base:           []Option{Installed(), WeatherAgent},
		SkippedWithout: EveryAgentSource,
		Cases: []Case{
			{Name: "the Pod is up to date", Given: []Option{weatherPod("p", current)}},
			{Name: "not installed", Given: []Option{NotInstalled}, Omitted: true},
			{
				Name:  "the webhook does not select the Pod",
				Given: []Option{Installed(OptIn("namespaceSelector", "other")), weatherPod("p", "")},
				Want: []Expected{{
					Code:     codes.AgentExcluded,
					Severity: finding.Warning,
					Object:   Weather,
					Message:  "its new Pods get no sidecars",
					Fix:      "widen the selectors",
				}},
			},
			{
				Name:  "a Pod has no sidecars",
				Given: []Option{weatherPod("good", current), weatherPod("bad", "")},
				Want: []Expected{{
					Code:     codes.PodsNotInjected,
					Severity: finding.Error,
					Object:   Weather,
					Message:  "the proxy is missing from 1 of its Pods: bad",
					Fix:      "kubectl -n team1 rollout restart deployment/weather",
				}},
			},
			{
				Name:  "a Pod has earlier sidecars",
				Given: []Option{weatherPod("good", current), weatherPod("old", earlier)},
				Want: []Expected{{
					Code:     codes.PodsOutdated,
					Severity: finding.Warning,
					Object:   Weather,
					Message:  "1 of its 2 Pods run an earlier configuration: old",
					Fix:      "kubectl -n team1 rollout restart deployment/weather",
				}},
			},
			{
				Name:  "a classic Pod",
				Given: []Option{weatherPod("old", ""), classic},
				Want:  []Expected{retired("kubectl -n team1 rollout restart deployment/weather")},
			},
			{
				Name:  "a classic Pod of an earlier release",
				Given: []Option{weatherPod("old", ""), classic, BeforeFallback},
				Want:  []Expected{retired("upgrade the release first")},
			},
			{
				Name:  "another version cannot tell what is outdated",
				Given: []Option{OlderChart, weatherPod("old", earlier)},
				Want: []Expected{{
					Code:     codes.NotChecked,
					Severity: finding.Skipped,
					Object:   OurRelease,
					Message:  "the chart is 0.9.0 and the plugin 1.0.0",
					Fix:      "use the plugin of the chart's version",
				}},
			},
		},
	}.Run(t)
}

// weatherPod adds a Pod of weatherAgent, as that injector admitted it. With no injector, it has no sidecars.
func weatherPod(name string, config string) Option {
	return func(f *Fixture) {
		Edit(func(s *cluster.Snapshot) {
			deployment := s.Workloads[0]
			replicaSet := &metav1.ObjectMeta{Name: "weather-1"}
			owner := metav1.NewControllerRef(replicaSet, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))
			ownerKey := workloads.Key{Namespace: AgentNamespace, Link: workloads.LinkTo(owner)}
			s.Owners[ownerKey] = deployment.Chain().Controller

			pod := deployment.Pod.DeepCopy()
			pod.Name = name
			pod.OwnerReferences = []metav1.OwnerReference{*owner}
			if config != "" {
				earlier := *s
				earlier.Config, earlier.Gates = ParseConfig(f.T, config, "{}")
				pod = Injected(f.T, &earlier, pod)
			}
			s.Pods = append(s.Pods, pod)
		})(f)
	}
}

func TestRunningPodsAcrossCaptures(t *testing.T) {
	configs := map[string]string{"iptables": IssuerConfig, "port": PortCaptureConfig}
	outdated := Expected{
		Code:     codes.PodsOutdated,
		Severity: finding.Warning,
		Object:   Weather,
		Message:  "1 of its 1 Pods",
		Fix:      "rollout restart",
	}

	var cases []Case
	for oldName, oldConfig := range configs {
		for newName, newConfig := range configs {
			c := Case{
				Name:  oldName + " under " + newName,
				Given: []Option{Installed(), Configured(newConfig), KagentiAgent, PodAdmittedUnder(oldConfig)},
			}
			if oldName != newName {
				c.Want = []Expected{outdated}
			}
			cases = append(cases, c)
		}
	}
	RunCases(t, runningPodsCheck, cases...)
}
