package status

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// probePorts answers each port as the map says, and any other with the proxy's 401. It returns the ports that were tried.
func probePorts(t *testing.T, s *cluster.Snapshot, answers map[int32]cluster.Probe) (status *Status, tried []int32) {
	t.Helper()
	status = probed(s, agentstest.Prober(t, func(probe *cluster.Probe) {
		tried = append(tried, probe.Port)
		if result, isListed := answers[probe.Port]; isListed {
			fillIn(probe, result)
		}
	}, nil))
	return status, tried
}

func TestEveryProtectedPortIsProbed(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{Ports: "{containerPort: 8000}, {containerPort: 8001}, {containerPort: 8002}"})
	status, tried := probePorts(t, s, nil)
	assert.Equal(t, []int32{8000, 8001, 8002}, tried)
	assert.True(t, status.Workloads[0].Proved)

	status, _ = probePorts(t, s, map[int32]cluster.Probe{8001: answer(200)})
	assert.Equal(t, "none: answers-without-token", status.Workloads[0].reasons.String())
	assert.False(t, status.Workloads[0].Proved, "a later 401 does not make up for it")
	assert.Contains(t, status.Findings[0].Message, "port 8001")
}

func TestPortsOverTheBoundAreReported(t *testing.T) {
	var ports []string
	for port := range 17 {
		ports = append(ports, fmt.Sprintf("{containerPort: %d}", 8000+port))
	}
	status, tried := probePorts(t, agentstest.Cluster(t, "", agentstest.Agent{Ports: strings.Join(ports, ", ")}), nil)
	assert.Len(t, tried, 16)
	require.Len(t, status.Findings, 1)
	assert.Equal(t, codes.NotProved, status.Findings[0].Code)
	assert.Contains(t, status.Findings[0].Message, "16 of its 17")
}

func TestAMeshsOwnAnswerIsNeitherProofNorAHole(t *testing.T) {
	const notProved, open = "partial: not-proved", "none: answers-without-token"
	tests := map[string]struct {
		answer cluster.Probe
		want   string
	}{
		"the proxy's 401":   {answer(401), "full"},
		"the mesh's 401":    {cluster.Probe{StatusCode: 401, Challenge: `Bearer realm="http://weather/"`}, notProved},
		"a login page":      {answer(302), notProved},
		"a policy":          {answer(403), notProved},
		"no route":          {answer(404), notProved},
		"no upstream":       {answer(503), notProved},
		"strict mTLS":       {cluster.Probe{Err: errors.New("connection reset by peer")}, notProved},
		"the app's 404":     {cluster.Probe{StatusCode: 404, Body: []byte("not found")}, open},
		"the app's success": {answer(200), open},
	}
	for _, mesh := range []string{"istio-first", "linkerd-native"} {
		for name, test := range tests {
			t.Run(mesh+"/"+name, func(t *testing.T) {
				status, tried := probePorts(t, agentstest.MeshedCluster(t, "", mesh), map[int32]cluster.Probe{8000: test.answer})
				assert.Equal(t, []int32{8000, 9090}, tried)
				assert.Equal(t, test.want, status.Workloads[0].reasons.String())
				assert.Equal(t, test.want == "full", status.Workloads[0].Proved)
				if test.want == notProved {
					assert.Contains(t, status.Findings[0].Fix, "outside the mesh")
				}
			})
		}
	}
}

func TestAMeshThatAnswersForTheMovedPortDoesNotShowItOpen(t *testing.T) {
	s := agentstest.MeshedCluster(t, "proxy: {capture: port}", "linkerd-native")
	status, _ := probePorts(t, s, map[int32]cluster.Probe{15125: answer(502)})
	assert.Equal(t, "partial: port-unprotected (9090), port-capture-unproved, not-proved", status.Workloads[0].reasons.String())

	status, _ = probePorts(t, s, map[int32]cluster.Probe{15125: answer(200)})
	assert.True(t, status.Workloads[0].reasons.Has(codes.MovedPortOpen))
}

func TestBehindAMeshUpstreamsProxyIsKnownByItsBody(t *testing.T) {
	s := agentstest.Cluster(t, "profile: proxy-sidecar", agentstest.Agent{})
	agentstest.AddMeshLate(t, s.Pods[0], "istio-native")
	for body, want := range map[string]bool{"Jwt is missing": false, `{"error":"auth.unauthorized","plugin":"jwt-validation"}`: true} {
		status, _ := probePorts(t, s, map[int32]cluster.Probe{8000: {StatusCode: 401, Body: []byte(body)}})
		assert.Equal(t, !want, status.Workloads[0].reasons.Has(codes.NotProved), body)
	}
}

func TestAPassedProbeDoesNotMakeAnUncheckedMeshFull(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{})
	agentstest.AddMeshLate(t, s.Pods[0], "linkerd-native")
	status, _ := probePorts(t, s, nil)
	assert.Equal(t, "partial: mesh-unchecked (Linkerd)", status.Workloads[0].reasons.String())

	status.Require(agents.Full)
	assert.True(t, status.Findings.Has(finding.Error))
}

func TestAMeshsPortThatWasTakenForTheAppsIsNotProbed(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{Ports: "{containerPort: 15090}"})
	s.Pods[0].Spec.Containers = nil
	agentstest.AddMeshLate(t, s.Pods[0], "istio-first")
	status, tried := probePorts(t, s, nil)
	assert.Empty(t, tried)
	assert.True(t, status.Workloads[0].reasons.Has(codes.NotProved))
}

func TestAnUnreadyProxyIsAskedOnItsOwnPortAndNotOnIstios(t *testing.T) {
	s := agentstest.MeshedCluster(t, "proxy: {capture: port}", "istio-native")
	agentstest.LoseKeys(s.Pods[0], s.Now)
	status, tried := probePorts(t, s, nil)
	assert.Empty(t, tried)

	notProved := status.Findings.Only(codes.NotProved)[0]
	assert.Equal(t, "kubectl get --raw /api/v1/namespaces/team1/pods/weather-0:15126/proxy/status", notProved.Command)
}

func TestAChallengeThatTellsMCPClientsWhereToLogInIsProof(t *testing.T) {
	const auth = "inbound: {publicURL: 'https://a.example/mcp'}"
	s := agentstest.WithAuth(t, "auth: {issuer: 'https://issuer.example'}", auth, auth)
	challenge := `Bearer realm="kagenti", resource_metadata="https://a.example/.well-known/oauth-protected-resource/mcp"`
	status, _ := probePorts(t, s, map[int32]cluster.Probe{8000: {StatusCode: 401, Challenge: challenge}})
	assert.True(t, status.Workloads[0].Proved)
	assert.Equal(t, agents.Full, status.Workloads[0].Protection)
}
