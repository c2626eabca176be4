package integration

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestTheDemoShowsProtection(t *testing.T) {
	t.Parallel()

	output := testenv.Run(exec.CommandContext(t.Context(), "go", "run", testenv.Path("ci", "demo")))

	require.NoError(t, output.Err)
	assert.Contains(t, output.Stdout, `
    TOKEN                   NAMESPACE  AUDIENCE             ANSWER
    no token                -          -                    401 no-token
    for another agent       team1      team1/weather-agent  401 wrong-audience
    from another namespace  team2      team1/travel-agent   403 caller-not-allowed
    a good token            team1      team1/travel-agent   200 Hello, system:serviceaccount:team1:default
`)
	assert.Contains(t, output.Stdout, "0 errors, 0 warnings")
}
