package doctor

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func rossoctlDisabled(message string) []Expected {
	return []Expected{{
		Code:     codes.RossoctlDisabled,
		Severity: finding.Warning,
		Object:   Weather,
		Message:  message,
		Fix:      "set rossoctl.enabled to true",
	}}
}

func TestAdmissionUnderTheRossoctlNames(t *testing.T) {
	RunCases(t, checkNamed("agent-admission"),
		Case{Name: "on", Given: []Option{InstalledWithRossoctl(""), RossoctlNamespace, RossoctlAgent}},
		Case{
			Name:  "on, in a namespace with only Kagenti's label",
			Given: []Option{InstalledWithRossoctl(""), Namespace("team1", `kagenti-enabled: "true"`), RossoctlAgent},
			Want: []Expected{{
				Code:     codes.AgentExcluded,
				Severity: finding.Warning,
				Object:   Weather,
				Message:  "namespaceSelector rossoctl-enabled",
				Fix:      "rossoctl",
			}},
		},
		Case{
			Name:  "off",
			Given: []Option{Installed(KagentiSelector), RossoctlAgent, RossoctlRuntime},
			Want:  rossoctlDisabled("it is labelled rossoctl.io/type"),
		},
		Case{
			Name:  "off, with only an AgentRuntime",
			Given: []Option{Installed(KagentiSelector), ServingAgent("", ""), RossoctlRuntime},
			Want:  rossoctlDisabled("its AgentRuntime r is in API group agent.rossoctl.dev"),
		},
		Case{
			Name:       "off, and opted out",
			Given:      []Option{Installed(), ServingAgent("rossoctl.io/type: agent, rossoctl.io/inject: disabled", "")},
			NoEvidence: "no workload asks for sidecars",
		},
		Case{
			Name:  "off, and its AgentRuntimes are unread",
			Given: []Option{Installed(), Unread(cluster.SourceUnwatchedRuntimes)},
			Want:  []Expected{SkippedFor(cluster.SourceUnwatchedRuntimes)},
		},
	)
}

func TestRunningPodsUnderTheRossoctlNames(t *testing.T) {
	injectedPod := PodAdmittedUnder(RossoctlConfig + ", " + IssuerConfig)
	RunCases(t, checkNamed("existing-pods"),
		Case{Name: "on", Given: []Option{InstalledWithRossoctl(""), RossoctlNamespace, RossoctlAgent, injectedPod}},
		Case{
			Name:  "on, with a Pod from before",
			Given: []Option{InstalledWithRossoctl(""), RossoctlNamespace, RossoctlAgent, PodAdmittedUnder("")},
			Want: []Expected{{
				Code:     codes.PodsNotInjected,
				Severity: finding.Error,
				Object:   Weather,
				Message:  "the proxy is missing from 1 of its Pods",
				Fix:      "rollout restart",
			}},
		},
		Case{
			Name:  "off does not pass",
			Given: []Option{Installed(KagentiSelector), RossoctlAgent, PodAdmittedUnder("")},
			Want:  rossoctlDisabled("it is labelled rossoctl.io/type"),
		},
	)
}

func TestRuntimeTargetsUnderTheRossoctlNames(t *testing.T) {
	olderRuntime := AgentRuntime("r", 2020, TargetsWeather)
	RunCases(t, checkNamed("runtime-targets"),
		Case{Name: "off, only one is read", Given: []Option{KagentiAgent, olderRuntime, RossoctlRuntime}},
		Case{
			Name:  "on, one of each group",
			Given: []Option{Configured(RossoctlConfig), KagentiAgent, olderRuntime, RossoctlRuntime},
			Want: []Expected{{
				Code:     codes.DuplicateRuntime,
				Severity: finding.Warning,
				Object:   "AgentRuntime team1/r",
				Message:  "the older r of agent.kagenti.dev",
				Fix:      "kubectl -n team1 delete agentruntimes.agent.rossoctl.dev r",
			}},
		},
		Case{
			Name:  "a target that is not labelled yet",
			Given: []Option{Configured(RossoctlConfig), ServingAgent("", ""), RossoctlRuntime},
			Want: []Expected{{
				Code:     codes.TargetUnlabelled,
				Severity: finding.Warning,
				Object:   "AgentRuntime team1/r",
				Message:  "no rossoctl.io/type label",
				Fix:      "check that Rossoctl's operator runs",
			}},
		},
	)
}

func TestTheTwoWebhooksAreOneInjector(t *testing.T) {
	bothLabels := Namespace("team1", `kagenti-enabled: "true", rossoctl-enabled: "true"`)
	healthy := []Option{InstalledWithRossoctl(""), bothLabels}
	RunCases(t, checkNamed("overlap"), Case{Name: "they do not overlap", Given: healthy})
	RunCases(t, checkNamed("other-injectors"), Case{Name: "neither is another injector", Given: healthy})
	RunCases(t, checkNamed("timeouts"), Case{
		Name:  "a shared fault is one finding, with one command",
		Given: []Option{InstalledWithRossoctl("timeoutSeconds: 30,")},
		Want: []Expected{{
			Code:     codes.LongTimeout,
			Severity: finding.Warning,
			Object:   "MutatingWebhookConfiguration kagenti/inject.kagenti.io",
			Message:  "30",
			Fix:      `},{"name":"rossoctl.inject.kagenti.io","timeoutSeconds":`,
		}},
	})
}

