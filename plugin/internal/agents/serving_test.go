package agents_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

func verified(t *testing.T, s *cluster.Snapshot, prober *agents.Prober) *agents.Agent {
	t.Helper()
	fleet := agents.New(s, agentstest.Version)
	require.NoError(t, fleet.Verify(fleet.All(), prober))
	return fleet.All()[0]
}

func withReplicas(s *cluster.Snapshot, count int) *cluster.Snapshot {
	for i := 1; i < count; i++ {
		s.Pods = append(s.Pods, s.Pods[0].DeepCopy())
		s.Pods[i].Name = fmt.Sprint("weather-", i)
	}
	return s
}

func TestWhatAProxysStatusShows(t *testing.T) {
	type status = proxyconfig.Status
	refused := func(reason string) proxyconfig.TokenStatus {
		return proxyconfig.TokenStatus{Refused: map[string]uint64{reason: 3}}
	}
	withKeysURL := strings.Replace(withIssuer, "{", "{jwksURL: 'https://keys.example', ", 1)
	tests := []struct {
		name   string
		config string
		edit   func(*status)
		want   agents.Serving
		// finding is its severity, its code and a part of its message.
		finding string
	}{
		{name: "all is well", edit: func(*status) {}, want: agents.ServingYes},
		{name: "nobody has called yet", config: withIssuer, edit: func(s *status) { s.Tokens.Valid = 0 }, want: agents.ServingYes},
		{
			name:    "no keys",
			edit:    func(s *status) { s.Keys, s.LastError = 0, "x509: unknown authority" },
			want:    agents.ServingNo,
			finding: "error no-signing-keys .*x509: unknown authority",
		},
		{name: "the first fetch", edit: func(s *status) { s.Keys = 0 }, want: agents.ServingUnknown, finding: "skipped not-checked .*still fetching"},
		{
			name:    "the issuer is down",
			edit:    func(s *status) { s.KeysAgeSeconds, s.LastError = 7200, "connection refused" },
			want:    agents.ServingYes,
			finding: "warning keys-stale .* 120m: connection refused",
		},
		{
			name:    "an issuer that is not the callers'",
			edit:    func(s *status) { s.Tokens = refused("wrong-issuer") },
			want:    agents.ServingNo,
			finding: "error tokens-refused .*3 as wrong-issuer",
		},
		{
			name:    "the right keys beside a wrong issuer",
			config:  withKeysURL,
			edit:    func(s *status) { s.Tokens = proxyconfig.TokenStatus{OtherIssuer: "https://right.example"} },
			want:    agents.ServingNo,
			finding: "error tokens-refused .*https://issuer.example.*https://right.example",
		},
		{
			name:    "nothing has confirmed the issuer of the keys",
			config:  withKeysURL,
			edit:    func(s *status) { s.Tokens.Valid = 0 },
			want:    agents.ServingUnknown,
			finding: "skipped not-checked .*no token has shown",
		},
		{name: "strangers beside rightful callers", edit: func(s *status) { s.Tokens.Refused = refused("wrong-issuer").Refused }, want: agents.ServingYes},
		{
			name:    "an issuer whose tokens are of another type",
			edit:    func(s *status) { s.Tokens = refused("wrong-token-type") },
			want:    agents.ServingNo,
			finding: "error tokens-refused .*3 as wrong-token-type",
		},
		{
			name:    "rules that nobody has passed",
			edit:    func(s *status) { s.Tokens.Forbidden = s.Tokens.Valid },
			want:    agents.ServingUnknown,
			finding: "skipped not-checked .*its rules have refused",
		},
		{
			name: "another tenant of an issuer that discovery has confirmed",
			edit: func(s *status) {
				s.Tokens = refused("wrong-issuer")
				s.Tokens.OtherIssuer = "https://tenant.example"
			},
			want:    agents.ServingNo,
			finding: "error tokens-refused .*3 as wrong-issuer",
		},
		{
			name: "a status that is too long",
			edit: func(s *status) {
				s.Outbound = &proxyconfig.OutboundStatus{Failing: make([]proxyconfig.FailingRoute, 257)}
			},
			want:    agents.ServingUnknown,
			finding: "skipped not-checked .*over 256 items",
		},
		{name: "only garbage", edit: func(s *status) { s.Tokens = refused("malformed-token") }, want: agents.ServingYes},
		{
			name:    "the app is dead",
			edit:    func(s *status) { s.Ports[0].Answers = false },
			want:    agents.ServingNo,
			finding: "error app-not-answering .*port 8000",
		},
		{
			name:    "one of its ports is",
			edit:    func(s *status) { s.Ports = append(s.Ports, proxyconfig.PortStatus{Port: 9090}) },
			want:    agents.ServingYes,
			finding: "warning app-not-answering .*port 9090",
		},
		{
			name: "a rotated secret",
			edit: func(s *status) {
				s.Outbound = &proxyconfig.OutboundStatus{Failing: []proxyconfig.FailingRoute{{Route: "tool", Error: "invalid_client"}}}
			},
			want:    agents.ServingNo,
			finding: "error exchange-failing .*route to tool: invalid_client",
		},
		{
			name:    "broken routes",
			edit:    func(s *status) { s.Outbound = &proxyconfig.OutboundStatus{RoutesError: "field audience not found"} },
			want:    agents.ServingNo,
			finding: "error invalid-routes .*field audience",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := withReplicas(agentstest.Cluster(t, test.config, agentstest.Agent{}), 2)

			a := verified(t, s, agentstest.Prober(t, nil, func(_ *corev1.Pod, s *status) { test.edit(s) }))

			assert.Equal(t, test.want, a.Serving)
			assert.Equal(t, test.want == agents.ServingYes, a.Proved)
			assert.Equal(t, agents.Full, a.Protection.Grade(), "strangers are still kept out")
			assert.Regexp(t, "^"+test.finding, describe(a.Probed))
			assert.Len(t, a.Probed, min(len(test.finding), 1), "two replicas give one finding")
		})
	}
}

