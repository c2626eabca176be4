package status

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

func statusOf(s *cluster.Snapshot) *Status {
	return probed(s, nil)
}

func probed(s *cluster.Snapshot, prober *agents.Prober) *Status {
	fleet := agents.New(s, agentstest.Version)
	status, _ := New(fleet, fleet.All(), prober) // Only a real prober fails.
	return status
}

func threeAgents(t *testing.T) *cluster.Snapshot {
	t.Helper()
	s := agentstest.Cluster(t, "images: {proxy: 'proxy:1'}",
		agentstest.Agent{Name: "a"},
		agentstest.Agent{Name: "b", Annotations: "kagenti.io/inbound-bypass-paths: /"},
		agentstest.Agent{Name: "tool", Labels: "kagenti.io/type: tool"},
	)
	agentstest.Configure(t, s, "images: {proxy: 'proxy:2'}", "injectTools: false")
	s.Pods[2] = agentstest.NewPod(t, s, s.Workloads[2])
	return s
}

func TestWriteText(t *testing.T) {
	var text strings.Builder
	require.NoError(t, statusOf(threeAgents(t)).WriteText(report.NewPrinter(&text, report.Terminal{})))
	assert.Contains(t, text.String(), `
NAMESPACE  WORKLOAD         PROFILE  PROXY  UP-TO-DATE  PROTECTION  SERVING  REASON
team1      deployment/a     builtin  1      0/1         full        unknown  -
team1      deployment/b     builtin  1      0/1         partial     unknown  bypass-all
team1      deployment/tool  -        -      1/1         none        unknown  tools-disabled

3 workloads. Protection: 1 full, 1 partial, 1 none. Outdated Pods: 2 of 3.

Who may call through the proxy
  team1/a
    allow: any ServiceAccount of its namespace
    open paths: /healthz, /readyz, /livez, /.well-known/**
  team1/b
    allow: any ServiceAccount of its namespace
    open paths: /healthz, /readyz, /livez, /.well-known/**, /

Pending changes. helm kagenti restart applies them.
  authbridge-proxy image: proxy:1 -> proxy:2, 2 workloads
  proxy-init image: proxy:1 -> proxy:2, 2 workloads

Reasons
  tools-disabled: tools get no sidecars
`)
}

func TestTheTableIsGroupedInANarrowTerminal(t *testing.T) {
	var text strings.Builder
	require.NoError(t, statusOf(threeAgents(t)).WriteText(report.NewPrinter(&text, report.Terminal{Width: 80})))
	assert.Contains(t, text.String(), `
  WORKLOAD         UP-TO-DATE  PROTECTION  SERVING  REASON
Namespace team1, profile builtin, proxy 1
  deployment/a     0/1         full        unknown  -
  deployment/b     0/1         partial     unknown  bypass-all
Namespace team1, no proxy
  deployment/tool  1/1         none        unknown  tools-disabled
`)
}

func TestJSON(t *testing.T) {
	encoded, err := json.Marshal(statusOf(threeAgents(t)).Workloads[1])
	require.NoError(t, err)
	assert.JSONEq(t, `{"namespace": "team1", "kind": "Deployment", "name": "b", "type": "agent", "profile": "builtin",
		"proxyImage": "proxy:1", "protection": "partial", "reasons": ["bypass-all"], "proved": false,
		"serving": "unknown", "servingReasons": [],
		"access": [{"allow": null, "trustsCluster": true, "audiences": ["team1/b"], "acceptsClientID": false,
		"openPaths": ["/healthz", "/readyz", "/livez", "/.well-known/**", "/"]}],
		"pods": 1, "outdated": 1, "changes": [{"name": "authbridge-proxy image", "old": "proxy:1", "new": "proxy:2"},
		{"name": "proxy-init image", "old": "proxy:1", "new": "proxy:2"}]}`,
		string(encoded))
}

func TestAValueStaysTextInMarkdown(t *testing.T) {
	s := agentstest.Cluster(t, "addons: [{name: a, selector: {}, env: [{name: A, value: old}]}]", agentstest.Agent{})
	agentstest.Configure(t, s, "addons: [{name: a, selector: {}, env: [{name: A, value: '@all | <b>'}]}]", "")
	var page strings.Builder
	require.NoError(t, statusOf(s).WriteMarkdown(&page))
	assert.Contains(t, page.String(), "| `app env A` | `old` | `@all \\| <b>` | 1 |\n")
}

