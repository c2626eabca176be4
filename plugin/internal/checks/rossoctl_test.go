package checks

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func rossoctlDisabled(message string) []expected {
	return []expected{{
		code:     codes.RossoctlDisabled,
		severity: finding.Warning,
		object:   weather,
		message:  message,
		fix:      "set rossoctl.enabled to true",
	}}
}

func TestAdmissionUnderTheRossoctlNames(t *testing.T) {
	runCases(t, admissionCheck,
		checkCase{name: "on", given: []option{installedWithRossoctl(""), rossoctlNamespace, rossoctlAgent}},
		checkCase{
			name:  "on, in a namespace with only Kagenti's label",
			given: []option{installedWithRossoctl(""), namespace("team1", `kagenti-enabled: "true"`), rossoctlAgent},
			want: []expected{{
				code:     codes.AgentExcluded,
				severity: finding.Warning,
				object:   weather,
				message:  "namespaceSelector rossoctl-enabled",
				fix:      "rossoctl",
			}},
		},
		checkCase{
			name:  "off",
			given: []option{installed(kagentiSelector), rossoctlAgent, rossoctlRuntime},
			want:  rossoctlDisabled("it is labelled rossoctl.io/type"),
		},
		checkCase{
			name:  "off, with only an AgentRuntime",
			given: []option{installed(kagentiSelector), servingAgent("", ""), rossoctlRuntime},
			want:  rossoctlDisabled("its AgentRuntime r is in API group agent.rossoctl.dev"),
		},
		checkCase{
			name:       "off, and opted out",
			given:      []option{installed(), servingAgent("rossoctl.io/type: agent, rossoctl.io/inject: disabled", "")},
			noEvidence: "no workload asks for sidecars",
		},
		checkCase{
			name:  "off, and its AgentRuntimes are unread",
			given: []option{installed(), unread(cluster.SourceUnwatchedRuntimes)},
			want:  []expected{skippedFor(cluster.SourceUnwatchedRuntimes)},
		},
	)
}

func TestRunningPodsUnderTheRossoctlNames(t *testing.T) {
	injectedPod := podAdmittedUnder(rossoctlConfig + ", " + issuerConfig)
	runCases(t, runningPodsCheck,
		checkCase{name: "on", given: []option{installedWithRossoctl(""), rossoctlNamespace, rossoctlAgent, injectedPod}},
		checkCase{
			name:  "on, with a Pod from before",
			given: []option{installedWithRossoctl(""), rossoctlNamespace, rossoctlAgent, podAdmittedUnder("")},
			want: []expected{{
				code:     codes.PodsNotInjected,
				severity: finding.Error,
				object:   weather,
				message:  "the proxy is missing from 1 of its Pods",
				fix:      "rollout restart",
			}},
		},
		checkCase{
			name:  "off does not pass",
			given: []option{installed(kagentiSelector), rossoctlAgent, podAdmittedUnder("")},
			want:  rossoctlDisabled("it is labelled rossoctl.io/type"),
		},
	)
}

func TestRuntimeTargetsUnderTheRossoctlNames(t *testing.T) {
	olderRuntime := agentRuntime("r", 2020, targetsWeather)
	runCases(t, runtimeTargetsCheck,
		checkCase{name: "off, only one is read", given: []option{kagentiAgent, olderRuntime, rossoctlRuntime}},
		checkCase{
			name:  "on, one of each group",
			given: []option{configured(rossoctlConfig), kagentiAgent, olderRuntime, rossoctlRuntime},
			want: []expected{{
				code:     codes.DuplicateRuntime,
				severity: finding.Warning,
				object:   "AgentRuntime team1/r",
				message:  "the older r of agent.kagenti.dev",
				fix:      "kubectl -n team1 delete agentruntimes.agent.rossoctl.dev r",
			}},
		},
		checkCase{
			name:  "a target that is not labelled yet",
			given: []option{configured(rossoctlConfig), servingAgent("", ""), rossoctlRuntime},
			want: []expected{{
				code:     codes.TargetUnlabelled,
				severity: finding.Warning,
				object:   "AgentRuntime team1/r",
				message:  "no rossoctl.io/type label",
				fix:      "check that Rossoctl's operator runs",
			}},
		},
	)
}

func TestTheTwoWebhooksAreOneInjector(t *testing.T) {
	bothLabels := namespace("team1", `kagenti-enabled: "true", rossoctl-enabled: "true"`)
	healthy := []option{installedWithRossoctl(""), bothLabels}
	runCases(t, overlapCheck, checkCase{name: "they do not overlap", given: healthy})
	runCases(t, otherInjectorsCheck, checkCase{name: "neither is another injector", given: healthy})
	runCases(t, timeoutCheck, checkCase{
		name:  "a shared fault is one finding, with one command",
		given: []option{installedWithRossoctl("timeoutSeconds: 30,")},
		want: []expected{{
			code:     codes.LongTimeout,
			severity: finding.Warning,
			object:   "MutatingWebhookConfiguration kagenti/inject.kagenti.io",
			message:  "30",
			fix:      `},{"name":"rossoctl.inject.kagenti.io","timeoutSeconds":`,
		}},
	})
}

