package integration

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// Only Linux routes all of 127.0.0.0/8, where the Services have their addresses.
func TestAPIServerTrustsUsUnderTheServicesName(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	_, port, _ := net.SplitHostPort(r.address)
	r.helm = testenv.Helm3
	require.NoError(t, r.upgrade("{webhook: {url: ''}, service: {port: "+port+"}}").Err)
	clusterIP := r.kubectl("get", "service", r.name, "-n", r.namespace, "-o", "jsonpath={.spec.clusterIP}")
	require.NoError(t, r.startServer(net.JoinHostPort(clusterIP, port)).AwaitReady(t.Context()))
	assert.Equal(t, defaultSidecars, initNames(r.admit(agentPod())))
}
