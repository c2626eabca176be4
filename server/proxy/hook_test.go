package main

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

func commandWith(t *testing.T, args []string, env ...string) *exec.Cmd {
	cmd := command(t, env...)
	cmd.Args = append(cmd.Args, args...)
	return cmd
}

func TestInstalledProgramRunsAHookAndCanBeReplacedMeanwhile(t *testing.T) {
	arrived, finish := make(chan string), make(chan struct{})
	p := newPod(t, func(_ http.ResponseWriter, r *http.Request) {
		arrived <- r.RequestURI
		<-finish
	})
	var proxied atomic.Bool
	companyProxy := newPod(t, func(http.ResponseWriter, *http.Request) { proxied.Store(true) }).app.URL
	program := filepath.Join(t.TempDir(), "kagenti-proxy")
	install := func() error {
		return commandWith(t, []string{config.InstallCommand}, config.HookProgramVariable+"="+program).Run()
	}
	require.NoError(t, install())

	call := config.Call{Protocol: config.HTTP, Port: p.spec.Ports[0], Path: "quit?why=$(STOP)"}
	hook := commandWith(t, []string{config.HookCommand, call.Encode()}, "HTTP_PROXY="+companyProxy)
	hook.Path = program
	require.NoError(t, hook.Start())
	assert.Equal(t, "/quit?why=$(STOP)", <-arrived)
	err := install()
	close(finish)

	require.NoError(t, err)
	require.NoError(t, hook.Wait())
	assert.False(t, proxied.Load())
	files, err := os.ReadDir(filepath.Dir(program))
	require.NoError(t, err)
	require.Len(t, files, 1)
	info, err := files[0].Info()
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o555), info.Mode())
}

func TestHookAndInstallFailWithTheirCause(t *testing.T) {
	hangsUp := newPod(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	hook := func(argument string) *exec.Cmd { return commandWith(t, []string{config.HookCommand, argument}) }
	missingFolder := config.HookProgramVariable + "=" + filepath.Join(t.TempDir(), "missing", "program")

	for want, cmd := range map[string]*exec.Cmd{
		"the app did not answer its lifecycle hook on port": hook(config.Call{Protocol: config.HTTP, Port: hangsUp.spec.Ports[0]}.Encode()),
		"must be http, https or h2c":                        hook(config.Call{Protocol: config.TCP, Port: hangsUp.spec.Ports[0]}.Encode()),
		"the hook is invalid":                               hook("{"),
		"KAGENTI_HOOK_PROGRAM is not set":                   commandWith(t, []string{config.InstallCommand}),
		"its folder must be a writable volume":              commandWith(t, []string{config.InstallCommand}, missingFolder),
	} {
		output, _ := cmd.CombinedOutput()

		assert.Equal(t, 1, cmd.ProcessState.ExitCode(), want)
		assert.Contains(t, string(output), want)
	}
}