func describe(findings finding.List) string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, fmt.Sprint(f.Severity, " ", f.Code, " ", f.Message))
	}
	return strings.Join(lines, "\n")
}

func TestWhatProbesProve(t *testing.T) {
	running := func(config string, replicas int) *cluster.Snapshot {
		return withReplicas(agentstest.Cluster(t, config, agentstest.Agent{}), replicas)
	}
	healthy := agentstest.Prober(t, nil, nil)

	t.Run("nothing without a probe", func(t *testing.T) {
		a := verified(t, running("", 1), nil)
		assert.Equal(t, agents.ServingUnknown, a.Serving)
		assert.False(t, a.Proved)
		assert.Nil(t, a.NotProved)
	})
	t.Run("an open replica beside closed ones", func(t *testing.T) {
		a := verified(t, running("", 3), agentstest.Prober(t, answersIn("weather-2"), nil))
		assert.Equal(t, "none: answers-without-token", a.Protection.String())
		assert.False(t, a.Proved)
		assert.Regexp(t, "^error answers-without-token .*Pod weather-2", describe(a.Probed))
	})
	t.Run("a replica that has read another issuer", func(t *testing.T) {
		a := verified(t, running("", 2), agentstest.Prober(t, nil, func(pod *corev1.Pod, status *proxyconfig.Status) {
			if pod.Name == "weather-1" {
				status.Issuer = "https://typo.example"
				status.Tokens = proxyconfig.TokenStatus{Refused: map[string]uint64{"wrong-issuer": 5}}
			}
		}))
		assert.Equal(t, []codes.Code{codes.TokensRefused}, a.ServingReasons)
	})
	t.Run("not a workload with a classic replica", func(t *testing.T) {
		s := running("", 2)
		agentstest.MakeClassic(s.Pods[1])
		assert.False(t, verified(t, s, healthy).Proved)
	})
	t.Run("a new replica gets time for its keys", func(t *testing.T) {
		noKeys := agentstest.Prober(t, nil, func(pod *corev1.Pod, status *proxyconfig.Status) {
			if pod.Name == "weather-1" {
				status.Keys, status.LastError = 0, "connection refused"
			}
		})
		for age, want := range map[time.Duration]agents.Serving{time.Second: agents.ServingUnknown, time.Minute: agents.ServingNo} {
			s := running("", 2)
			agentstest.LoseKeys(s.Pods[1], s.Now.Add(-age))
			a := verified(t, s, noKeys)
			assert.Equal(t, want, a.Serving, age)
			assert.Contains(t, fmt.Sprint(a.Probed), "connection refused", "the cause shows at once")
		}
	})
	t.Run("a new app gets time to listen", func(t *testing.T) {
		silent := agentstest.Prober(t, nil, func(_ *corev1.Pod, status *proxyconfig.Status) { status.Ports[0].Answers = false })
		for age, want := range map[time.Duration]agents.Serving{time.Second: agents.ServingUnknown, time.Hour: agents.ServingNo} {
			s := running("", 1)
			s.Pods[0].CreationTimestamp.Time = s.Now.Add(-age)
			s.Pods[0].Status.Conditions = nil
			s.Pods[0].Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: names.ProxyContainer, Ready: true}}
			assert.Equal(t, want, verified(t, s, silent).Serving, age)
		}
	})
	t.Run("not an agent with a way in that no probe tries", func(t *testing.T) {
		for config, want := range map[string]string{
			"auth: {openPaths: [/mcp]}":            "partial: paths-open",
			"auth: {audience: agents}":             "partial: audience-shared",
			"proxy: {inboundPortsExclude: [9000]}": "partial: port-excluded",
		} {
			a := verified(t, running(config, 1), healthy)
			assert.Contains(t, a.Protection.String(), want)
			assert.Equal(t, agents.ServingYes, a.Serving, config)
			assert.False(t, a.Proved, config)
			assert.Nil(t, a.NotProved, "--require partial still passes")
		}
	})
	t.Run("nothing past the bound", func(t *testing.T) {
		a := verified(t, running("", 3), &agents.Prober{MaxPods: 2, Send: healthy.Send})
		assert.False(t, a.Proved)
		assert.Equal(t, agents.ServingUnknown, a.Serving)
		require.NotNil(t, a.NotProved)
		assert.Contains(t, a.NotProved.Message, "at most 2")
	})
	t.Run("not that upstream's proxy lets anyone in", func(t *testing.T) {
		a := verified(t, running(proxySidecar, 1), healthy)
		assert.Nil(t, a.NotProved)
		assert.Equal(t, agents.ServingUnknown, a.Serving)
		assert.False(t, a.Proved)
	})
	t.Run("not an agent that admits nobody", func(t *testing.T) {
		const nobody = "inbound: {allow: []}"
		a := verified(t, agentstest.WithAuth(t, "", nobody, nobody), healthy)
		assert.Equal(t, []codes.Code{codes.AdmitsNobody}, a.ServingReasons)
		assert.False(t, a.Proved)
	})
	t.Run("the kubelet alone shows a proxy without keys", func(t *testing.T) {
		s := running("", 1)
		agentstest.LoseKeys(s.Pods[0], s.Now.Add(-time.Minute))
		assert.Equal(t, []codes.Code{codes.NoSigningKeys}, verified(t, s, nil).ServingReasons)
	})
}

