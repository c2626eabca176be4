//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// fleet is two namespaces of agents, of which an override moves one to another image of the proxy.
type fleet struct {
	*fixture
	moving  *namespace
	staying *namespace
	// weather has two replicas, and is in the namespace that moves.
	weather deployed
}

func TestAFleetMovesToAnotherProxy(t *testing.T) {
	f := newFleet(t)
	require.True(t, t.Run("status proves the agents", f.assertProved))
	require.True(t, t.Run("an override moves one namespace", f.testOverride))
	t.Run("a sidecar that cannot start stops the restart", f.testBrokenSidecar)
}

// fleetAgent can be replaced without losing a request.
func fleetAgent(name string, replicas int) workload {
	return workload{
		name:            name,
		replicas:        replicas,
		labels:          maps.Clone(agentLabels),
		annotations:     maps.Clone(credentialsAnnotations),
		args:            []string{"agent"},
		port:            appPort,
		containerFields: outlivesItsEndpoint,
	}
}

func newFleet(t *testing.T) *fleet {
	t.Helper()
	f := &fleet{fixture: newFixture(newRelease(t, testenv.Helm4, defaultName))}
	f.startIssuer()
	f.trustsIssuer = true
	f.moving = f.newNamespace(t)
	f.staying = f.newNamespace(t)
	f.release.baseValues = fmt.Sprintf("{guard: {enabled: true}, defaults: {auth: {issuer: %q}}}", f.issuer.url())
	f.release.install("")

	f.moving.apply(credentialsSecret)
	f.staying.apply(credentialsSecret)
	f.moving.apply(fleetAgent("travel", 1).manifest() + fleetAgent("weather", 2).manifest())
	f.staying.apply(fleetAgent("billing", 1).manifest())
	f.deploy(f.staying, fleetAgent("billing", 1))
	f.deploy(f.moving, fleetAgent("travel", 1))
	f.weather = f.deploy(f.moving, fleetAgent("weather", 2))
	return f
}

// override gives the one namespace that image of the proxy, and waits until the servers have loaded it.
// Running replicas load it at once, so there is no need to wait for their rollout.
func (f *fleet) override(t *testing.T, proxyImage string) {
	t.Helper()
	f.release.in(t).upgrade(fmt.Sprintf(`
defaults:
  overrides:
    - name: move
      namespaces: [%s]
      images: {proxy: %q}
`, f.moving.name, proxyImage), "--wait=hookOnly")
	f.moving.awaitInjectionOf(t, proxyImage)
}

// status leaves out the agents of earlier tests, whose namespaces may still be on their way out.
func (f *fleet) status(t require.TestingT, args ...string) (testenv.FleetStatus, testenv.Output) {
	args = append([]string{"-A", "-l", "app in (travel,weather,billing)"}, args...)
	status, output, err := f.release.Status(context.Background(), args...)
	require.NoError(t, err)
	return status, output
}

func (f *fleet) restart(t *testing.T) testenv.Output {
	t.Helper()
	output := f.release.tryShell("helm kagenti restart -A -l 'app in (travel,weather,billing)' --yes")
	t.Log(output.Stdout)
	return output
}

// assertProved checks that every agent is up to date, and turns away the probe of helm kagenti status.
func (f *fleet) assertProved(t *testing.T) {
	t.Helper()
	status, output := f.status(t, "--probe", "--require=full")
	require.NoError(t, output.Err)
	proved := map[string]bool{}
	for _, workload := range status.Workloads {
		proved[workload.Name] = workload.Proved
	}
	assert.Equal(t, map[string]bool{"billing": true, "travel": true, "weather": true}, proved)
	assert.Empty(t, status.Changes())
}

// duringRequests calls the weather agent with a valid token while action runs, and expects every call to succeed.
func (f *fleet) duringRequests(t *testing.T, action func()) {
	t.Helper()
	report := f.issuer.underLoad(t, f.weather.url, clientID, action)
	assert.Zero(t, report.Failed, report.LastError)
}

func (f *fleet) testOverride(t *testing.T) {
	untouched := f.staying.podNames()
	f.override(t, testImage("kagenti-webhook-next"))

	status, _ := f.status(t)
	change := " image: " + testImage("kagenti-webhook") + " -> " + testImage("kagenti-webhook-next")
	moved := []string{"authbridge-proxy" + change, "proxy-init" + change}
	assert.Equal(t, map[string][]string{f.moving.name + "/travel": moved, f.moving.name + "/weather": moved}, status.Changes())

	f.duringRequests(t, func() {
		assert.Zero(t, f.restart(t).ExitCode)
		// The old Pods can still lose a request while they end.
		f.moving.eventually(func(t *assert.CollectT) { assert.Len(t, f.moving.podNames(), 3) })
	})
	f.assertProved(t)
	f.assertProtected(t, f.weather, clientID)
	assert.Equal(t, untouched, f.staying.podNames())
}

func (n *namespace) podNames() []string {
	return strings.Fields(n.kubectl("get", "pods", "--output=name").Stdout)
}

func (f *fleet) testBrokenSidecar(t *testing.T) {
	before := f.moving.podNames()
	// This image lacks the proxy's program.
	f.override(t, testImage("app"))

	f.duringRequests(t, func() {
		output := f.restart(t)
		assert.Equal(t, 1, output.ExitCode)
		assert.Contains(t, output.Stdout, "0 restarted before this batch, and 1 not touched")
		assert.Regexp(t, `\[rollout-failed\] Deployment \S+/travel\n  container proxy-init of Pod`, output.Stdout)
	})
	assert.Subset(t, f.moving.podNames(), before, "the old Pods are all there")
	assert.Len(t, f.moving.podNames(), len(before)+1, "only the first workload has a new one")
	f.assertProtected(t, deployed{url: httpURL(f.moving.serviceIP("travel"), appPort)}, clientID)

	f.override(t, testImage("kagenti-webhook-next"))
	output := f.restart(t)
	require.NoError(t, output.Err, "the way back")
	assert.Contains(t, output.Stdout, "1 to restart, 0 left alone, 2 with nothing to change")
	f.assertProved(t)
}
