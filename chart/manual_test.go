package chart

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheManualIsThatOfTheChartsVersion(t *testing.T) {
	metadata, err := Files.ReadFile("Chart.yaml")
	require.NoError(t, err)
	version := regexp.MustCompile(`(?m)^appVersion: (.+)$`).FindStringSubmatch(string(metadata))[1]

	want := "https://github.com/kagenti/kagenti-webhook/blob/v" + version + "/docs/install.md#upgrade"
	assert.Equal(t, want, ManualURL("install.md#upgrade"))
}
