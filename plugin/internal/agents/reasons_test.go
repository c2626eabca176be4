package agents_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

type gradeCase struct {
	name   string
	config string
	agent  agentstest.Agent
	// change is what happens after its one Pod has started.
	change func(*testing.T, *cluster.Snapshot)
	// answer is that of each port to a request without a token. Without one, nothing is probed.
	answer func(*cluster.Probe)
	want   string
}

func configure(config, gates string) func(*testing.T, *cluster.Snapshot) {
	return func(t *testing.T, s *cluster.Snapshot) { agentstest.Configure(t, s, config, gates) }
}

func editPod(edit func(*corev1.Pod)) func(*testing.T, *cluster.Snapshot) {
	return func(_ *testing.T, s *cluster.Snapshot) { edit(s.Pods[0]) }
}

func setAuth(auth string) func(*testing.T, *cluster.Snapshot) {
	return func(t *testing.T, s *cluster.Snapshot) { agentstest.SetAuth(t, s, auth) }
}

func answersOn(port int32) func(*cluster.Probe) {
	return func(probe *cluster.Probe) {
		if probe.Port == port {
			probe.StatusCode = http.StatusOK
		}
	}
}

const upstreamFaults = "dotted-paths-open, keys-never-refreshed"

var gradeCases = []gradeCase{
	{name: "an agent", want: "full"},

	{name: "opted out", agent: agentstest.Agent{Labels: "kagenti.io/type: agent, kagenti.io/inject: disabled"}, want: "none: opted-out"},
	{name: "no label", agent: agentstest.Agent{Labels: "app: a"}, want: "none: not-an-agent"},
	{name: "only Rossoctl's label", agent: agentstest.Agent{Labels: "rossoctl.io/type: agent"}, want: "none: rossoctl-disabled"},
	{name: "a static Pod", agent: agentstest.Agent{Annotations: "kubernetes.io/config.mirror: a"}, want: "none: static-pod"},
	{
		name:  "the proxy is turned off",
		agent: agentstest.Agent{Labels: `kagenti.io/type: agent, kagenti.io/envoy-proxy-inject: "false"`},
		want:  "none: no-proxy",
	},
	{name: "a gate has closed since", change: configure("", "globalEnabled: false"), want: "none: injection-disabled"},
	{
		name:   "the gate for tools has closed since",
		agent:  agentstest.Agent{Labels: "kagenti.io/type: tool"},
		change: configure("", "injectTools: false"),
		want:   "none: tools-disabled",
	},
	{
		name:   "its namespace is excluded",
		change: func(_ *testing.T, s *cluster.Snapshot) { s.Namespaces["team1"] = labels.Set{"skip": "me"} },
		want:   "none: agent-excluded",
	},
	{
		name:   "the webhook is gone",
		change: func(_ *testing.T, s *cluster.Snapshot) { s.Install.Webhook, s.Webhooks = nil, nil },
		want:   "none: no-injector",
	},
	{
		name:   "it has no Pod, and can get none",
		agent:  agentstest.Agent{PodSpec: "hostNetwork: true"},
		change: func(_ *testing.T, s *cluster.Snapshot) { s.Pods = nil },
		want:   "none: pods-rejected",
	},
	{
		name: "one of two replicas has no proxy",
		change: func(_ *testing.T, s *cluster.Snapshot) {
			s.Pods = append(s.Pods, s.Pods[0].DeepCopy())
			s.Pods[1].Spec.InitContainers = nil
		},
		want: "none: pods-not-injected",
	},
	{
		name:   "a container of the app has the proxy's name",
		change: editPod(func(pod *corev1.Pod) { sidecar.ExposureOf(pod).Proxy.Env = nil }),
		want:   "none: pods-not-injected",
	},
	{
		name:   "its redirect runs another command",
		change: editPod(func(pod *corev1.Pod) { pod.Spec.InitContainers[0].Command = []string{"true"} }),
		want:   "none: pods-not-injected",
	},
	{
		name:   "someone has emptied the proxy's file",
		config: proxySidecar,
		change: editPod(func(pod *corev1.Pod) { pod.Annotations[names.ProxyConfigAnnotation] = "{}" }),
		want:   "none: pods-not-injected, pod-edited, " + upstreamFaults,
	},
	{name: "a probe reaches the app", answer: answersOn(8000), want: "none: answers-without-token"},

	{
		name:   "someone has given the proxy another issuer",
		config: proxySidecar + ", " + withIssuer,
		change: editPod(func(pod *corev1.Pod) {
			pod.Annotations[names.ProxyConfigAnnotation] = strings.ReplaceAll(pod.Annotations[names.ProxyConfigAnnotation], "issuer.example", "x")
		}),
		want: "unknown: pod-edited, " + upstreamFaults,
	},
	{
		name:   "someone has changed the proxy's image",
		change: editPod(func(pod *corev1.Pod) { sidecar.ExposureOf(pod).Proxy.Image = "socat:other" }),
		want:   "unknown: pod-edited",
	},
	{name: "the classic sidecars", change: editPod(agentstest.MakeClassic), want: "unknown: retired-sidecars"},
	{name: "its auth has become invalid", change: setAuth("inbound: {allow: [{}]}"), want: "unknown: auth-unusable"},
	{
		name:   "it has no Pod, and the configuration is unknown",
		change: func(_ *testing.T, s *cluster.Snapshot) { s.Pods, s.Config, s.ConfigIsUnknown = nil, nil, true },
		want:   "unknown: not-checked",
	},

	{name: "an excluded port", config: "proxy: {inboundPortsExclude: [9000]}", want: "partial: port-excluded (9000)"},
	{name: "an open path", config: "auth: {openPaths: [/mcp]}", want: "partial: paths-open (/mcp)"},
	{name: "every path", config: "auth: {openPaths: ['/**']}", want: "partial: bypass-all"},
	{name: "upstream's proxy", config: proxySidecar, want: "partial: " + upstreamFaults},
	{name: "the audience of the values", config: "auth: {audience: all}", want: "partial: audience-shared (all)"},
	{name: "rules have come since", change: setAuth("inbound: {allow: [{serviceAccounts: [team1/a]}]}"), want: "partial: rules-outdated"},
	{
		name:   "a mesh came after the last call",
		change: func(t *testing.T, s *cluster.Snapshot) { agentstest.AddMeshLate(t, s.Pods[0], "linkerd-native") },
		want:   "partial: mesh-unchecked (Linkerd)",
	},
	{
		name:   "port capture with a second port",
		config: "proxy: {capture: port}",
		agent:  agentstest.Agent{Ports: "{containerPort: 8000}, {name: metrics, containerPort: 9000}"},
		want:   "partial: port-unprotected (9000), port-capture-unproved",
	},
	{name: "further audiences in the values", config: "auth: {audiences: [all]}", want: "partial: audience-shared (all)"},
	{name: "a probe reaches the moved port", config: "proxy: {capture: port}", answer: answersOn(15125), want: "partial: moved-port-open"},
}

