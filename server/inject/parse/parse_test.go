package parse

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestBool(t *testing.T) {
	for text, want := range map[string]bool{"true": true, "TRUE": true, "False": false} {
		got, err := Bool(text)
		require.NoError(t, err)
		assert.Equal(t, want, got, text)
	}
	_, err := Bool("yes")
	assert.EqualError(t, err, "it is neither true nor false")
}

func TestPortList(t *testing.T) {
	ports, err := PortList(" 443; 8000 - 8010,\n22:23,")
	require.NoError(t, err)
	assert.Equal(t, "443,8000:8010,22:23", ports.String())
	assert.True(t, ports.Contains(8010))
	assert.False(t, ports.Contains(8011))

	for text, want := range map[string]string{
		"0":     "is not a port",
		"65536": "is not a port",
		"https": "is not a port",
		"80-":   "is not a port",
		"90-80": "runs backwards",
	} {
		_, err := PortList(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestPathList(t *testing.T) {
	paths, err := PathList("/metrics; /public/*")
	require.NoError(t, err)
	assert.Equal(t, "/metrics,/public/*", paths.String())
	assert.True(t, paths.Match("/public/a"))
	assert.False(t, paths.Match("/public/a/b"), "a star stops at a slash")

	for text, want := range map[string]string{
		"metrics": "does not start with /",
		"/[":      "is not a valid pattern",
		"/a\x00":  "is not a valid pattern",
	} {
		_, err := PathList(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestCheckCanonical(t *testing.T) {
	for _, pattern := range []string{"/", "/**", "/a/", "/.well-known/**", "/v?/*.json", "/[^.]*/a:b"} {
		require.NoError(t, CheckCanonical(pattern), pattern)
	}
	for _, pattern := range []string{"/a//b", "/a/../b", "/a%20b", "/$metadata", "/café", "/*.", `/a\*`} {
		assert.ErrorContains(t, CheckCanonical(pattern), "would open nothing", pattern)
	}
}

func TestQuantity(t *testing.T) {
	cpu, err := Quantity(corev1.ResourceCPU, "250m")
	require.NoError(t, err)
	assert.EqualValues(t, 250, cpu.MilliValue())

	for text, want := range map[string]string{
		"512m":      "thousandths of a byte",
		"-1":        "not a quantity",
		"1e9999999": "not a quantity",
		"1GB":       "not a quantity",
	} {
		_, err := Quantity(corev1.ResourceMemory, text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestUnionKeepsOrderAndLeavesItsInputAlone(t *testing.T) {
	first := append(make([]string, 0, 4), "/a", "/b")
	assert.Equal(t, []string{"/a", "/b", "/c"}, Union(first, []string{"/c", "/a", "/c"}))
	assert.Equal(t, []string{"/a", "/b", ""}, first[:3])
}

func TestImagesAndSecrets(t *testing.T) {
	require.NoError(t, CheckImage("team/app:1"))
	require.ErrorContains(t, CheckImage("Bad Name"), "is not an image name")
	require.NoError(t, CheckPullPolicy(corev1.PullNever))
	require.ErrorContains(t, CheckPullPolicy("never"), "is not Always")

	name, err := SecretName("weather.credentials")
	require.NoError(t, err)
	assert.Equal(t, "weather.credentials", name)
	_, err = SecretName("Not_A_Name")
	assert.Error(t, err)
}
