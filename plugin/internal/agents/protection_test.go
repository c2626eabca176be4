package agents_test

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestProtection(t *testing.T) {
	const (
		agent       = "kagenti.io/type: agent, "
		twoPorts    = "{containerPort: 8000}, {containerPort: 9000}"
		portCapture = "proxy: {capture: port}"
	)
	tests := []struct {
		name   string
		config string
		agent  agentstest.Agent
		want   string
	}{
		{name: "an agent", want: "full"},
		{name: "opted out", agent: agentstest.Agent{Labels: agent + "kagenti.io/inject: disabled"}, want: "none: opted-out"},
		{name: "a tool", agent: agentstest.Agent{Labels: "kagenti.io/type: tool"}, want: "full"},
		{
			name:  "no proxy",
			agent: agentstest.Agent{Labels: agent + `kagenti.io/envoy-proxy-inject: "false"`},
			want:  "none: no-proxy",
		},
		{
			name:   "a declared port in an excluded range",
			config: "proxy: {inboundPortsExclude: [8990-9010]}",
			agent:  agentstest.Agent{Ports: twoPorts},
			want:   "partial: port-excluded (9000, 8990:9010)",
		},
		{name: "an excluded port that it does not declare", config: "proxy: {inboundPortsExclude: [9000]}", want: "partial: port-excluded (9000)"},
		{name: "nearly all ports excluded", config: "proxy: {inboundPortsExclude: [1-7999]}", want: "partial: port-excluded (1:7999)"},
		{name: "one audience for all agents", config: "auth: {audience: kagenti}", want: "partial: audience-shared (kagenti)"},
		{name: "a tool's path", config: "auth: {openPaths: [/mcp]}", want: "partial: paths-open (/mcp)"},
		{name: "every path two deep", config: "auth: {openPaths: ['/*/*']}", want: "partial: paths-open (/*/*)"},
		{
			name:  "an exclusion, and no declared port",
			agent: agentstest.Agent{Annotations: "kagenti.io/inbound-ports-exclude: '8000'", Ports: " "},
			want:  "partial: port-excluded (8000)",
		},
		{
			name:  "one path",
			agent: agentstest.Agent{Annotations: "kagenti.io/inbound-bypass-paths: '/public/*'"},
			want:  "partial: paths-open (/public/*)",
		},
		{
			name:   "paths for health, discovery and metrics",
			config: "auth: {openPaths: [/health, /.well-known/agent-card.json]}",
			agent:  agentstest.Agent{Annotations: "kagenti.io/inbound-bypass-paths: /metrics"},
			want:   "full",
		},
		{name: "no open path", config: "auth: {openPaths: []}", want: "full"},
		{name: "other open paths", config: "auth: {openPaths: [/healthz, /docs/**, '/health*']}", want: "partial: paths-open (/docs/**, /health*)"},
		{name: "all open for GET", config: "auth: {openPaths: ['/**']}", want: "partial: bypass-all"},
		{name: "upstream's proxy", config: proxySidecar, want: "partial: dotted-paths-open, keys-never-refreshed"},
		{name: "every port needs a token", agent: agentstest.Agent{Ports: twoPorts}, want: "full"},
		{
			name:  "the root",
			agent: agentstest.Agent{Annotations: "kagenti.io/inbound-bypass-paths: /"},
			want:  "partial: bypass-all",
		},
		{
			name:  "its port excluded",
			agent: agentstest.Agent{Annotations: "kagenti.io/inbound-ports-exclude: '8000'"},
			want:  "partial: port-excluded (8000)",
		},
		{name: "port capture", config: portCapture, want: "partial: port-capture-unproved"},
		{
			name:   "port capture with a second port",
			config: portCapture,
			agent:  agentstest.Agent{Ports: "{containerPort: 8000}, {name: metrics, containerPort: 9000}"},
			want:   "partial: port-unprotected (9000), port-capture-unproved",
		},
		{
			name:   "port capture with no port",
			config: portCapture,
			agent:  agentstest.Agent{Ports: " "},
			want:   "partial: port-unprotected (any that it opens)",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := agentstest.Cluster(t, test.config, test.agent)
			assert.Equal(t, test.want, onlyAgent(t, s).Protection.String())
			s.Pods = nil
			assert.Equal(t, test.want, onlyAgent(t, s).Protection.String(), "scaled to zero")
		})
	}
}