func TestAnotherVersionDoesNotCountOutdatedPods(t *testing.T) {
	s := threeAgents(t)
	s.Install.Version = "0.9.0"
	status := statusOf(s)
	assert.Nil(t, status.Workloads[0].Outdated)
	assert.Empty(t, status.Workloads[0].Changes)
	require.Len(t, status.Findings, 1)
	assert.Equal(t, codes.NotChecked, status.Findings[0].Code)
}

func TestRequire(t *testing.T) {
	for required, want := range map[agents.Grade][]string{
		agents.Partial: {"Deployment team1/tool"},
		agents.Full:    {"Deployment team1/b", "Deployment team1/tool"},
	} {
		status := statusOf(threeAgents(t))

		status.Require(required)

		require.Len(t, status.Findings, 1)
		assert.Equal(t, finding.Error, status.Findings[0].Severity)
		assert.Equal(t, want[0], status.Findings[0].Object, "a tool counts even while the gate is off")
		assert.Contains(t, status.Findings[0].Message, report.Count(len(want), "workload"))
	}
}

func TestVersionOf(t *testing.T) {
	digest := "sha256:" + strings.Repeat("0123456789abcdef", 4)
	assert.Equal(t, "v1", versionOf("registry.example:5000/a:v1@"+digest))
	assert.Equal(t, "sha256:0123456789ab", versionOf("registry.example:5000/a@"+digest))
	assert.Equal(t, "latest", versionOf("registry.example:5000/a"))
}

// answer has the built-in proxy's challenge, which only counts with a 401.
func answer(code int) cluster.Probe {
	return cluster.Probe{StatusCode: code, Challenge: `Bearer realm="kagenti"`}
}

func fillIn(probe *cluster.Probe, result cluster.Probe) {
	result.Pod = probe.Pod
	result.Port = probe.Port
	*probe = result
}

func TestProbe(t *testing.T) {
	failure := func(message string) cluster.Probe {
		return cluster.Probe{Err: apierrors.NewServiceUnavailable(message)}
	}
	refused := failure("connect: connection refused")
	tests := []struct {
		name        string
		capture     string
		front, back cluster.Probe
		want        string
		wantProved  bool
	}{
		{name: "turned away", capture: "iptables", front: answer(401), want: "full", wantProved: true},
		{name: "answered", capture: "iptables", front: answer(200), want: "none: answers-without-token"},
		{name: "not found by the app", capture: "iptables", front: answer(404), want: "none: answers-without-token"},
		{name: "the app's own 401", capture: "iptables", front: cluster.Probe{StatusCode: 401}, want: "partial: not-proved"},
		{name: "stopped by a mesh", capture: "iptables", front: answer(403), want: "partial: not-proved"},
		{name: "a proxy without keys", capture: "iptables", front: answer(503), want: "partial: not-proved"},
		{name: "unreachable", capture: "iptables", front: refused, want: "partial: not-proved"},
		{name: "moved and closed", capture: "port", front: answer(401), back: refused, want: "full", wantProved: true},
		{name: "moved and open", capture: "port", front: answer(401), back: answer(401), want: "partial: moved-port-open"},
		{
			name:    "moved and silent",
			capture: "port",
			front:   answer(401),
			back:    failure("i/o timeout"),
			want:    "partial: port-capture-unproved, not-proved",
		},
		{name: "both refuse", capture: "port", front: refused, back: refused, want: "partial: port-capture-unproved, not-proved"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			config := "proxy: {capture: " + test.capture + "}"
			status, _ := probePorts(t, agentstest.Cluster(t, config, agentstest.Agent{}), map[int32]cluster.Probe{8000: test.front, 15125: test.back})

			assert.Equal(t, test.want, status.Workloads[0].reasons.String())
			assert.Equal(t, test.wantProved, status.Workloads[0].Proved)
			status.Require(agents.Partial)
			assert.Equal(t, !test.wantProved, status.Findings.Has(finding.Error), "only proof passes")
		})
	}
}

func TestAWorkloadWithoutAReadyPodIsNotProved(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{})
	s.Pods[0].Status.Conditions = nil
	status, tried := probePorts(t, s, nil)
	assert.Empty(t, tried)
	assert.Equal(t, "partial: not-proved", status.Workloads[0].reasons.String())
}

// probeWith answers every request without a token with that code.
func probeWith(t *testing.T, s *cluster.Snapshot, code int) *Status {
	t.Helper()
	return probed(s, agentstest.Prober(t, func(probe *cluster.Probe) { fillIn(probe, answer(code)) }, nil))
}

func TestA401DoesNotMakeUpstreamsProxyFull(t *testing.T) {
	status := probeWith(t, agentstest.Cluster(t, "profile: proxy-sidecar", agentstest.Agent{}), 401)
	assert.Equal(t, "partial: dotted-paths-open, keys-never-refreshed", status.Workloads[0].reasons.String())

	var text strings.Builder
	require.NoError(t, status.WriteText(report.NewPrinter(&text, report.Terminal{})))
	assert.Contains(t, text.String(), "use the builtin profile")
}

