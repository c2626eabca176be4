package main

import (
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWriteContainerdConfig(t *testing.T) {
	dir := t.TempDir()
	configFile, err := writeContainerdConfig(dir, "localhost/e2e")
	require.NoError(t, err)

	config, err := os.ReadFile(configFile)
	require.NoError(t, err)
	assert.Contains(t, string(config), `sandbox_image = "localhost/e2e/pause:test"`)
	assert.Contains(t, string(config), `conf_dir = "`+dir+`"`)

	network, err := os.ReadFile(filepath.Join(dir, "node.conflist"))
	require.NoError(t, err)
	assert.True(t, json.Valid(network), "the CNI configuration is JSON")
	assert.Contains(t, string(network), `"subnet": "10.200.0.0/24"`)
}

func TestAddressesMatchTheScript(t *testing.T) {
	content, err := os.ReadFile("../node.sh")
	require.NoError(t, err)
	script := string(content)

	bridge := netip.PrefixFrom(netip.MustParseAddr(nodeIP), netip.MustParsePrefix(podCIDR).Bits())
	assert.Equal(t, podCIDR, bridge.Masked().String())
	assert.Contains(t, script, "ip address add "+bridge.String()+" dev cni0\n")
	assert.Contains(t, script, "ip route add "+serviceCIDR+" dev cni0\n")
	assert.Contains(t, script, "hostname "+nodeName+"\n")
}