func TestTheInstallUnderTheRossoctlNames(t *testing.T) {
	runCases(t, registrationCheck,
		checkCase{name: "both webhooks", given: []option{installedWithRossoctl("")}},
		checkCase{
			name:  "the second webhook is missing",
			given: []option{installed(), configured(rossoctlConfig)},
			want: []expected{{
				code:     codes.WebhookMissing,
				severity: finding.Error,
				object:   ourRelease,
				message:  "rossoctl.inject.kagenti.io is not registered",
				fix:      finding.ReapplyChart,
			}},
		},
	)
	runCases(t, crdCheck, checkCase{
		name: "only Rossoctl's CRD",
		given: []option{installed(), edit(func(s *cluster.Snapshot) {
			crd := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: workloads.RossoctlNames.RuntimeResource()}}
			s.RuntimeCRDs = append(s.RuntimeCRDs, manifests.FromTyped(crd, webhooks.CRDKind.WithVersion("v1")))
		})},
	})
	runCases(t, sidecarNeedsCheck,
		checkCase{
			name:       "off, its namespace label means nothing",
			given:      []option{configured(proxySidecarConfig), rossoctlNamespace, withoutConfigMaps},
			noEvidence: "no agent's sidecars",
		},
		checkCase{
			name: "on, its namespace label means future agents",
			given: []option{
				installedWithRossoctl(""),
				configured(rossoctlConfig, proxySidecarConfig),
				rossoctlNamespace,
				withoutConfigMaps,
			},
			want: []expected{{
				code:     codes.ConfigMapMissing,
				severity: finding.Warning,
				object:   "ConfigMap team1/authbridge-config",
				message:  "future agents",
				fix:      "set defaults.auth.issuer",
			}},
		},
	)
}

func TestTheOperatorsInjector(t *testing.T) {
	kagentiOperator := mutating("kagenti-operator", "name: inject.kagenti.io", kagentiSelector)
	rossoctlOperator := mutating("platform", "name: inject.rossoctl.io", rossoctlSelector)
	aboutRossoctl := func(severity finding.Severity, fix string) []expected {
		return []expected{{
			code:     codes.OtherInjector,
			severity: severity,
			object:   "MutatingWebhookConfiguration platform/inject.rossoctl.io",
			message:  "Rossoctl's operator",
			fix:      fix,
		}}
	}
	closeGates := edit(func(s *cluster.Snapshot) { s.Webhooks[1].InjectionIsOff = true })

	runCases(t, otherInjectorsCheck,
		checkCase{
			name:  "Kagenti's",
			given: []option{installed(kagentiSelector), kagentiOperator},
			want: []expected{{
				code:     codes.OtherInjector,
				severity: finding.Error,
				object:   "MutatingWebhookConfiguration kagenti-operator/inject.kagenti.io",
				message:  "Kagenti's operator also injects",
				fix:      "kagenti-operator-chart.featureGates.envoyProxy=false",
			}},
		},
		checkCase{name: "Kagenti's, turned off", given: []option{installed(), kagentiOperator, closeGates}},
		checkCase{
			name:  "Rossoctl's, with our rossoctl names on",
			given: []option{installedWithRossoctl(""), rossoctlOperator},
			want:  aboutRossoctl(finding.Error, "but tools are not"),
		},
		checkCase{
			name:  "Rossoctl's, with them off",
			given: []option{installed(kagentiSelector), rossoctlOperator, rossoctlAgent},
			want:  aboutRossoctl(finding.Info, "operator-chart.webhook.enable=false"),
		},
		checkCase{
			name: "Rossoctl's, with them off and an agent that has both labels",
			given: []option{
				installed(kagentiSelector),
				rossoctlOperator,
				servingAgent("kagenti.io/type: agent, rossoctl.io/type: agent", ""),
			},
			want: aboutRossoctl(finding.Error, "defaults.auth.operatorCredentials=true"),
		},
		checkCase{
			name:  "Rossoctl's, before the install",
			given: []option{rossoctlOperator},
			want:  aboutRossoctl(finding.Warning, "ENABLE_WEBHOOKS"),
		},
	)
	runCases(t, overlapCheck, checkCase{
		name:  "one that is turned off overlaps with nothing",
		given: []option{installed(), kagentiOperator, closeGates},
	})
}