func answersIn(pod string) func(*cluster.Probe) {
	return func(probe *cluster.Probe) {
		if probe.Pod.Name == pod {
			probe.StatusCode = http.StatusOK
		}
	}
}

func TestEachWorkloadGetsAProbeBeforeAnyGetsTwo(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{}, agentstest.Agent{Name: "news"})
	s.Pods = slices.Insert(s.Pods, 1, s.Pods[0].DeepCopy())
	var probed []string
	prober := agentstest.Prober(t, func(probe *cluster.Probe) { probed = append(probed, probe.Pod.Name) }, nil)
	prober.MaxPods = 2

	verified(t, s, prober)

	assert.Equal(t, []string{"weather-0", "news-0"}, probed)
}

func TestRoutesAreComparedWithTheirTargets(t *testing.T) {
	const service = "{apiVersion: v1, kind: Service, metadata: {name: tool}, spec: {selector: {app: tool}}}"
	withClients := strings.Replace(withIssuer, "{", "{operatorCredentials: true, ", 1)
	tests := []struct {
		name, config   string
		host, audience string
		// inbound is that of the tool.
		inbound string
		want    codes.Code
	}{
		{name: "its own audience"},
		{name: "another audience", audience: "other", want: codes.RouteAudience},
		{name: "one of its further audiences", audience: "other", inbound: "audiences: [other]"},
		{name: "a rule for the caller", inbound: "allow: [{serviceAccounts: [team1/planner]}]"},
		{name: "a rule for its subject", inbound: "allow: [{subjects: ['system:serviceaccount:team1:planner']}]"},
		{name: "a rule on claims may match", inbound: "allow: [{claims: {kubernetes.io.namespace: [team1]}}]"},
		{name: "a rule for someone else", inbound: "allow: [{serviceAccounts: [team1/writer]}]", want: codes.RouteCaller},
		{name: "no rule at all", inbound: "allow: []", want: codes.RouteCaller},
		{name: "the tool's client ID", config: withClients, audience: "client-tool-0"},
		{name: "not the tool's client ID", config: withClients, audience: "other", want: codes.RouteAudience},
		{name: "a rule for its client", config: withClients, inbound: "allow: [{clients: [client-weather-0]}]"},
		{name: "a rule for another client", config: withClients, inbound: "allow: [{clients: [writer]}]", want: codes.RouteCaller},
		{name: "a misspelt host", host: "tol", want: codes.RouteTargetMissing},
		{name: "a wildcard", host: "'*'"},
		{name: "a public host", host: "tool.example", audience: "'https://tool.example'"},
		{name: "what may be another namespace", host: "tool.team2", audience: "other", want: codes.NotChecked},
		{name: "a namespace that was not read", host: "tool.team2.svc", want: codes.NotChecked},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			route := fmt.Sprintf("outbound: [{destination: {host: %s}, audiences: [%s]}]",
				cmp.Or(test.host, "tool"), cmp.Or(test.audience, "team1/tool"))
			s := agentstest.Running(t, test.config, service,
				agentstest.Agent{PodSpec: "serviceAccountName: planner"}.Manifest(), runtimeOf("weather", route),
				agentstest.Agent{Name: "tool", Labels: "kagenti.io/type: tool, app: tool"}.Manifest(), runtimeOf("tool", "inbound: {"+cmp.Or(test.inbound, "openPaths: []")+"}"))
			s.OnlyNamespace = "team1"

			a := verified(t, s, agentstest.Prober(t, nil, func(pod *corev1.Pod, status *proxyconfig.Status) {
				if test.config == withClients {
					status.Audiences = append(status.Audiences, "client-"+pod.Name)
				}
			}))

			require.Len(t, a.Calls, 1)
			require.NotNil(t, a.Fleet().All()[1].Next.Access, "the tool has its proxy")
			assert.Equal(t, test.want == "", a.Proved)
			if test.want == "" {
				assert.Empty(t, a.Evident)
			} else {
				assert.Len(t, a.Evident.Only(test.want), 1, describe(a.Evident))
			}
		})
	}
}

