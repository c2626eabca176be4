//go:build e2e

package e2e

import (
	"bufio"
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// The ports of the agent's double and of the test issuer.
const (
	appPort      = 8000
	secondPort   = 8001
	excludedPort = 8002
	issuerPort   = 8080
)

// The ports that the proxy uses by default.
const (
	proxyHealthPort  = 15126
	forwardProxyPort = 15123
	inboundProxyPort = 15124
	movedAppPort     = 15125
)

// caller makes requests from a Pod or a network namespace, since the tests themselves may be outside the cluster.
type caller struct {
	// double prepares the doubles' program in that place.
	double func(args ...string) *exec.Cmd
	// flags go to every request.
	flags []string
}

// outcome is what the doubles' request command prints.
type outcome struct {
	NoAnswer     string
	Status       int
	GRPCCode     string
	Body         string
	BodyDuration time.Duration
	EchoedBytes  int
}

// agentReport is what the agent's double saw of a request.
type agentReport struct {
	Address   string
	Token     string
	Subject   string
	BodyBytes int
}

func hostPort(host string, port int) string {
	return net.JoinHostPort(host, strconv.Itoa(port))
}

func httpURL(host string, port int) string {
	address := url.URL{Scheme: "http", Host: hostPort(host, port)}
	return address.String()
}

func (c caller) withFlags(flags ...string) caller {
	c.flags = flags
	return c
}

// request calls an http, ws, grpc or udp URL. The token may be empty.
func (c caller) request(t require.TestingT, target, token string) outcome {
	args := append([]string{"request", "-token=" + token}, c.flags...)
	args = append(args, target)
	output := testenv.Run(c.double(args...))
	require.NoError(t, output.Err)

	var result outcome
	require.NoError(t, json.Unmarshal([]byte(output.Stdout), &result), output.Stdout)
	return result
}

// getJSON decodes the answer to a request that must succeed.
func (c caller) getJSON(t require.TestingT, target, token string, value any) {
	result := c.request(t, target, token)
	require.Equal(t, http.StatusOK, result.Status, "%s: %+v", target, result)
	require.NoError(t, json.Unmarshal([]byte(result.Body), value), result.Body)
}

// reachAgent makes a request that must reach an agent's double.
func (c caller) reachAgent(t require.TestingT, target, token string) agentReport {
	var report agentReport
	c.getJSON(t, target, token, &report)
	require.NotEmpty(t, report.Address, "something other than an agent answered at %s", target)
	return report
}

func (c caller) assertUnauthorized(t *testing.T, target, token string) {
	t.Helper()
	result := c.request(t, target, token)
	assert.Equal(t, http.StatusUnauthorized, result.Status, "%s: %+v", target, result)
}

func (c caller) assertNoAnswer(t *testing.T, target string) {
	t.Helper()
	result := c.request(t, target, "")
	assert.NotEmpty(t, result.NoAnswer, "%s: %+v", target, result)
}

// assertRefused checks the status and the reason with which the builtin proxy turns a request away.
func (c caller) assertRefused(t *testing.T, target, token string, status int, reason string) {
	t.Helper()
	result := c.request(t, target, token)
	assert.Equal(t, status, result.Status, "%s: %+v", target, result)
	assert.Contains(t, result.Body, `"reason":"`+reason+`"`, target)
}

// testIssuer is the issuer's double, as a caller reaches it.
type testIssuer struct {
	caller caller
	host   string
}

const issuerRealm = "test"

func (i testIssuer) url() string {
	return httpURL(i.host, issuerPort) + "/realms/" + issuerRealm
}

// tokenFor returns a valid token.
func (i testIssuer) tokenFor(t require.TestingT, audience string) string {
	return i.mint(t, url.Values{"audience": {audience}})
}

// mint returns a token. The parameters are audience, and optionally issuer and expired.
func (i testIssuer) mint(t require.TestingT, parameters url.Values) string {
	var answer struct {
		AccessToken string `json:"access_token"`
	}
	i.caller.getJSON(t, i.mintURL(parameters), "", &answer)
	return answer.AccessToken
}

func (i testIssuer) mintURL(parameters url.Values) string {
	return i.url() + "/mint?" + parameters.Encode()
}

// rotateKeyTwice replaces the issuer's key, and replaces the new one as soon as a proxy has fetched it.
func (i testIssuer) rotateKeyTwice(t *testing.T) {
	t.Helper()
	require.Equal(t, http.StatusOK, i.caller.request(t, i.url()+"/rotate-twice", "").Status)
}

// loadReport is what the doubles' load command prints.
type loadReport struct {
	Sent           int
	Failed         int
	LongestFailure time.Duration
	LastError      string
}

// underLoad calls the target while action runs, each time with a new token from the issuer.
func (i testIssuer) underLoad(t *testing.T, target, audience string, action func()) loadReport {
	t.Helper()
	mint := "-mint=" + i.mintURL(url.Values{"audience": {audience}})
	stop := i.caller.withFlags(mint).startLoad(t, target)
	action()
	return stop()
}

// startLoad returns once a request has worked. It calls the target until stop is called, or the test ends.
func (c caller) startLoad(t *testing.T, target string) (stop func() loadReport) {
	t.Helper()
	cmd := c.double(slices.Concat([]string{"load"}, c.flags, []string{target})...)
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	pipe, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		input.Close() // A failed requirement skips the call of stop.
		assert.NoError(t, cmd.Wait())
	})
	output := bufio.NewReader(pipe)
	_, err = output.ReadString('\n')
	require.NoError(t, err, "the load did not start")

	return func() loadReport {
		t.Helper()
		input.Close()
		var report loadReport
		require.NoError(t, json.NewDecoder(output).Decode(&report))
		t.Logf("%d of %d requests failed, for at most %s", report.Failed, report.Sent, report.LongestFailure)
		require.Greater(t, report.Sent, report.Failed)
		return report
	}
}
