//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const (
	streamDuration = 2 * time.Minute
	streamBytes    = 100_000_000
	// maxProxyPeakKiB is a third of streamBytes, so a proxy that kept a stream would exceed it.
	maxProxyPeakKiB = 32 << 10
)

// stream is an agent for one kind of stream, so that its proxy's memory is that of this kind alone.
type stream struct {
	*fixture
	agent deployed
	token string
}

func (f *fixture) runStreamCases(t *testing.T) {
	run := func(name string, test func(stream, *testing.T)) {
		runInParallel(t, name, func(t *testing.T) {
			n := f.newNamespace(t)
			w := newAgent()
			w.sharesProcesses = true
			agent := f.deploy(n, w)

			before := n.proxyPeakKiB(agent)
			test(stream{fixture: f, agent: agent, token: f.tokenFor(t, agent, defaultAudience(agent))}, t)
			after := n.proxyPeakKiB(agent)

			t.Logf("The proxy's peak memory went from %.1f to %.1f MiB", float64(before)/1024, float64(after)/1024)
			assert.Less(t, after, maxProxyPeakKiB)
			n.assertProxyNeverRestarted(agent)
		})
	}
	run("event stream", func(s stream, t *testing.T) { s.testEvents(t, time.Second) })
	run("silent event stream", func(s stream, t *testing.T) { s.testEvents(t, streamDuration) })
	run("WebSocket", stream.testWebSocket)
	run("gRPC stream", stream.testGRPC)
	run("upload", stream.testUpload)
}

// proxyPeak matches /proc/PID/status. VmHWM is the most memory that was ever resident, with the program's own pages.
var proxyPeak = regexp.MustCompile(`(?s)Name:\s+kagenti-proxy\n.*?VmHWM:\s+(\d+) kB`)

// proxyPeakKiB needs a workload that shares its processes.
func (n *namespace) proxyPeakKiB(agent deployed) int {
	n.t.Helper()
	processes := testenv.Run(n.callerIn(agent.pod).double("cat", "/proc/[0-9]*/status"))
	require.NoError(n.t, processes.Err)
	match := proxyPeak.FindStringSubmatch(processes.Stdout)
	require.NotNil(n.t, match, processes.Stdout)
	peak, err := strconv.Atoi(match[1])
	require.NoError(n.t, err)
	return peak
}

// sending returns a caller that sends that many bytes, and has time for a long stream.
func (s stream) sending(size int) caller {
	return s.caller.withFlags(fmt.Sprint("-size=", size), fmt.Sprint("-timeout=", 2*streamDuration))
}

func (s stream) testEvents(t *testing.T, interval time.Duration) {
	count := int(streamDuration/interval) + 1
	target := fmt.Sprintf("%s/events?count=%d&interval=%s", s.agent.url, count, interval)
	s.caller.assertUnauthorized(t, target, "")

	result := s.sending(0).request(t, target, s.token)
	require.Equal(t, http.StatusOK, result.Status, result.Body)
	assert.Equal(t, count, strings.Count(result.Body, "data: "))
	assert.Greater(t, result.BodyDuration, streamDuration*9/10, "the first event was held back")
}

func (s stream) testWebSocket(t *testing.T) {
	target := "ws://" + hostPort(s.agent.serviceIP, appPort) + "/websocket"
	sender := s.sending(streamBytes)
	sender.assertUnauthorized(t, target, "")
	assert.Equal(t, outcome{Status: http.StatusSwitchingProtocols, EchoedBytes: streamBytes}, sender.request(t, target, s.token))
}

func (s stream) testGRPC(t *testing.T) {
	target := "grpc://" + hostPort(s.agent.serviceIP, appPort)
	sender := s.sending(streamBytes)
	refused := sender.request(t, target, "")
	assert.Equal(t, "Unauthenticated", refused.GRPCCode, refused.Body)
	assert.Zero(t, refused.EchoedBytes)
	assert.Equal(t, outcome{GRPCCode: "OK", EchoedBytes: streamBytes}, sender.request(t, target, s.token))
}

func (s stream) testUpload(t *testing.T) {
	sender := s.sending(streamBytes)
	sender.assertUnauthorized(t, s.agent.url, "")
	assert.Equal(t, streamBytes, sender.reachAgent(t, s.agent.url, s.token).BodyBytes)
}
