package cmd

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestImages(t *testing.T) {
	const mirror = "--set defaults.mirror.registry=m.example,defaults.mirror.scope=pod"
	tests := []struct {
		name         string
		args         string
		wantStdout   string
		wantStderr   string
		wantExitCode int
	}{
		{
			name:       "with a mirror",
			args:       "- " + mirror,
			wantStdout: "^docker.io/library/app m.example/docker.io/library/app\n",
			wantStderr: "^$",
		},
		{
			name:       "as JSON",
			args:       "- -o json " + mirror,
			wantStdout: `"source": "docker.io/library/app"`,
			wantStderr: "^$",
		},
		{
			name:         "with a file that is missing",
			args:         "absent.yaml",
			wantStdout:   `^(\S+\n)+$`,
			wantStderr:   `\[unreadable-input\] absent.yaml`,
			wantExitCode: 2,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := run(deployment("a", agentLabels, ""), strings.Fields("images "+test.args)...)
			assert.Regexp(t, test.wantStdout, got.stdout)
			assert.Regexp(t, test.wantStderr, got.stderr)
			assert.Equal(t, test.wantExitCode, got.exitCode)
		})
	}
}
