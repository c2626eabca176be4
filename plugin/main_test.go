package main

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// asPlugin makes the test binary behave as the plugin, since main ends its process.
const asPlugin = "KAGENTI_TEST_AS_PLUGIN"

func TestMain(m *testing.M) {
	if os.Getenv(asPlugin) != "" {
		main()
	}
	m.Run()
}

func TestTheExitCodeReachesTheShell(t *testing.T) {
	command := exec.CommandContext(t.Context(), os.Args[0], "no-such-command")
	command.Env = append(os.Environ(), asPlugin+"=1")
	output, err := command.CombinedOutput()

	var exitErr *exec.ExitError
	require.ErrorAs(t, err, &exitErr)
	assert.Equal(t, 2, exitErr.ExitCode())
	assert.Contains(t, string(output), "no-such-command")
}
