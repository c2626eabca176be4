// Package peers runs the real programs that the proxy must work with: Keycloak, and apps on the official A2A and MCP
// SDKs. ci/tools.sh fetches them on first use.
package peers

import (
	"context"
	"os/exec"
	"slices"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// Command is a program to run, as a local process or in a Pod that mounts the checkout. It writes nothing there.
type Command struct {
	Args []string
	// Env holds NAME=VALUE.
	Env []string
}

// With returns the command with more variables.
func (c Command) With(env ...string) Command {
	return Command{Args: c.Args, Env: slices.Concat(c.Env, env)}
}

// Start runs the command in the background.
func (c Command) Start(runner testenv.Runner, name string) (*testenv.Process, error) {
	return runner.Start(name, "env", c.envArgs()...)
}

// Run runs the command to its end.
func (c Command) Run(ctx context.Context) testenv.Output {
	return testenv.Run(exec.CommandContext(ctx, "env", c.envArgs()...))
}

// envArgs has env(1) drop this process's variables, since the user's own HTTP_PROXY would take calls off the machine.
func (c Command) envArgs() []string {
	return slices.Concat([]string{"-i"}, c.Env, c.Args)
}
