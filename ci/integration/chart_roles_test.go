package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestWhichClusterRolesAreRendered(t *testing.T) {
	t.Parallel()
	const (
		server = "kagenti-webhook"
		view   = "kagenti-webhook-view"
		edit   = "kagenti-webhook-edit"
	)
	tests := []struct {
		name   string
		values string
		want   []string
	}{
		{name: "the defaults", want: []string{server, view, edit}},
		{name: "someone else's CRD", values: "crds: {install: false}", want: []string{server, view, edit}},
		{name: "no aggregated roles", values: "rbac: {aggregatedRoles: {create: false}}", want: []string{server}},
		{name: "no roles", values: "rbac: {create: false, doctorRole: {create: true}}"},
		{
			name:   "keys set to null",
			values: "rbac: {aggregatedRoles: null, doctorRole: null}",
			want:   []string{server},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			output := render(t, testenv.Helm4, test.values)
			require.NoError(t, output.Err)
			objects, err := testenv.ParseManifest(output.Stdout)
			require.NoError(t, err)

			var names []string
			for _, object := range objects {
				if object.GetKind() == "ClusterRole" {
					names = append(names, object.GetName())
				}
			}
			assert.ElementsMatch(t, test.want, names)
		})
	}
}

// awaitPermission waits until kubectl auth can-i allows a request in the agents' namespace.
func (r *release) awaitPermission(user, request string) {
	r.t.Helper()
	eventually(r.t, func(t *assert.CollectT) {
		assert.NoError(t, r.tryKubectl("auth can-i "+request+" --as="+user).Err)
	})
}

// assertForbidden checks that kubectl auth can-i denies each request.
func (r *release) assertForbidden(user string, requests ...string) {
	r.t.Helper()
	for _, request := range requests {
		output := r.tryKubectl("auth can-i " + request + " --as=" + user)
		assert.Equal(r.t, "no\n", output.Stdout, "%s may %s", user, request)
	}
}

func TestKubernetesOwnRolesCoverAgentRuntimes(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	r.mustUpgrade("")
	for _, role := range []string{"view", "edit", "admin"} {
		r.kubectl("create", "rolebinding", role, "--clusterrole="+role, "--user=team-"+role)
	}
	manifest := tempFile(t, agentRuntime("mine", "v1", "Pod", "probe"))
	r.awaitPermission("team-view", "list agentruntimes")

	for _, user := range []string{"team-admin", "team-edit"} {
		r.subtest(user, func(*testing.T) {
			r.awaitPermission(user, "create agentruntimes")
			r.kubectl("apply", "-f", manifest, "--as="+user)
			r.kubectl("label", "agentruntime", "mine", "a=b", "--as="+user)
			r.kubectl("get", "agentruntime", "mine", "--as=team-view")
			r.kubectl("delete", "agentruntime", "mine", "--as="+user)
			r.assertForbidden(user, "list agentruntimes -n default", "update agentruntimes --subresource=status")
		})
	}
	r.assertForbidden("team-view", "create agentruntimes", "patch agentruntimes", "delete agentruntimes")
}

// When this fails because the doctor reads another kind, add that to clusterrole-doctor.yaml.
func TestTheDoctorsRolesAreEnough(t *testing.T) {
	r := healthy(t, `
rbac: {doctorRole: {create: true}}
rossoctl: {enabled: true}
identity: {createServiceAccounts: true}
`)
	// A webhook behind a Service makes the doctor read that Service, its workload and its certificate.
	r.apply(webhookServer("other", 0))
	r.apply(thirdPartyWebhook{name: "other", service: "other", rules: rulesForWidgets}.validating())
	r.kubectl("create", "clusterrolebinding", "doctor", "--clusterrole=kagenti-webhook-doctor", "--user=oncall")
	r.awaitPermission("oncall", "list pods")

	r.subtest("the first role skips only what the manual says", func(t *testing.T) {
		findings, _ := kagenti(t, r.Cluster, "doctor", "--kube-as-user=oncall")

		skipped := findings.With("skipped")
		require.NotEmpty(t, skipped)
		for _, finding := range skipped {
			assert.Regexp(t, `cannot (list|get) resource "secrets"|cannot create resource "pods"`, finding.Message)
		}
		r.assertForbidden("oncall", "get secrets", "list secrets", "create pods", "get pods --subresource=portforward")
	})

	r.subtest("both roles give an administrator's findings", func(t *testing.T) {
		r.kubectl("create", "clusterrolebinding", "doctor-privileged",
			"--clusterrole=kagenti-webhook-doctor-privileged", "--user=oncall")
		// No Pod runs here, so the doctor itself tries no port-forward.
		r.awaitPermission("oncall", "get pods --subresource=portforward")
		r.awaitPermission("oncall", "create pods --subresource=portforward")

		want, _ := kagenti(t, r.Cluster, "doctor")
		got, output := kagenti(t, r.Cluster, "doctor", "--kube-as-user=oncall")

		assert.Equal(t, want, got)
		assert.NotContains(t, output.Stdout, "forbidden")
	})
}
