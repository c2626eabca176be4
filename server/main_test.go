package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestAKubeconfigMayNameTheOIDCProvider(t *testing.T) {
	provider := &clientcmdapi.AuthProviderConfig{
		Name:   "oidc",
		Config: map[string]string{"idp-issuer-url": "https://127.0.0.1:1", "client-id": "a"},
	}

	_, err := rest.TransportFor(&rest.Config{Host: "https://127.0.0.1:1", AuthProvider: provider})

	assert.NoError(t, err)
}

// One import of a typed client or an apply configuration links them all, which costs 10 MiB of memory.
func TestTheServerDoesNotLinkEveryAPIGroup(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	packages := strings.Fields(string(output))

	assert.Contains(t, packages, "k8s.io/api/core/v1")
	assert.NotContains(t, packages, "k8s.io/api/storage/v1")
}
