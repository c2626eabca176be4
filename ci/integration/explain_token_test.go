package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// No proxy runs here, so the keys come from the API server. The tests on the node read them from a proxy.
func TestExplainATokenOfTheCluster(t *testing.T) {
	r := healthy(t, "")
	tokenOf := func(namespace, audience string) string {
		return strings.TrimSpace(r.kubectl("create", "token", "default", "--namespace="+namespace, "--audience="+audience))
	}
	audience := r.name + "/weather-agent"
	rightful := tokenOf(r.name, audience)
	forOther := tokenOf(r.name, "other")
	forged := rightful[:strings.LastIndex(rightful, ".")] + forOther[strings.LastIndex(forOther, "."):]

	tests := []struct {
		name, token  string
		wantExitCode int
		want         string
	}{
		{name: "a rightful caller", token: rightful, want: "✓ signature"},
		{name: "another audience", token: forOther, wantExitCode: 1, want: "✗ audience .*other.*" + audience},
		{name: "another namespace", token: tokenOf("default", audience), wantExitCode: 1, want: "caller-not-allowed"},
		{name: "another token's signature", token: forged, wantExitCode: 1, want: "✗ signature"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			output := r.Run(t.Context(), testenv.Helm4,
				"kagenti", "explain", "deployment/weather-agent", "-n", r.name, "--no-canary", "--token-file", tempFile(t, test.token))

			assert.Equal(t, test.wantExitCode, output.ExitCode)
			assert.Regexp(t, test.want, output.Stdout)
			for part := range strings.SplitSeq(test.token, ".") {
				assert.NotContains(t, output.Stdout+output.Stderr, part)
			}
		})
	}
}
