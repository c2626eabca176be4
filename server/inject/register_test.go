package inject_test

import (
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// failsOnce stands in for the image's script.
const failsOnce = `
import os, sys
first = not os.path.exists("tried")
open("tried", "w").close()
sys.exit(1 if first else 0)
`

func TestRegistrationCommand(t *testing.T) {
	python, err := exec.LookPath("python3")
	require.NoError(t, err, "this test runs the injected script, which needs python3")
	const subject = "spiffe://example.org/ns/team1/sa/weather?>>"
	for spire, clientID := range map[string]string{"true": subject, "false": "team1/weather"} {
		t.Run("SPIRE "+spire, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			file := func(name string) string { return filepath.Join(dir, name) }
			require.NoError(t, os.Symlink(python, file("python")))
			require.NoError(t, os.WriteFile(file("client_registration.py"), []byte(failsOnce), 0o600))

			command := scenario{}.admit(t).container(t, "kagenti-client-registration").Command
			assert.NotContains(t, command[2], "$(", "Kubernetes would expand it")
			cmd := exec.Command(command[0], command[1:]...)
			cmd.Dir = dir
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			cmd.Env = []string{
				"PATH=" + dir + ":" + os.Getenv("PATH"),
				"SPIRE_ENABLED=" + spire,
				"CLIENT_NAME=team1/weather",
				"SVID_FILE=" + file("svid"),
				"CLIENT_ID_FILE=" + file("id"),
				"REGISTERED_FILE=" + file("registered"),
			}
			require.NoError(t, cmd.Start())
			// A container's end takes its children along. Here the process group does.
			t.Cleanup(func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })

			claims := base64.RawURLEncoding.EncodeToString([]byte(`{"sub":"` + subject + `"}`))
			require.NoError(t, os.WriteFile(file("svid"), []byte("header."+claims+".signature"), 0o600))
			require.EventuallyWithT(t, func(t *assert.CollectT) {
				assert.FileExists(t, file("registered"))
			}, time.Minute, 20*time.Millisecond)
			written, err := os.ReadFile(file("id"))
			require.NoError(t, err)
			assert.Equal(t, clientID, string(written))

			require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
			assert.NoError(t, cmd.Wait())
		})
	}
}
