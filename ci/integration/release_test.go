package integration

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// release is a Helm release of the chart, with one namespace for agents. The control plane has no node, so the
// server runs as a local process, which the API server calls by URL.
type release struct {
	*testenv.ControlPlane
	// t is the test or subtest that is running. Failures are reported to it.
	t *testing.T
	// owner is the test that made the release. Servers run until it ends.
	owner *testing.T
	helm  testenv.Tool
	// name is that of the release, of its objects and of the agents' namespace.
	name string
	// namespace holds the release's own objects.
	namespace string
	// address is the HOST:PORT on which the server listens.
	address string
	server  *testenv.Server
	// ignoreFlags hide the findings that the release has even when it is healthy.
	ignoreFlags []string
}

var uniqueNameCounter atomic.Int32

// uniqueObjectName returns a name that no other test uses.
func uniqueObjectName(prefix string) string {
	return fmt.Sprintf("%s-%d", prefix, uniqueNameCounter.Add(1))
}

// newRelease creates the agents' namespace. It does not install the chart.
func newRelease(t *testing.T, plane *testenv.ControlPlane) *release {
	t.Helper()
	name := "kagenti-webhook"
	if plane == shared {
		name = uniqueObjectName("test")
	}
	require.NoError(t, plane.CreateNamespace(t.Context(), name, map[string]string{"release": name}))
	return &release{
		ControlPlane: plane,
		t:            t,
		owner:        t,
		helm:         testenv.Helm4,
		name:         name,
		namespace:    name + "-system",
		address:      testenv.FreeAddress(),
	}
}

// install marks the test as parallel, installs a release on the shared control plane and starts its server.
func install(t *testing.T, values string) *release {
	t.Helper()
	t.Parallel()
	return newRelease(t, shared).up(values)
}

// up installs the chart, starts the server and waits until it is ready.
func (r *release) up(values string) *release {
	r.t.Helper()
	r.mustUpgrade(values)
	r.server = r.startReadyServer(r.address)
	return r
}

// subtest runs a subtest, to which the release's methods report while it lasts, and returns whether it passed.
// The subtest must not be parallel.
func (r *release) subtest(name string, body func(t *testing.T)) bool {
	parent := r.t
	defer func() { r.t = parent }()
	return parent.Run(name, func(t *testing.T) {
		r.t = t
		body(t)
	})
}

// baseValues point the webhook at the local server. On the shared control plane they also keep the release apart
// from those of other tests.
func (r *release) baseValues() string {
	if r.ControlPlane != shared {
		return fmt.Sprintf(`
replicaCount: 0
webhook:
  url: https://%s
`, r.address)
	}
	return fmt.Sprintf(`
replicaCount: 0
fullnameOverride: %[1]s
# This policy would judge the Pods of every test.
guard: {lockRunningPods: false}
webhook:
  url: https://%[2]s
  namespaceSelector:
    matchExpressions:
      - {key: release, operator: In, values: [%[1]s]}
`, r.name, r.address)
}

// upgrade runs "helm upgrade --install" with the values on top of baseValues. It may fail.
func (r *release) upgrade(values string, flags ...string) testenv.Output {
	r.t.Helper()
	args := []string{
		"upgrade", "--install", r.name, testenv.Path("chart"),
		"--namespace", r.namespace, "--create-namespace",
		"--values", tempFile(r.t, r.baseValues()),
		"--values", tempFile(r.t, values),
	}
	if r.helm == testenv.Helm4 {
		// This halves the time. Helm 4 uses server-side apply, so the API server checks the same schemas.
		args = append(args, "--disable-openapi-validation")
	}
	args = append(args, flags...)
	return r.Run(r.t.Context(), r.helm, args...)
}

// mustUpgrade is an upgrade that must succeed.
func (r *release) mustUpgrade(values string, flags ...string) {
	r.t.Helper()
	require.NoError(r.t, r.upgrade(values, flags...).Err)
}

// failUpgrade makes Helm record a failed revision, with a label that the chart accepts and the API server does not.
func (r *release) failUpgrade() {
	r.t.Helper()
	output := r.upgrade("podLabels: {'not a label': x}")
	require.Error(r.t, output.Err)
}

// upgrading returns a function that upgrades the release, and takes back any field that was changed by hand.
func (r *release) upgrading(values string) func() {
	return func() {
		r.t.Helper()
		r.mustUpgrade(values, "--force-conflicts")
	}
}

// uninstall runs "helm uninstall", which must succeed.
func (r *release) uninstall() {
	r.t.Helper()
	output := r.Run(r.t.Context(), r.helm, "uninstall", r.name, "--namespace", r.namespace)
	require.NoError(r.t, output.Err)
}