func TestOnlyANewHoleIsALoss(t *testing.T) {
	open := func(paths string) string { return "auth: {openPaths: [" + paths + "]}" }
	tests := []struct{ name, before, after, want string }{
		{name: "to builtin", before: proxySidecar},
		{name: "from builtin", after: proxySidecar, want: "dotted-paths-open, keys-never-refreshed"},
		{name: "fewer paths", before: open("/a, /b"), after: open("/b")},
		{name: "one path in place of all", before: open("'/**'"), after: open("/b")},
		{name: "another path", before: open("/a"), after: open("/b"), want: "paths-open (/b)"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := agentstest.Cluster(t, test.before, agentstest.Agent{})
			agentstest.Configure(t, s, test.after, "")
			a := onlyAgent(t, s)
			assert.Equal(t, test.want, a.LostWith(a.Next.Pod).Reasons())
		})
	}
}

func TestOnlyANewlyOpenPortIsALoss(t *testing.T) {
	const onePort, twoPorts = "{containerPort: 8000}", "{containerPort: 8000}, {name: metrics, containerPort: 9000}"
	tests := []struct{ name, capture, before, after, portsBefore, portsAfter, want string }{
		{name: "a narrower range", before: "9000-9100", after: "9010-9020"},
		{name: "one port of a range", before: "9000-9100", after: "9050"},
		{name: "a range with a gap", before: "9000-9100", after: "9000-9010, 9090-9100"},
		{name: "two ranges joined", before: "9000-9050, 9051-9100", after: "9040-9060"},
		{name: "a narrower range around its port", before: "8990-9010", after: "8995-9005", portsBefore: twoPorts, portsAfter: twoPorts},
		{name: "a port that the capture leaves open", capture: "port", before: "8990-9010", after: "9005", portsBefore: twoPorts, portsAfter: twoPorts},
		{name: "a wider range", before: "9000-9100", after: "9000-9101", want: "port-excluded (9000:9101)"},
		{name: "a shifted range", before: "9000-9100", after: "8999-9001", want: "port-excluded (8999:9001)"},
		{name: "a gap filled", before: "9000-9010, 9012-9020", after: "9000-9020", want: "port-excluded (9000:9020)"},
		{name: "a new port in the range", before: "8990-9010", after: "8990-9010", portsAfter: twoPorts, want: "port-excluded (9000, 8990:9010)"},
		{name: "a new port that is all of the range", before: "8990-9010", after: "9000", portsAfter: twoPorts, want: "port-excluded (9000)"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			agentWith := func(excluded, ports string) *agents.Agent {
				config := "proxy: {capture: " + cmp.Or(test.capture, "iptables") + ", inboundPortsExclude: [" + excluded + "]}"
				return onlyAgent(t, agentstest.Cluster(t, config, agentstest.Agent{Ports: cmp.Or(ports, onePort)}))
			}
			lost := agentWith(test.after, test.portsAfter).ToReview(agentWith(test.before, test.portsBefore))
			assert.Equal(t, test.want, lost.Reasons())
		})
	}
}

func TestAnAudienceIsSharedWithItsOwner(t *testing.T) {
	s := agentstest.Running(t, "", agentstest.Agent{}.Manifest(), agentstest.Agent{Name: "news"}.Manifest(),
		runtimeOf("weather", "inbound: {audiences: [team1/news, playground]}"))

	for _, a := range agents.New(s, agentstest.Version).All() {
		assert.Equal(t, "partial: audience-shared (team1/news)", a.Protection.String(), a.Name)
	}
}

func TestASharedAudienceIsNoLossSinceClassic(t *testing.T) {
	s := agentstest.Cluster(t, "auth: {audience: agents}", agentstest.Agent{})
	agentstest.MakeClassic(s.Pods[0])
	a := agents.New(s, agentstest.Version).All()[0]

	assert.True(t, a.Next.Protection.Has(codes.AudienceShared))
	assert.Empty(t, a.Next.LostSince(a.Pods...))
}
