//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/e2e/internal/jwt"
)

// deployWithCredentials starts an agent that calls a tool when it gets a request for /call/TOOL.
func (f *proxySidecarFixture) deployWithCredentials(n *namespace) deployed {
	n.t.Helper()
	n.apply(fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {name: client}
stringData: {client-id.txt: %q, client-secret.txt: %q}
`, clientID, clientSecret))

	w := newAgent("-call=values-tool="+f.valuesTool.url, "-call=file-tool="+f.fileTool.url)
	w.annotations = map[string]string{"kagenti.io/keycloak-client-credentials-secret-name": "client"}
	return f.deploy(n, w)
}

// assertExchanged has the agent call a tool, and checks the token that arrives there.
func (f *proxySidecarFixture) assertExchanged(t *testing.T, agent deployed, tool, wantScope string) {
	t.Helper()
	arrived := f.caller.reachAgent(t, agent.url+"/call/"+tool, f.issuer.tokenFor(t, clientID))

	var keys jwt.KeySet
	f.caller.getJSON(t, f.issuer.url()+"/protocol/openid-connect/certs", "", &keys)
	claims, err := keys.Verify(arrived.Token, f.issuer.url(), tool)
	require.NoError(t, err)
	assert.Equal(t, "user", claims.Subject)
	assert.Equal(t, clientID, claims.Client)
	assert.Equal(t, wantScope, claims.Scope)
}

func (f *proxySidecarFixture) testRouteInValues(t *testing.T) {
	agent := f.deployWithCredentials(f.newNamespace(t))
	f.assertProtected(t, agent, clientID)
	f.assertExchanged(t, agent, "values-tool", "read write")
	f.assertClosed(t, agent, forwardProxyPort)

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
