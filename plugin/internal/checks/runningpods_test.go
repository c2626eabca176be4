package checks

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestRunningPods(t *testing.T) {
	current := "{}"
	earlier := issuerConfig
	classic := edit(func(s *cluster.Snapshot) { agentstest.MakeClassic(s.Pods[0]) })
	retired := func(fix string) expected {
		return expected{
			code:     codes.PodsOutdated,
			severity: finding.Warning,
			object:   weather,
			message:  "1 of its 1 Pods run the retired sidecars of the classic profile: old",
			fix:      fix,
		}
	}

	checkTable{
		check:          runningPodsCheck,
		base:           []option{installed(), weatherAgent},
		skippedWithout: everyAgentSource,
		cases: []checkCase{
			{name: "the Pod is up to date", given: []option{weatherPod("p", current)}},
			{name: "not installed", given: []option{notInstalled}, omitted: true},
			{
				name:  "the webhook does not select the Pod",
				given: []option{installed(optIn("namespaceSelector", "other")), weatherPod("p", "")},
				want: []expected{{
					code:     codes.AgentExcluded,
					severity: finding.Warning,
					object:   weather,
					message:  "its new Pods get no sidecars",
					fix:      "widen the selectors",
				}},
			},
			{
				name:  "a Pod has no sidecars",
				given: []option{weatherPod("good", current), weatherPod("bad", "")},
				want: []expected{{
					code:     codes.PodsNotInjected,
					severity: finding.Error,
					object:   weather,
					message:  "the proxy is missing from 1 of its Pods: bad",
					fix:      "kubectl -n team1 rollout restart deployment/weather",
				}},
			},
			{
				name:  "a Pod has earlier sidecars",
				given: []option{weatherPod("good", current), weatherPod("old", earlier)},
				want: []expected{{
					code:     codes.PodsOutdated,
					severity: finding.Warning,
					object:   weather,
					message:  "1 of its 2 Pods run an earlier configuration: old",
					fix:      "kubectl -n team1 rollout restart deployment/weather",
				}},
			},
			{
				name:  "a classic Pod",
				given: []option{weatherPod("old", ""), classic},
				want:  []expected{retired("kubectl -n team1 rollout restart deployment/weather")},
			},
			{
				name:  "a classic Pod of an earlier release",
				given: []option{weatherPod("old", ""), classic, beforeFallback},
				want:  []expected{retired("upgrade the release first")},
			},
			{
				name:  "another version cannot tell what is outdated",
				given: []option{olderChart, weatherPod("old", earlier)},
				want: []expected{{
					code:     codes.NotChecked,
					severity: finding.Skipped,
					object:   ourRelease,
					message:  "the chart is 0.9.0 and the plugin 1.0.0",
					fix:      "use the plugin of the chart's version",
				}},
			},
		},
	}.run(t)
}

// weatherPod adds a Pod of weatherAgent, as that injector admitted it. With no injector, it has no sidecars.
func weatherPod(name string, config string) option {
	return func(f *fixture) {
		edit(func(s *cluster.Snapshot) {
			deployment := s.Workloads[0]
			replicaSet := &metav1.ObjectMeta{Name: "weather-1"}
			owner := metav1.NewControllerRef(replicaSet, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))
			ownerKey := workloads.Key{Namespace: agentNamespace, Link: workloads.LinkTo(owner)}
			s.Owners[ownerKey] = deployment.Chain().Controller

			pod := deployment.Pod.DeepCopy()
			pod.Name = name
			pod.OwnerReferences = []metav1.OwnerReference{*owner}
			if config != "" {
				earlier := *s
				earlier.Config, earlier.Gates = parseConfig(f.t, config, "{}")
				pod = injected(f.t, &earlier, pod)
			}
			s.Pods = append(s.Pods, pod)
		})(f)
	}
}

func TestRunningPodsAcrossCaptures(t *testing.T) {
	configs := map[string]string{"iptables": issuerConfig, "port": portCaptureConfig}
	outdated := expected{
		code:     codes.PodsOutdated,
		severity: finding.Warning,
		object:   weather,
		message:  "1 of its 1 Pods",
		fix:      "rollout restart",
	}

	var cases []checkCase
	for oldName, oldConfig := range configs {
		for newName, newConfig := range configs {
			c := checkCase{
				name:  oldName + " under " + newName,
				given: []option{installed(), configured(newConfig), kagentiAgent, podAdmittedUnder(oldConfig)},
			}
			if oldName != newName {
				c.want = []expected{outdated}
			}
			cases = append(cases, c)
		}
	}
	runCases(t, runningPodsCheck, cases...)
}