func TestARouteIsComparedInEveryKindOfPod(t *testing.T) {
	const service = "{apiVersion: v1, kind: Service, metadata: {name: tool}, spec: {selector: {app: tool}}}"
	running := func(config, audience string, tools ...string) *cluster.Snapshot {
		route := fmt.Sprintf("outbound: [{destination: {host: tool}, audiences: [%s]}]", audience)
		objects := []string{service, agentstest.Agent{}.Manifest(), runtimeOf("weather", route)}
		for _, name := range tools {
			objects = append(objects, agentstest.Agent{Name: name, Labels: "kagenti.io/type: agent, app: tool"}.Manifest())
		}
		return agentstest.Running(t, config, objects...)
	}
	healthy := agentstest.Prober(t, nil, nil)
	refused := []codes.Code{codes.RouteAudience}

	t.Run("a newer caller", func(t *testing.T) {
		s := running("", "team1/tool", "tool")
		s.Pods = append(s.Pods, running("", "other", "tool").Pods[0])
		assert.Equal(t, refused, verified(t, s, healthy).ServingReasons)
	})
	t.Run("a second workload behind the Service", func(t *testing.T) {
		a := verified(t, running("", "team1/tool", "tool", "canary"), healthy)
		assert.Equal(t, refused, a.ServingReasons)
		assert.Equal(t, "canary", a.Calls[0].Target.Name)
	})
	t.Run("not one without Pods", func(t *testing.T) {
		s := running("", "team1/tool", "old", "tool")
		s.Pods = slices.Delete(s.Pods, 1, 2)
		assert.True(t, verified(t, s, healthy).Proved)
	})
	t.Run("a client ID that was not asked for", func(t *testing.T) {
		fleet := agents.New(running(strings.Replace(withIssuer, "{", "{operatorCredentials: true, ", 1), "other", "tool"), agentstest.Version)
		require.NoError(t, fleet.Verify(fleet.All()[:1], healthy))
		assert.Equal(t, agents.ServingUnknown, fleet.All()[0].Serving)
	})
}
