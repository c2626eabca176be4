package testenv

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// startIdleProcess starts a process that runs until it is stopped, with the runner's directory in its arguments.
func startIdleProcess(t *testing.T, runner Runner) *Process {
	t.Helper()
	file := filepath.Join(runner.Dir, "empty")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	process, err := runner.Start("idle", "tail", "-f", file)
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	return process
}

func TestProcessAwaitQuotesTheLogWhenTheProcessEnds(t *testing.T) {
	runner := Runner{Dir: t.TempDir()}
	process, err := runner.Start("server", "sh", "-c", "echo starting; echo bad flag >&2")
	require.NoError(t, err)

	err = process.Await(t.Context(), func() error {
		return errors.New("connection refused")
	})
	assert.EqualError(t, err, "waiting for server: connection refused\nits log ends:\nstarting\nbad flag\n")
}

func TestProcessAwaitQuotesOnlyTheEndOfALongLog(t *testing.T) {
	runner := Runner{Dir: t.TempDir()}
	tail := strings.Repeat("x", logTailBytes)
	process, err := runner.Start("server", "printf", "%s", "beginning"+tail)
	require.NoError(t, err)

	err = process.Await(t.Context(), func() error {
		return errors.New("down")
	})
	assert.EqualError(t, err, "waiting for server: down\nits log ends:\n"+tail)
}

func TestStartReportsAMissingProgram(t *testing.T) {
	runner := Runner{Dir: t.TempDir()}
	process, err := runner.Start("server", "kagenti-no-such-program")
	require.ErrorContains(t, err, "starting server: ")
	assert.NotPanics(t, process.Kill)
}

func TestTerminateSendsSIGTERM(t *testing.T) {
	process := startIdleProcess(t, Runner{Dir: t.TempDir()})
	process.Terminate()
	<-process.Exited()
	assert.Equal(t, "signal: terminated", process.cmd.ProcessState.String())
}

func TestStopDetachedKillsTheRunnersProcesses(t *testing.T) {
	runner := Runner{Dir: t.TempDir()}
	process := startIdleProcess(t, runner)
	require.True(t, runner.ownsProcess(process.PID()))

	require.NoError(t, runner.StopDetached(t.Context()))
	<-process.Exited()
	assert.Equal(t, "signal: killed", process.cmd.ProcessState.String())
}

func TestStopDetachedSparesAProcessThatReusedTheID(t *testing.T) {
	otherRunner := Runner{Dir: t.TempDir()}
	unrelated := startIdleProcess(t, otherRunner)
	runner := Runner{Dir: t.TempDir()}
	pid := strconv.Itoa(unrelated.PID())
	require.NoError(t, os.WriteFile(filepath.Join(runner.Dir, "etcd.pid"), []byte(pid), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(runner.Dir, "empty.pid"), nil, 0o600))

	require.NoError(t, runner.StopDetached(t.Context()))
	assert.True(t, otherRunner.ownsProcess(unrelated.PID()))
}

func TestFreeAddressReturnsDifferentLoopbackPorts(t *testing.T) {
	address := FreeAddress()
	host, _, err := net.SplitHostPort(address)
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1", host)
	assert.NotEqual(t, address, FreeAddress())
}
