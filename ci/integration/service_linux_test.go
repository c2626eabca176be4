package integration

import (
	"fmt"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// The other tests call the server by URL. Here it listens on its Service's ClusterIP, which is in 127.0.0.0/8.
// Only Linux routes all of that range to loopback.
func TestAPIServerTrustsUsUnderTheServicesName(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	r.helm = testenv.Helm3
	_, port, err := net.SplitHostPort(r.address)
	require.NoError(t, err)
	r.mustUpgrade(fmt.Sprintf(`
webhook:
  url: ""
service:
  port: %s
`, port))

	clusterIP := r.kubectl("get", "service", r.name, "-n", r.namespace, "-o", "jsonpath={.spec.clusterIP}")
	r.startReadyServer(net.JoinHostPort(clusterIP, port))

	assert.Equal(t, defaultSidecars, initNames(r.admit(agentPod())))
}