func TestTheInstallUnderTheRossoctlNames(t *testing.T) {
	RunCases(t, checkNamed("registration"),
		Case{Name: "both webhooks", Given: []Option{InstalledWithRossoctl("")}},
		Case{
			Name:  "the second webhook is missing",
			Given: []Option{Installed(), Configured(RossoctlConfig)},
			Want: []Expected{{
				Code:     codes.WebhookMissing,
				Severity: finding.Error,
				Object:   OurRelease,
				Message:  "rossoctl.inject.kagenti.io is not registered",
				Fix:      finding.ReapplyChart,
			}},
		},
	)
	RunCases(t, checkNamed("crd"), Case{
		Name: "only Rossoctl's CRD",
		Given: []Option{Installed(), Edit(func(s *cluster.Snapshot) {
			crd := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: workloads.RossoctlNames.RuntimeResource()}}
			s.RuntimeCRDs = append(s.RuntimeCRDs, manifests.FromTyped(crd, webhooks.CRDKind.WithVersion("v1")))
		})},
	})
	RunCases(t, checkNamed("sidecar-needs"),
		Case{
			Name:       "off, its namespace label means nothing",
			Given:      []Option{Configured(ProxySidecarConfig), RossoctlNamespace, WithoutConfigMaps},
			NoEvidence: "no agent's sidecars",
		},
		Case{
			Name: "on, its namespace label means future agents",
			Given: []Option{
				InstalledWithRossoctl(""),
				Configured(RossoctlConfig, ProxySidecarConfig),
				RossoctlNamespace,
				WithoutConfigMaps,
			},
			Want: []Expected{{
				Code:     codes.ConfigMapMissing,
				Severity: finding.Warning,
				Object:   "ConfigMap team1/authbridge-config",
				Message:  "future agents",
				Fix:      "set defaults.auth.issuer",
			}},
		},
	)
}

func TestTheOperatorsInjector(t *testing.T) {
	kagentiOperator := Mutating("kagenti-operator", "name: inject.kagenti.io", KagentiSelector)
	rossoctlOperator := Mutating("platform", "name: inject.rossoctl.io", RossoctlSelector)
	aboutRossoctl := func(severity finding.Severity, fix string) []Expected {
		return []Expected{{
			Code:     codes.OtherInjector,
			Severity: severity,
			Object:   "MutatingWebhookConfiguration platform/inject.rossoctl.io",
			Message:  "Rossoctl's operator",
			Fix:      fix,
		}}
	}
	closeGates := Edit(func(s *cluster.Snapshot) { s.Webhooks[1].InjectionIsOff = true })

	RunCases(t, checkNamed("other-injectors"),
		Case{
			Name:  "Kagenti's",
			Given: []Option{Installed(KagentiSelector), kagentiOperator},
			Want: []Expected{{
				Code:     codes.OtherInjector,
				Severity: finding.Error,
				Object:   "MutatingWebhookConfiguration kagenti-operator/inject.kagenti.io",
				Message:  "Kagenti's operator also injects",
				Fix:      "kagenti-operator-chart.featureGates.envoyProxy=false",
			}},
		},
		Case{Name: "Kagenti's, turned off", Given: []Option{Installed(), kagentiOperator, closeGates}},
		Case{
			Name:  "Rossoctl's, with our rossoctl names on",
			Given: []Option{InstalledWithRossoctl(""), rossoctlOperator},
			Want:  aboutRossoctl(finding.Error, "but tools are not"),
		},
		Case{
			Name:  "Rossoctl's, with them off",
			Given: []Option{Installed(KagentiSelector), rossoctlOperator, RossoctlAgent},
			Want:  aboutRossoctl(finding.Info, "operator-chart.webhook.enable=false"),
		},
		Case{
			Name: "Rossoctl's, with them off and an agent that has both labels",
			Given: []Option{
				Installed(KagentiSelector),
				rossoctlOperator,
				ServingAgent("kagenti.io/type: agent, rossoctl.io/type: agent", ""),
			},
			Want: aboutRossoctl(finding.Error, "defaults.auth.operatorCredentials=true"),
		},
		Case{
			Name:  "Rossoctl's, before the install",
			Given: []Option{rossoctlOperator},
			Want:  aboutRossoctl(finding.Warning, "ENABLE_WEBHOOKS"),
		},
	)
	RunCases(t, checkNamed("overlap"), Case{
		Name:  "one that is turned off overlaps with nothing",
		Given: []Option{Installed(), kagentiOperator, closeGates},
	})
}

func checkNamed(name string) checks.Check {
	for _, group := range clusterChecks {
		if index := slices.IndexFunc(group.Checks, func(check checks.Check) bool { return check.Name == name }); index >= 0 {
			return group.Checks[index]
		}
	}
	panic("no check is named " + name)
}
