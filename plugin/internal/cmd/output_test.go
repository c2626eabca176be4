package cmd

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOutputHoldsNoControlCharacters(t *testing.T) {
	const manifest = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: a}
webhooks:
  - name: a.example.com
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig: {service: {name: "\e[2J\u009b\u202e", namespace: x}}
    rules: [{apiGroups: [""], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [pods]}]
`
	for _, format := range reportFormats {
		t.Run(format, func(t *testing.T) {
			output := run(manifest, "audit", "-", "-o", format).stdout
			assert.Contains(t, output, "[2J")
			assert.NotRegexp(t, "[\x1b\u009b\u202e]", output)
		})
	}
}

func TestSARIFPointsAtTheLine(t *testing.T) {
	file := tempFile(t, "logLevel: info\nreplicaCount: 1\n")

	t.Chdir(filepath.Dir(file))

	output := run("", "validate", "-f", file, "-o", "sarif").stdout

	var log struct {
		Version string
		Runs    []struct {
			Results []struct {
				RuleID    string
				Level     string
				Locations []struct {
					PhysicalLocation struct {
						ArtifactLocation struct{ URI string }
						Region           struct{ StartLine int }
					}
				}
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(output), &log))
	assert.Equal(t, "2.1.0", log.Version)
	require.Len(t, log.Runs, 1)
	require.Len(t, log.Runs[0].Results, 1)

	got := log.Runs[0].Results[0]
	assert.Equal(t, "single-replica", got.RuleID)
	assert.Equal(t, "warning", got.Level)
	require.Len(t, got.Locations, 1)
	assert.Equal(t, filepath.Base(file), got.Locations[0].PhysicalLocation.ArtifactLocation.URI)
	assert.Equal(t, 2, got.Locations[0].PhysicalLocation.Region.StartLine)
}
