//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// deployWithCredentials starts an agent that calls a tool when it gets a request for /call/TOOL.
func (f *proxySidecarFixture) deployWithCredentials(n *namespace) deployed {
	n.t.Helper()
	n.apply(credentialsSecret)
	w := newAgent("-call=values-tool="+f.valuesTool.url, "-call=file-tool="+f.fileTool.url)
	w.annotations = credentialsAnnotations
	return f.deploy(n, w)
}

// assertExchanged has the agent call a tool, and checks the token that arrives there.
func (f *proxySidecarFixture) assertExchanged(t *testing.T, agent deployed, tool, wantScope string) {
	t.Helper()
	arrived := f.caller.reachAgent(t, agent.url+"/call/"+tool, f.issuer.tokenFor(t, clientID))
	f.assertTokenForTool(t, arrived.Token, tool, wantScope)
}

// assertTokenForTool checks that a token is the user's, as the client got it by an exchange.
func (f *proxySidecarFixture) assertTokenForTool(t *testing.T, token, tool, wantScope string) {
	t.Helper()
	var keys jose.JSONWebKeySet
	f.caller.getJSON(t, f.issuer.url()+"/protocol/openid-connect/certs", "", &keys)
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256})
	require.NoError(t, err)
	var claims struct {
		jwt.Claims
		Client string `json:"azp"`
		Scope  string `json:"scope"`
	}
	require.NoError(t, parsed.Claims(keys, &claims))
	require.NoError(t, claims.Validate(jwt.Expected{Issuer: f.issuer.url(), Subject: "alice", AnyAudience: []string{tool}}))
	assert.Equal(t, clientID, claims.Client)
	assert.Equal(t, wantScope, claims.Scope)
}

// testJobWithCredentials has an app that calls a tool as soon as it starts, with no retry, so the proxy must be ready.
// Another container reads the credentials, as any may that mounts shared-data.
func (f *proxySidecarFixture) testJobWithCredentials(t *testing.T) {
	n := f.newNamespace(t)
	n.runJob(credentialsSecret + fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata: {name: job}
spec:
  backoffLimit: 0
  template:
    metadata: {labels: {app: job, kagenti.io/type: agent}, annotations: %s}
    spec:
      restartPolicy: Never
      securityContext: {runAsUser: 0}
      containers:
        - {name: app, image: %q, args: [request, -token, %q, %q]}
        - name: reader
          image: %q
          args: [cat, /shared/client-secret.txt]
          volumeMounts: [{name: shared-data, mountPath: /shared}]
      volumes: [{name: shared-data, emptyDir: {}}]
`, flowYAML(credentialsAnnotations), testImage("app"), f.issuer.tokenFor(t, clientID), f.valuesTool.url,
		testImage("app")))

	arrived := printedReport(t, n.kubectl("logs", "job/job", "--container=app").Stdout)
	f.assertTokenForTool(t, arrived.Token, "values-tool", "read write")
	assert.Equal(t, clientSecret, n.kubectl("logs", "job/job", "--container=reader").Stdout)
}

func (f *proxySidecarFixture) testRouteInValues(t *testing.T) {
	n := f.newNamespace(t)
	agent := f.deployWithCredentials(n)
	f.assertProtected(t, agent, clientID)
	f.assertExchanged(t, agent, "values-tool", "read write")
	f.assertClosed(t, agent, forwardProxyPort)
	fromInside := n.callerIn(agent.pod).request(t, httpURL("127.0.0.1", forwardProxyPort), "")
	assert.NotZero(t, fromInside.Status, "the closed port has a listener")

	token := f.issuer.tokenFor(t, clientID)
	arrived := f.caller.reachAgent(t, agent.url+"/call/file-tool", token)
	assert.Equal(t, token, arrived.Token, "a host without a route gets the caller's own token")
}

func (f *proxySidecarFixture) testRouteInFile(t *testing.T) {
	n := f.newNamespace(t)
	n.apply(fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata: {name: authproxy-routes}
data:
  routes.yaml: |
    - {host: %q, target_audience: file-tool, token_scopes: list}
`, f.fileTool.serviceIP))
	agent := f.deployWithCredentials(n)

	f.assertExchanged(t, agent, "file-tool", "list")
	f.assertExchanged(t, agent, "values-tool", "read write")
}

// testAgentRuntime has a route to a Service by its short name, which the app calls by two names.
func (f *proxySidecarFixture) testAgentRuntime(t *testing.T) {
	n := f.newNamespace(t)
	n.apply(credentialsSecret)
	f.deploy(n, workload{name: "tool", args: []string{"agent"}, port: appPort})
	w := newAgent(
		"-call=tool="+httpURL("tool", appPort),
		"-call=full-name="+httpURL("tool."+n.name+".svc.cluster.local", appPort),
		"-call=values-tool="+f.valuesTool.url,
	)
	w.annotations = credentialsAnnotations
	w.auth = "{inbound: {audiences: [playground]}, outbound: [{destination: {host: tool}, audiences: [tool], scopes: [list, read]}]}"
	agent := f.deploy(n, w)

	f.assertProtected(t, agent, clientID)
	f.assertProtected(t, agent, "playground")
	f.assertExchanged(t, agent, "tool", "list read")
	f.assertExchanged(t, agent, "values-tool", "read write")

	token := f.issuer.tokenFor(t, clientID)
	arrived := f.caller.reachAgent(t, agent.url+"/call/full-name", token)
	assert.Equal(t, token, arrived.Token, "as the manual warns, this proxy matches only the name that a route spells")
}