func TestEachGradeAndReason(t *testing.T) {
	for _, test := range gradeCases {
		t.Run(test.name, func(t *testing.T) {
			s := agentstest.Cluster(t, test.config, test.agent)
			if test.change != nil {
				test.change(t, s)
			}
			a := onlyAgent(t, s)
			if test.answer != nil {
				require.NoError(t, a.Fleet().Verify([]*agents.Agent{a}, agentstest.Prober(t, test.answer, nil)))
			}
			assert.Equal(t, test.want, a.Protection.String())
			assert.Equal(t, strings.Contains(test.want, string(codes.PodEdited)), a.EditFindings().Has(finding.Error))
		})
	}
}

// These reasons lower no grade. They only say that a change lets more callers in.
var reviewCases = []struct{ name, before, after, want string }{
	{name: "no change"},
	{name: "a narrower rule", after: "auth: {allow: [{serviceAccounts: [team1/a]}]}"},
	{name: "a wider rule", after: "auth: {allow: [{serviceAccounts: [team2/*]}]}", want: "rules-loosened"},
	{name: "a client ID", before: withIssuer, after: strings.Replace(withIssuer, "{", "{operatorCredentials: true, ", 1), want: "audience-added"},
	{name: "another issuer", before: withIssuer, after: "auth: {issuer: 'https://other.example'}", want: "issuer-changed"},
	{name: "from the cluster to an issuer", after: withIssuer, want: "issuer-changed"},
	{name: "other keys", before: withIssuer, after: strings.Replace(withIssuer, "{", "{jwksURL: 'https://k.example', ", 1), want: "issuer-changed"},
	{name: "to builtin with the same issuer", before: proxySidecar + ", " + withIssuer, after: withIssuer},
	{
		name:   "to builtin with other keys",
		before: proxySidecar + ", " + withIssuer,
		after:  strings.Replace(withIssuer, "{", "{jwksURL: 'https://k.example', ", 1),
		want:   "issuer-changed",
	},
	{name: "to builtin and the cluster", before: proxySidecar, want: "issuer-changed"},
	{name: "a path for metrics", after: "auth: {openPaths: [/metrics]}", want: "path-opened"},
	{name: "a path within an open one", before: "auth: {openPaths: [/a/**]}", after: "auth: {openPaths: [/a/b]}"},
	{name: "fewer paths", after: "auth: {openPaths: [/healthz]}"},
	{name: "CORS preflights", after: "auth: {corsPreflight: true}", want: "path-opened"},
	{name: "no client certificate", before: proxySidecar + ", auth: {mtls: strict}", after: withSPIRE, want: "mtls-weakened"},
}

