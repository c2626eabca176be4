//go:build interop

package interop

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/peers"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// conformanceScenarios is how many the pinned suite has for servers.
const conformanceScenarios = 32

// check is one result of a scenario.
type check struct {
	ID           string
	Status       string
	ErrorMessage string
}

func TestMCPConformanceIsTheSameThroughTheProxy(t *testing.T) {
	tool := newTeam(t, withNoIssuer, peers.Node).startProxy("weather-tool", "tool", nil)
	command, err := peers.Node.Server("conformance_tool", tool.appAddress)
	require.NoError(t, err)
	tool.startApp(command)
	_, err = plane.Apply(t.Context(), withNoIssuer, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: weather-agent}}")
	require.NoError(t, err)
	token := accountToken(t, "weather-agent", tool)

	direct := runConformance(t, tool.appAddress, token)
	proxied := runConformance(t, tool.Address, token)

	assert.Equal(t, direct, proxied)
	// Two runs that fail alike would be equal too.
	require.Len(t, direct, conformanceScenarios)
	statuses := map[string]int{}
	for scenario, checks := range direct {
		for _, c := range checks {
			assert.NotEqual(t, "FAILURE", c.Status, "%s: %+v", scenario, c)
			statuses[c.Status]++
		}
	}
	t.Logf("the checks of %d scenarios, without the proxy: %v", len(direct), statuses)
}

// resultDirPattern takes the scenario's name from that of the directory with its results, which ends in a time.
var resultDirPattern = regexp.MustCompile(`^server-(.+)-\d{4}-\d\d-\d\dT`)

// runConformance runs every scenario for servers against a HOST:PORT, and returns the checks of each.
func runConformance(t *testing.T, address, token string) map[string][]check {
	t.Helper()
	// The suite cannot send a token, so a relay adds one.
	relay := testenv.FreeAddress()
	serve(t, relay, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+token)
		relayTo(address).ServeHTTP(w, r)
	}))

	node, err := testenv.Tool{Bundle: "node", Program: "node"}.Path()
	require.NoError(t, err)
	dir := t.TempDir()
	suite := peers.Command{Args: []string{
		node, "testdata/node/node_modules/.bin/conformance",
		"server", "--suite=all", "--url=http://" + relay + "/mcp", "--output-dir=" + dir,
	}}
	require.NoError(t, suite.Run(t.Context()).Err)

	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	results := map[string][]check{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name(), "checks.json"))
		require.NoError(t, err)
		var checks []check
		require.NoError(t, json.Unmarshal(content, &checks))
		results[resultDirPattern.FindStringSubmatch(entry.Name())[1]] = checks
	}
	return results
}
