package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// These tests need the helm program. Each finding and its fix is tested in plugin/internal/validate.

func TestValidateAgreesWithHelm(t *testing.T) {
	t.Parallel()
	cluster := offline(t)
	baseValues := tempFile(t, "{replicaCount: 3, webhook: {excludeNamespaces: [a]}, tls: {existingSecret: mine}}")

	tests := []struct {
		name  string
		flags string
	}{
		{name: "no flags", flags: ""},
		{name: "two certificate sources", flags: "--set certManager.enabled=true"},
		{name: "null removes one source", flags: "--set certManager.enabled=true,tls.existingSecret=null"},
		{name: "null tls", flags: "--set tls=null"},
		{name: "null image", flags: "--set image=null"},
		{name: "null required key", flags: "--set webhook.port=null"},
		{name: "invalid list item", flags: "--set webhook.excludeNamespaces[1]=B"},
		{name: "text for a number", flags: "--set-string replicaCount=2"},
		{name: "null as JSON", flags: "--set-json resources=null"},
		{name: "fraction", flags: "--set defaults.trace.sampling.rate=0.5"},
		{name: "numeric tag", flags: "--set image.tag=20260101"},
		{name: "number for a mapping", flags: "--set defaults=5"},
		{name: "keys of a subchart", flags: "--set global.x=1,enabled=true"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			flags := slices.Concat([]string{"-f", baseValues}, strings.Fields(test.flags))

			_, byPlugin := kagenti(t, cluster, slices.Concat([]string{"validate"}, flags)...)
			byHelm := render(t, testenv.Helm4, "", flags...)

			assert.Equal(t, byHelm.ExitCode, byPlugin.ExitCode, "helm: %s\nplugin: %s", byHelm.Stderr, byPlugin.Stdout)
		})
	}
}

func TestValidatePassesItsFlagsOnAndSetsTheExitCode(t *testing.T) {
	t.Parallel()
	cluster := offline(t)
	umbrellaValues := tempFile(t, `
valid: {replicaCount: 3}
invalid: {replicas: 3}
`)

	tests := []struct {
		valuesKey    string
		wantExitCode int
		wantOutput   string
	}{
		{valuesKey: "valid", wantExitCode: 0, wantOutput: "0 errors, 0 warnings"},
		{valuesKey: "invalid", wantExitCode: 1, wantOutput: "did you mean replicaCount?"},
		{valuesKey: "absent", wantExitCode: 2, wantOutput: "the values have no keys under absent"},
	}
	for _, test := range tests {
		t.Run(test.valuesKey, func(t *testing.T) {
			output := cluster.Run(t.Context(), testenv.Helm4, "kagenti", "validate",
				"-f", umbrellaValues, "--values-key", test.valuesKey, "--chart", testenv.Path("chart"))

			assert.Equal(t, test.wantExitCode, output.ExitCode)
			assert.Contains(t, output.Stdout+output.Stderr, test.wantOutput)
		})
	}
}
