package cmd

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/cli"

	"github.com/kagenti/kagenti-webhook/plugin/internal/explain"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestParseKindAndName(t *testing.T) {
	tests := []struct {
		args    string
		wantErr bool
	}{
		{args: "deployment/a"},
		{args: "deployment a"},
		{args: "deployment", wantErr: true},
		{args: "/a", wantErr: true},
		{args: "deployment/a b", wantErr: true},
	}
	for _, test := range tests {
		t.Run(test.args, func(t *testing.T) {
			kind, name, err := parseKindAndName(strings.Fields(test.args))
			if test.wantErr {
				require.ErrorContains(t, err, "as KIND/NAME")
				return
			}
			require.NoError(t, err)
			assert.Equal(t, "deployment", kind)
			assert.Equal(t, "a", name)
		})
	}
}

func TestExplainPrintsOnlyTheFindingsThatAreNotIgnored(t *testing.T) {
	for _, format := range reportFormats {
		t.Run(format, func(t *testing.T) {
			var stdout strings.Builder
			c := &explainCommand{
				app: &app{helm: cli.New(), stdout: &stdout},
				output: outputOptions{
					format: newEnumFlag(format),
					failOn: newEnumFlag("error"),
					ignore: codesFlag{codes.PodsOutdated},
				},
			}

			err := c.print(&explain.Explanation{Findings: finding.List{
				{Code: codes.PodsOutdated, Severity: finding.Warning},
				{Code: codes.PodSecurity, Severity: finding.Error},
			}})

			require.ErrorIs(t, err, exitFindings)
			assert.Contains(t, stdout.String(), "pod-security")
			assert.NotContains(t, stdout.String(), "pods-outdated")
		})
	}
}