func TestAProxyWithoutKeysIsNotProved(t *testing.T) {
	addPodWithoutKeys := func(s *cluster.Snapshot, age time.Duration) {
		pod := s.Pods[0].DeepCopy()
		agentstest.LoseKeys(pod, s.Now.Add(-age))
		s.Pods = append(s.Pods, pod)
	}
	tests := []struct {
		name   string
		change func(*cluster.Snapshot)
		answer int
	}{
		{name: "it answers 503 before the kubelet notices", change: func(*cluster.Snapshot) {}, answer: 503},
		{name: "its only Pod is not ready", change: func(s *cluster.Snapshot) { agentstest.LoseKeys(s.Pods[0], s.Now) }},
		{name: "a stuck rollout", change: func(s *cluster.Snapshot) { addPodWithoutKeys(s, time.Hour) }, answer: 401},
		{name: "a rollout that has just begun", change: func(s *cluster.Snapshot) { addPodWithoutKeys(s, 0) }, answer: 401},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := agentstest.Cluster(t, "proxy: {healthPort: 7000}", agentstest.Agent{})
			s.Now = time.Date(2030, time.June, 1, 0, 0, 0, 0, time.UTC)
			test.change(s)
			status := probeWith(t, s, test.answer)

			assert.False(t, status.Workloads[0].Proved)
			require.Len(t, status.Findings, 1)
			assert.Contains(t, status.Findings[0].Message, "no signing keys")
			assert.Equal(t, "kubectl get --raw /api/v1/namespaces/team1/pods/weather-0:7000/proxy/status", status.Findings[0].Command)
		})
	}
}

func TestARequirementIsNotMetByNoAgents(t *testing.T) {
	status := statusOf(agentstest.Cluster(t, ""))
	status.Require(agents.Partial)
	assert.True(t, status.Findings.Has(finding.Error))
}

func TestAToolWithoutItsProxyCountsLikeAnAgent(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{Labels: "kagenti.io/type: tool"})
	s.Pods[0].Spec.InitContainers = nil
	status := statusOf(s)
	status.Require(agents.Partial)

	assert.Equal(t, "none: pods-not-injected", status.Workloads[0].reasons.String())
	require.Len(t, status.Findings, 1)
	assert.Equal(t, codes.BelowRequired, status.Findings[0].Code)
}

func TestAClassicPodMeetsNoRequirement(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{})
	agentstest.MakeClassic(s.Pods[0])
	status := statusOf(s)
	status.Require(agents.Partial)

	want := []string{"team1", "deployment/weather", "classic", "-", "0/1", "unknown", "unknown", "retired-sidecars"}
	assert.Equal(t, want, status.Workloads[0].cells())
	assert.True(t, status.Findings.Has(finding.Error))
}

func TestWarningsAreShownOnceInEveryFormat(t *testing.T) {
	status := statusOf(agentstest.Cluster(t, "", agentstest.Agent{Name: "a", Ports: " "}, agentstest.Agent{Name: "b", Ports: " "}))
	require.Len(t, status.Findings, 1)
	assert.Equal(t, finding.Warning, status.Findings[0].Severity)
	assert.Len(t, status.Findings[0].Affected, 2)

	var text, page, encoded strings.Builder
	require.NoError(t, status.WriteText(report.NewPrinter(&text, report.Terminal{})))
	require.NoError(t, status.WriteMarkdown(&page))
	require.NoError(t, report.WriteJSON(&encoded, status))
	for _, output := range []string{text.String(), page.String(), encoded.String()} {
		assert.Contains(t, output, "no-app-port")
		assert.Contains(t, output, "the app declares no TCP port")
		assert.Contains(t, output, "Deployment team1/b")
	}
}

func TestAWarningThatOnlyAPodRecords(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{PodSpec: "runtimeClassName: gvisor"})
	s.Workloads = agentstest.Cluster(t, "", agentstest.Agent{}).Workloads
	status := statusOf(s)
	require.Len(t, status.Findings, 1)
	assert.Equal(t, codes.SandboxLacksIptables, status.Findings[0].Code)
	assert.Contains(t, status.Findings[0].Message, `Pod weather-0 got this warning when it was created: RuntimeClass "gvisor"`)
}