func TestEachChangeThatLetsMoreCallersIn(t *testing.T) {
	for _, test := range reviewCases {
		t.Run(test.name, func(t *testing.T) {
			before := onlyAgent(t, agentstest.Cluster(t, test.before, agentstest.Agent{PodSpec: "serviceAccountName: a"}))
			after := onlyAgent(t, agentstest.Cluster(t, test.after, agentstest.Agent{PodSpec: "serviceAccountName: a"}))
			require.NotNil(t, after.Next.Access)

			got := after.ToReview(before)

			assert.Equal(t, "["+test.want+"]", fmt.Sprint(got.Codes()))
			assert.Equal(t, agents.Full, got.Grade())
		})
	}
}

func TestTheTablesHaveEveryReasonOfTheRegistry(t *testing.T) {
	// TestWhatProbesProve has the one reason that is no part of Agent.Protection.
	tested := []string{string(codes.NotProved)}
	for _, test := range gradeCases {
		tested = append(tested, strings.FieldsFunc(test.want, func(r rune) bool { return r == ' ' || r == ',' })...)
	}
	for _, test := range reviewCases {
		tested = append(tested, test.want)
	}
	for _, entry := range codes.All() {
		if entry.Protection.Grade != "" {
			assert.Contains(t, tested, string(entry.Code))
		}
	}
}

func runtimeOf(workload, auth string) string {
	return fmt.Sprintf(`{apiVersion: agent.kagenti.dev/v1alpha1, kind: AgentRuntime, metadata: {name: %[1]s},
		spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, auth: {%[2]s}}}`, workload, auth)
}

func TestAFurtherAudienceLowersTheGradeOnceItIsShared(t *testing.T) {
	for other, want := range map[string]string{"playground": "partial: audience-shared (playground)", "another": "full"} {
		s := agentstest.Running(t, "", agentstest.Agent{}.Manifest(),
			runtimeOf("weather", "inbound: {audiences: [playground]}"), runtimeOf("news", "inbound: {audiences: ["+other+"]}"))
		assert.Equal(t, want, onlyAgent(t, s).Protection.String())
	}
}

func TestAnotherIssuerInTheNamespacesConfigMap(t *testing.T) {
	trusting := func(issuer string) *agents.Agent {
		s := agentstest.Cluster(t, proxySidecar, agentstest.Agent{})
		s.ConfigMaps = map[types.NamespacedName]map[string]string{{Namespace: "team1", Name: "authbridge-config"}: {"ISSUER": issuer}}
		return onlyAgent(t, s)
	}

	assert.Empty(t, trusting("https://a.example").ToReview(trusting("https://a.example")))
	unread := onlyAgent(t, agentstest.Cluster(t, proxySidecar, agentstest.Agent{}))
	assert.NotEmpty(t, trusting("https://a.example").ToReview(unread), "a new ConfigMap may replace one in the cluster")
	assert.Equal(t, "issuer-changed (ISSUER=https://b.example)", trusting("https://b.example").ToReview(trusting("https://a.example")).Reasons())
}