func TestRetiredWarningsAreLeftOut(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{})
	const warnings = `{"warnings":["tcp-probe","probe-reaches-proxy","hook-without-proxy","second-redirect","probe-needs-token"],`
	annotations := s.Pods[0].Annotations
	annotations[names.StatusAnnotation] = strings.Replace(annotations[names.StatusAnnotation], "{", warnings, 1)
	status := statusOf(s)

	assert.Equal(t, []string{"team1", "deployment/weather", "builtin"}, status.Workloads[0].cells()[:3])
	assert.Equal(t, []string{"1/1", "full", "unknown", "-"}, status.Workloads[0].cells()[4:])
	require.Len(t, status.Findings, 1)
	assert.Equal(t, codes.ProbeNeedsToken, status.Findings[0].Code)
	assert.NotEmpty(t, report.HelpURL(status.Findings[0].Code))
}

func TestEachFormatSaysWhoMayCall(t *testing.T) {
	const auth = `inbound: {allow: [{serviceAccounts: [team2/*]}], publicURL: 'https://a.example/mcp', openPaths: [/admin]},
		outbound: [{destination: {host: tool}, audiences: [team1/tool]}]`
	status := statusOf(agentstest.WithAuth(t, "", auth, auth))
	assert.Equal(t, "partial: paths-open (/admin)", status.Workloads[0].reasons.String())

	var text, page strings.Builder
	require.NoError(t, status.WriteText(report.NewPrinter(&text, report.Terminal{})))
	require.NoError(t, status.WriteMarkdown(&page))
	for _, line := range []string{
		"allow: serviceAccounts team2/*", "other audiences: https://a.example/mcp", "public URL: https://a.example/mcp",
		"open paths: /admin", "route to tool: audience team1/tool",
	} {
		assert.Contains(t, text.String(), "    "+line+"\n")
		assert.Contains(t, page.String(), "`"+line+"`")
	}

	encoded, err := json.Marshal(status.Workloads[0].Access)
	require.NoError(t, err)
	assert.JSONEq(t, `[{"allow": [{"serviceAccounts": ["team2/*"]}], "trustsCluster": true, "acceptsClientID": false,
		"audiences": ["team1/weather", "https://a.example/mcp"], "publicURL": "https://a.example/mcp", "openPaths": ["/admin"],
		"routes": [{"destination": {"host": "tool"}, "audiences": ["team1/tool"]}]}]`, string(encoded))
}

func TestWhoMayCallIsReadFromEachPod(t *testing.T) {
	s := agentstest.WithAuth(t, "", "", "inbound: {allow: []}")
	s.Pods = append(s.Pods, agentstest.NewPod(t, s, s.Workloads[0]))
	status := statusOf(s)

	var text strings.Builder
	require.NoError(t, status.WriteText(report.NewPrinter(&text, report.Terminal{})))
	assert.Contains(t, text.String(), "team1/weather (some Pods)\n    allow: any ServiceAccount of its namespace\n")
	assert.Contains(t, text.String(), "team1/weather (some Pods)\n    allow: nobody\n")

	status.Require(agents.Full)
	assert.True(t, status.Findings.Has(finding.Error))
}

func TestUpstreamsProxyShowsItsAudiencesAndRoutes(t *testing.T) {
	s := agentstest.Cluster(t, "profile: proxy-sidecar, auth: {audiences: [a], routes: [{host: tool, targetAudience: b, tokenScopes: c}]}",
		agentstest.Agent{Annotations: names.CredentialsAnnotation + ": secret"})
	access := statusOf(s).Workloads[0].Access[0]
	assert.True(t, access.AcceptsClientID)
	assert.Subset(t, access.Lines(), []string{"allow: any valid token", "other audiences: a", "route to tool: audience b, scope c"})
}

func TestRequireCountsWhatRequiresAuth(t *testing.T) {
	for _, labels := range []string{"app: unlabelled", "kagenti.io/type: tool"} {
		s := agentstest.Cluster(t, "", agentstest.Agent{Labels: labels, Annotations: `kagenti.io/require-auth: "true"`})
		agentstest.Configure(t, s, "", "injectTools: false")
		s.Pods = nil

		status := statusOf(s)
		status.Require(agents.Partial)
		require.Len(t, status.Findings, 1, labels)
		assert.Equal(t, "Deployment team1/weather", status.Findings[0].Object)
		assert.Equal(t, codes.BelowRequired, status.Findings[0].Code)
	}
}

func TestAProbedAgentThatServesNobodyMeetsNoRequirement(t *testing.T) {
	const nobody = "inbound: {allow: []}"
	status, _ := probePorts(t, agentstest.WithAuth(t, "", nobody, nobody), nil)

	status.Require(agents.Full)

	assert.Len(t, status.Findings.Only(codes.BelowRequired), 1)
}
